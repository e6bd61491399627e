"""The usual stack, for real: Optuna drives transformers' Llama, in one process for each core.

It gets every favour: yoto's optimizer, precision and tokenizers, packed rows, no checks of the data, no checkpoints,
no test set, no report, and scores from one forward pass with no decoding.
"""

import multiprocessing
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from math import ceil

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import records
from search.tuners import Trials, run_optuna
from speed.peer import IGNORED, as_tensors, batch_of, gathered, new_llama, optimizer_for, packed_slots, padded_slots
from yoto_core import Observation, warmup_cosine
from yoto_core.data.study import evenly_spaced
from yoto_core.interfaces.backbone import EMBEDDING_SCALE
from yoto_core.tokens.loader import Loader
from yoto_core.tokens.rows import encode, read_answer
from yoto_core.tokens.vocabulary import END, has_likelihood

CORES = 2


class _CandidateLlama(nn.Module):
    """With what some formats need beside their ids: embeddings of places, position ids, a value head or a loss."""

    def __init__(self, config, vocabulary):
        super().__init__()
        (self.candidate,), self._vocabulary = vocabulary.candidates, vocabulary
        tokenizer, width = self.candidate.tokenizer, config.model.shape.width
        self._in_bf16 = config.train.precision == "bf16"
        self.llama = new_llama(config.model.shape, len(vocabulary), on_cpu_in_bf16=self._in_bf16)
        # As yoto's, since the learning rates were chosen for it.
        nn.init.normal_(self.llama.model.embed_tokens.weight, std=EMBEDDING_SCALE)
        if tokenizer.place_count:
            self.places = nn.Embedding(tokenizer.place_count + 1, width, padding_idx=0)
            self.places.weight.data.mul_(EMBEDDING_SCALE)
        self.head = tokenizer.head(width) if tokenizer.value_token else None
        self.token_loss = tokenizer.loss() if tokenizer.own_loss else None
        self._loss_ids = torch.tensor([*self.candidate.ids.values(), END])

    def _slots(self, rows):
        # transformers tells packed rows apart by their position ids, so a format that sets its own cannot be packed.
        return (packed_slots if rows.shifts is None else padded_slots)(rows, np.arange(len(rows)))

    def _at_targets(self, rows):
        """For each token of an answer: where it is in `rows`, and the state and the logits before it."""
        slots = self._slots(rows)
        batch, mask = as_tensors(batch_of(rows, slots)), None
        x = self.llama.model.embed_tokens(batch["input_ids"])
        if rows.places is not None:
            x = x + self.places(torch.from_numpy(gathered(rows.places, slots)))
        if rows.shifts is not None:
            batch["position_ids"] += torch.from_numpy(gathered(rows.shifts, slots))
            mask = torch.ones_like(batch["input_ids"])
        if self.head:
            carries = batch["input_ids"] == self.candidate.value_id
            addends = self.head.embed(torch.from_numpy(gathered(rows.values, slots))[carries])
            x = x.index_put((carries,), addends, accumulate=True)
        is_target = batch["labels"][:, 1:] != IGNORED
        with torch.autocast("cpu", torch.bfloat16, enabled=self._in_bf16 and self.training):
            output = self.llama.model(inputs_embeds=x, position_ids=batch["position_ids"], attention_mask=mask)
            states = output.last_hidden_state[:, :-1][is_target]
            logits = self.llama.lm_head(states)
        return slots[:, 1:][is_target.numpy()], states.float(), logits.float()

    def loss(self, rows):
        tokens, states, logits = self._at_targets(rows)
        labels = torch.from_numpy(rows.ids[tokens]).long()
        total = F.cross_entropy(logits, labels, reduction="sum")
        if self.head:
            carries = labels == self.candidate.value_id
            total = total + self.head.loss(states[carries], torch.from_numpy(rows.values[tokens])[carries]).sum()
        if self.token_loss:
            columns = (labels[:, None] == self._loss_ids).int().argmax(1)
            total = total + self.token_loss(logits[:, self._loss_ids], columns).sum()
        return total / len(rows)

    @torch.no_grad()
    def observe(self, rows, examples, metric):
        self.eval()
        tokens, states, logits = self._at_targets(rows)
        self.train()
        nats = F.cross_entropy(logits, torch.from_numpy(rows.ids[tokens]).long(), reduction="sum").item() / len(rows)
        order, cuts = np.argsort(tokens), rows.answer_lengths.cumsum()[:-1]
        guesses = np.split(logits.argmax(1).numpy()[order], cuts)
        values = np.split(self.head.predict(states).numpy()[order], cuts) if self.head else [None] * len(rows)
        answers = (read_answer(self._vocabulary, self.candidate, ids.tolist(), of) for ids, of in zip(guesses, values))
        scores = [metric.score_answer(*example, answer) for example, answer in zip(examples, answers)]
        return Observation(float(np.mean(scores)), nats if has_likelihood(self.candidate.tokenizer) else None)


def learning_curve(study, name, seed):
    """Trains as far as it is read."""
    config, vocabulary = study.config, study.vocabulary([name])
    torch.manual_seed(seed)
    model, loader = _CandidateLlama(config, vocabulary), Loader(vocabulary, study.dataset.train)
    optimizer = optimizer_for(model, model.llama, config.train)
    steps, size = config.train.alone_steps, config.train.batch_size
    drawn = np.resize(np.random.default_rng(seed).permutation(len(study.dataset.train)), (steps, size))
    fetch = loader.steps(np.zeros_like(drawn), drawn, np.arange(drawn.size).reshape(steps, size), seed)
    examples = study.validation_set.examples
    validation = encode(model.candidate, examples)
    evaluated = {ceil(count * steps / config.eval.times) for count in range(1, config.eval.times + 1)}
    for step in range(1, steps + 1):
        optimizer.lr_factor.fill_(warmup_cosine(step, steps, config.train.warmup))
        model.loss(fetch()).backward()
        optimizer.step({name: weight.grad for name, weight in model.named_parameters()})
        model.zero_grad()
        if step in evaluated:
            which = evenly_spaced(config.eval.early_size if step < steps else len(examples), len(examples))
            yield model.observe(validation.take(which), [examples[at] for at in which.tolist()], study.metric)


# The study, with which a worker is forked, and there the curve of the model that it is training.
_in_worker = {}


def _start(name, seed):
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    _in_worker["curve"] = learning_curve(_in_worker["study"], name, seed)


def _next_point():
    return next(_in_worker["curve"], None)


class _RealTrials(Trials):
    """The table only says what each candidate costs. Each of Optuna's threads trains in a process of its own."""

    def __init__(self, table, seed, cost, most_trials):
        super().__init__(table, table.models, seed)
        self._seed, self._cost, self._left_out = seed, cost, max(0, len(table.models) - most_trials)
        self.thread, self._lock = threading.local(), threading.Lock()

    @property
    def _has_budget(self):
        """A search with no finished model has no answer."""
        return self.spent < self._cost or not self.picks

    @property
    def is_open(self):
        return len(self.untried) > self._left_out and self._has_budget

    def take_nearest(self, point):
        with self._lock:
            return super().take_nearest(point) if self.untried else (None, None)

    def curve(self, name):
        if name:
            self.thread.worker.submit(_start, name, self._seed).result()
            while self._has_budget and (point := self.thread.worker.submit(_next_point).result()):
                yield point


def prepare(setting, changes=()):
    """What is not timed here: the imports, the problems and the tokenizers."""
    from transformers import LlamaForCausalLM  # noqa: F401

    _in_worker["study"] = records.study_of(setting, changes)


def search(table, optuna_study, seed, cost, most_trials):
    """Its pick."""
    trials = _RealTrials(table, seed, cost, most_trials)
    workers = [ProcessPoolExecutor(1, multiprocessing.get_context("fork")) for _ in range(CORES)]
    # Each forks at its first task, which must come before there are other threads.
    for worker in workers:
        worker.submit(int).result()

    def drive(worker):
        trials.thread.worker = worker
        with worker:
            run_optuna(optuna_study, trials)

    with ThreadPoolExecutor(CORES) as threads:
        list(threads.map(drive, workers))
    return trials.picks[-1][1]
