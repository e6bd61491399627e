"""The peer of every measurement of speed: transformers' Llama, with yoto's optimizer and three layouts of a batch."""

import numpy as np
import torch

from yoto_core.tokens.rows import spans
from yoto_core.training.optimizer import Optimizer

IGNORED = -100
GROUPS = 3
SEQUENCE_LENGTH = 64


def padded_slots(rows, which):
    """[sequences, slots]: where each slot's token is in `rows`, or -1 for padding."""
    offsets = np.arange(rows.lengths[which].max())
    return np.where(offsets < rows.lengths[which, None], rows.starts[which, None] + offsets, -1)


def packed_slots(rows, which, sequences=0):
    """First fit, longest first, in at least `sequences` sequences."""
    which = which[np.argsort(-rows.lengths[which])]
    lengths = rows.lengths[which]
    size, used, first_slots = max(SEQUENCE_LENGTH, int(lengths[0])), [], []
    for length in lengths.tolist():
        sequence = next((at for at, full in enumerate(used) if full + length <= size), len(used))
        if sequence == len(used):
            used.append(0)
        first_slots.append(sequence * size + used[sequence])
        used[sequence] += length
    slots = np.full(max(sequences, len(used)) * size, -1)
    slots[spans(np.array(first_slots), lengths)] = spans(rows.starts[which], lengths)
    return slots.reshape(-1, size)


def gathered(by_token, slots):
    return np.where(np.expand_dims(slots >= 0, tuple(range(2, by_token.ndim + 1))), by_token[slots], 0)


def batch_of(rows, slots):
    """With `position_ids`, from which transformers finds the rows of a packed sequence."""
    row = np.searchsorted(rows.starts, slots, side="right") - 1
    positions, ids = np.where(slots >= 0, slots - rows.starts[row], 0), gathered(rows.ids, slots).astype(np.int64)
    is_answer = (slots >= 0) & (positions >= rows.prompt_lengths[row])
    return {"input_ids": ids, "labels": np.where(is_answer, ids, IGNORED), "position_ids": positions}


def padded(rows, which):
    batch = batch_of(rows, padded_slots(rows, which))
    # Padding on the right needs no mask, which is the peer's fastest path.
    del batch["position_ids"]
    return batch


def grouped(rows, which):
    return [padded(rows, part) for part in np.array_split(which[np.argsort(rows.lengths[which])], GROUPS)]


def packed(rows, which, sequences=0):
    return batch_of(rows, packed_slots(rows, which, sequences))


def as_tensors(batch, device="cpu"):
    return {key: torch.from_numpy(values).to(device) for key, values in batch.items()}


def new_llama(shape, vocabulary_size, *, on_cpu_in_bf16):
    # Imported here, so that a measurement of yoto's memory does not count it.
    from transformers import LlamaConfig, LlamaForCausalLM

    settings = LlamaConfig(
        vocab_size=vocabulary_size,
        hidden_size=shape.width,
        intermediate_size=shape.hidden,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
        use_cache=False,
        # In bf16 the CPU's fused attention is so slow that the peer is better off with plain products.
        attn_implementation="eager" if on_cpu_in_bf16 else "sdpa",
    )
    return LlamaForCausalLM(settings)


def optimizer_for(module, llama, settings):
    matrices = [weight for weight in llama.model.layers.parameters() if weight.ndim == 2]
    return Optimizer(dict(module.named_parameters()), matrices, settings)


class PeerLlama:
    """Of the shape that `config` names. Its batches are built beforehand and it has no number head: both favour it."""

    def __init__(self, config, vocabulary_size, device="cpu", *, in_bf16=False, compiled=False):
        self._device, self._in_bf16 = torch.device(device), in_bf16
        on_cpu_in_bf16 = in_bf16 and self._device.type == "cpu"
        self.model = new_llama(config.model.shape, vocabulary_size, on_cpu_in_bf16=on_cpu_in_bf16).to(device)
        self._optimizer = optimizer_for(self.model, self.model, config.train)
        self._optimizer.lr_factor.fill_(0.01)
        self._forward = torch.compile(self.model, dynamic=False) if compiled else self.model

    def step(self, *pieces):
        """One step on a batch, which may be in several pieces."""
        for piece in pieces:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._in_bf16):
                loss = self._forward(**piece).loss
            loss.backward()
        self._optimizer.step({name: weight.grad for name, weight in self.model.named_parameters()})
        self.model.zero_grad()

    def stepping_on(self, batches):
        """A function that takes a step on batch number `turn`. Each batch is a list of pieces."""
        prepared = [[as_tensors(piece, self._device) for piece in pieces] for pieces in batches]
        return lambda turn: self.step(*prepared[turn])
