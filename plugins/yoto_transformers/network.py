"""A causal language model of transformers as a backbone. `probing` finds out what the flags here must be."""

import copy
import inspect
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers import Cache
from transformers.core_model_loading import revert_weight_conversion

from yoto_core import Backbone, Decoder, Exported, FlopRates, Layout
from yoto_transformers.configs import read_config, with_changes
from yoto_transformers.loading import quietly, stored_dtypes, text_model_path
from yoto_transformers.lora import MATRIX_LAYERS, merge_adapters
from yoto_transformers.source import ModelFiles
from yoto_transformers.tables import TokenTables

_CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")
_WINDOWS = ("sliding_window", "attention_chunk_size", "max_position_embeddings")
_HIDDEN = torch.finfo(torch.bfloat16).min


class _Recorder:
    """A hook for the output head. It does not know the backbone, which can so be copied, and freed at once."""

    def __init__(self) -> None:
        self.states: list[Tensor] = []

    def __call__(self, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self.states.append(inputs[0])


class CausalLM(Backbone):
    """Runs the model with an output head of one row, and takes the states that reach that head.

    Of a model that also reads images or sound, it runs the text model only.
    """

    logit_bias: Tensor | None
    # For each id of the vocabulary, the model's own that stands for it in the layers' embeddings.
    source_ids: Tensor | None
    # How a new token's rows start. Tied tables follow the first.
    input_rows = output_rows = "first"

    def __init__(self, model: Any, source: ModelFiles, pretrained: bool, end_id: int | None) -> None:
        self.tables = TokenTables(model, source, end_id)
        super().__init__(self.tables.input.shape[1])
        self.model, self.pretrained, config = model, pretrained, model.config.get_text_config()
        self.position_limit = getattr(config, "max_position_embeddings", None)
        if not isinstance(self.position_limit, int) or self.position_limit < 1:
            self.position_limit = None
        self.activations_per_token = 10 * self.width * getattr(config, "num_hidden_layers", 1)
        # A mask of ours replaces the model's own, and with it any window. So a longer sequence is taken apart.
        windows = (getattr(config, name, None) for name in _WINDOWS)
        self._longest_sequence = min(
            (window for window in windows if isinstance(window, int) and window > 0), default=torch.inf
        )
        self.ties_embeddings, self.text_path = self.tables.tied, text_model_path(model)
        # Gemma 3n and Gemma 4 have a second table, with a row for each token and layer.
        self.embeds_by_layer = bool(getattr(config, "hidden_size_per_layer_input", 0))
        self.register_buffer("source_ids", None, persistent=False)
        arguments = inspect.signature(self.text_model.forward).parameters
        self.takes_positions = "position_ids" in arguments
        self.cache_argument = next((name for name in _CACHE_ARGUMENTS if name in arguments), "")
        self.masks_cached_steps = True
        # What the model does to a row of its embedding, and to the output of its head.
        self.input_factor, self.logit_factor, self.logit_cap = 1.0, 1.0, 0.0
        self.register_buffer("logit_bias", None, persistent=False)
        self._recorder = _Recorder()
        self._hook = model.get_output_embeddings().register_forward_pre_hook(self._recorder)

    @property
    def text_model(self) -> Any:
        return self.model.get_submodule(self.text_path)

    def freeze_other_parts(self) -> None:
        """Such as a vision tower, which no row reaches."""
        of_text_model = set(map(id, self.text_model.parameters()))
        for weight in self.model.parameters():
            if id(weight) not in of_text_model:
                weight.requires_grad_(False)

    def copy(self, shares_weights: bool) -> "CausalLM":
        """The tables are always shared, since they are only read. So is every weight that is frozen."""
        shared: dict[int, Any] = {id(table): table for table in self.tables.tensors}
        for weight in self.parameters():
            if shares_weights or not weight.requires_grad:
                shared[id(weight)] = nn.Parameter(weight.data, requires_grad=False)
        return copy.deepcopy(self, shared)

    def with_token_ids(self, x: Tensor, ids: Tensor) -> Tensor:
        if self.source_ids is None:
            return x
        return torch.cat([x, self.source_ids[ids][..., None].to(x.dtype)], -1)

    def _layer_inputs(self, x: Tensor) -> Tensor:
        """The ids are in the column that `with_token_ids` adds. The checks' made-up tokens have none."""
        ids = x[..., -1] if x.shape[-1] > self.width else torch.zeros_like(x[..., 0])
        return self.model.get_decoder().get_per_layer_inputs(ids.long())

    def train(self, mode: bool = True) -> Self:
        """Dropout stays off: it would only add noise to a comparison."""
        return self

    def call(
        self, x: Tensor, positions: Tensor, mask: Tensor | None, cache: Cache | None = None, use_cache: bool = False
    ) -> tuple[Tensor, Any]:
        """The states, and what the model returned."""
        more: dict[str, Any] = {} if cache is None else {self.cache_argument: cache}
        if self.takes_positions:
            # A model can write on past the longest row of the data.
            more["position_ids"] = positions.clamp(max=self.position_limit - 1) if self.position_limit else positions
        dtype = self.model.get_output_embeddings().weight.dtype
        if self.embeds_by_layer:
            more["per_layer_inputs"] = self._layer_inputs(x)
        x = (x[..., : self.width] * self.input_factor).to(dtype)
        if mask is not None and mask.ndim == 4:
            mask = torch.zeros_like(mask, dtype=dtype).masked_fill_(~mask, _HIDDEN)
        with _attention_kernels(x):
            output = self.text_model(inputs_embeds=x, attention_mask=mask, use_cache=use_cache, **more)
        # A text model within a larger one may end before the head.
        states = self._recorder.states.pop() if self._recorder.states else output.last_hidden_state
        return states.float(), output

    def forward(self, x: Tensor, layout: Layout) -> Tensor:
        if not self.packs_rows:
            # With no mask at all, transformers would take a jump in the position ids for a new row.
            return self.call(x, layout.positions, torch.ones_like(layout.rows))[0]
        if x.shape[1] <= self._longest_sequence:
            return self.call(x, layout.positions, layout.mask())[0]
        real = (layout.rows >= 0).nonzero(as_tuple=True)
        starts_row = (layout.rows != F.pad(layout.rows, (1, -1), value=-1))[real]
        row = starts_row.cumsum(0) - 1
        slots = real[1]
        slot_in_row = slots - slots[starts_row][row]
        apart = row, slot_in_row
        size = int(row[-1]) + 1, int(slot_in_row.max()) + 1
        unpacked, positions = (
            packed.new_zeros(*size, *packed.shape[2:]).index_put(apart, packed[real])
            for packed in (x, layout.positions)
        )
        states = self.call(unpacked, positions, torch.ones_like(positions))[0]
        return torch.zeros_like(x).index_put(real, states[apart])

    def prefill(self, x: Tensor, layout: Layout, most_tokens: int) -> tuple[Tensor, Decoder]:
        if not self.cache_argument:
            return super().prefill(x, layout, most_tokens)
        # transformers wants the padding on the left.
        real = layout.rows >= 0
        sequences = torch.arange(len(x), device=x.device)[:, None]
        at = sequences, (torch.arange(x.shape[1], device=x.device) + real.sum(1, keepdim=True)) % x.shape[1]
        mask = real[at].long()
        states, output = self.call(x[at], layout.positions[at], mask, use_cache=True)
        cache = next(value for value in output.values() if isinstance(value, Cache))
        return states[:, -1], _TransformersDecoder(self, cache, mask)

    def new_embeddings(self, tokens: Sequence[str | None]) -> tuple[nn.Parameter, nn.Parameter]:
        tables = self.tables
        pieces = tables.pieces_of(tokens) if self.pretrained else []

        def rows(table: Tensor, start: str) -> nn.Parameter:
            if self.pretrained:
                return nn.Parameter(tables.rows_for(pieces, table, start))
            return nn.Parameter(torch.randn(len(tokens), self.width) * table.detach().std())

        if self.pretrained and tables.bias is not None:
            self.logit_bias = tables.rows_for(pieces, tables.bias, self.output_rows)
        if self.embeds_by_layer:
            first_pieces = [ids[0] for ids in pieces] if self.pretrained else range(len(tokens))
            self.source_ids = torch.tensor(first_pieces) % len(tables.input)
        embedding = rows(tables.input, self.input_rows)
        return embedding, embedding if tables.tied else rows(tables.output, self.output_rows)

    def logits(self, states: Tensor, weight: Tensor, ids: Tensor | None) -> Tensor:
        if torch.is_autocast_enabled(states.device.type):
            # All of GPT-2's logits lie near -100, where bf16 has steps of 0.5. So what they share stays in float32.
            center = weight.detach().mean(0)
            logits = F.linear(states, weight - center).float() + (states.float() * center).sum(-1, keepdim=True)
        else:
            logits = F.linear(states, weight)
        if (bias := self.logit_bias) is not None:
            logits = logits + (F.pad(bias, (0, len(weight) - len(bias))) if ids is None else bias[ids])
        if self.logit_factor != 1:
            logits = logits * self.logit_factor
        return self.logit_cap * torch.tanh(logits / self.logit_cap) if self.logit_cap else logits

    @property
    def has_plain_logits(self) -> bool:
        return self.logit_bias is None and self.logit_factor == 1 and not self.logit_cap

    def hidden_matrices(self) -> list[Tensor]:
        layers = [module for module in self.modules() if isinstance(module, MATRIX_LAYERS)]
        return [layer.weight for layer in layers if layer.weight.requires_grad]

    def flop_rates(self) -> FlopRates:
        """As torch counts them. But it sees nothing of some kernels, and a plan has only the shapes."""
        config = self.model.config.get_text_config()
        looked_up = {id(module.weight) for module in self.modules() if isinstance(module, nn.Embedding)}
        weights = 0
        for name, tensor in self.text_model.named_parameters():
            if "experts" in name and tensor.ndim == 3:
                weights += tensor[0].numel() * getattr(config, "num_experts_per_tok", len(tensor))
            elif tensor.ndim == 2 and id(tensor) not in looked_up:
                weights += tensor.numel()
        heads = getattr(config, "num_attention_heads", 0)
        head_width = getattr(config, "head_dim", None) or self.width // max(1, heads)
        counted = FlopRates(0, 4 * heads * head_width * getattr(config, "num_hidden_layers", 1))
        if not self.tables.input.is_meta:
            with quietly(), suppress(Exception):
                counted = super().flop_rates()
        return counted._replace(token=max(counted.token, 2 * weights))

    def restored(self, size: int) -> Any:
        """The model in its own class again, in float32 and for `size` tokens. This backbone cannot train afterwards."""
        self._hook.remove()
        merge_adapters(self.model)
        self.tables.put_back()
        self._config_before = self.model.config.to_dict()
        # transformers unties the tables of a model whose files hold two, whatever its config says.
        self._set_tied(self.tables.tied)
        self.model.float()
        if size != len(self.tables.output):
            self.tables.resize(size)
        return self.model

    def _set_tied(self, tied: bool) -> None:
        for config in (self.model.config, self.model.config.get_text_config()):
            config.tie_word_embeddings = tied

    def config_json(self) -> dict[str, Any]:
        """Of the restored model."""
        stored = read_config(self.tables.source.folder / "config.json")
        return with_changes(stored, self._config_before, self.model.config.to_dict())

    @property
    def is_exportable(self) -> bool:
        needs_its_vocabulary = (
            self.embeds_by_layer or self.text_path or (self.pretrained and self.tables.bias is not None)
        )
        return not (needs_its_vocabulary or getattr(self.model.config, "auto_map", None))

    def export(self, embedding: Tensor, lm_head: Tensor) -> Exported | None:
        """For a vocabulary that is not the model's own."""
        if not self.is_exportable:
            return None
        backbone = copy.deepcopy(self)
        with quietly():
            model = backbone.restored(len(embedding))
        head = model.get_output_embeddings()
        model.get_input_embeddings().weight, head.weight = nn.Parameter(embedding), nn.Parameter(lm_head)
        backbone._set_tied(self.tables.tied and torch.equal(embedding, lm_head))
        if head.bias is not None:
            head.bias.data.zero_()
        dtype = stored_dtypes(self.tables.source)[0] if self.pretrained else torch.float32
        config = backbone.config_json() | {"architectures": [type(model).__name__]}
        config |= {key: str(dtype).removeprefix("torch.") for key in ("dtype", "torch_dtype") if key in config}
        # Under the names that its files have. In memory, transformers 5 stacks a layer's experts, for one.
        weights = revert_weight_conversion(model, model.state_dict())
        return Exported(config, {name: weight.contiguous().clone() for name, weight in weights.items()}, dtype)


def _attention_kernels(x: Tensor) -> AbstractContextManager[None]:
    """In bf16 a CPU's fused kernel is ten times slower than plain products, and cuDNN's plans anew for each shape."""
    if x.is_meta or not torch.is_autocast_enabled(x.device.type):
        return nullcontext()
    fused = [] if x.is_cpu else [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION]
    return sdpa_kernel([*fused, SDPBackend.MATH])


class _TransformersDecoder(Decoder):
    def __init__(self, backbone: CausalLM, cache: Cache, mask: Tensor) -> None:
        self._backbone, self._cache, self._mask = backbone, cache, mask

    def step(self, x: Tensor, positions: Tensor) -> Tensor:
        self._mask = F.pad(self._mask, (0, 1), value=1)
        mask = self._mask if self._backbone.masks_cached_steps else None
        return self._backbone.call(x[:, None], positions[:, None], mask, self._cache, use_cache=True)[0][:, 0]

    def keep(self, rows: Tensor) -> None:
        self._mask = self._mask[rows]
        self._cache.reorder_cache(rows)  # type: ignore[arg-type]
