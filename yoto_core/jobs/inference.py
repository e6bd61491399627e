"""A finished run's model, cut down to one candidate."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from attrs import evolve

from yoto_core.config.schema import Config
from yoto_core.data.dataset import load_dataset
from yoto_core.data.evaluation_sets import apart_from_run
from yoto_core.data.objectives import objective_named
from yoto_core.errors import CandidateFailed, InputError, explaining
from yoto_core.interfaces.backbone import Exported
from yoto_core.interfaces.exporter import why_only_yoto_runs
from yoto_core.interfaces.framing import Conversation
from yoto_core.interfaces.prompts import Prompt, ReadPrompt, as_prompt
from yoto_core.interfaces.task import Dataset, Example, original_of, sample
from yoto_core.interfaces.tokenizer import revive
from yoto_core.migrations import results as migrations
from yoto_core.migrations.problems import stored_profile
from yoto_core.model.backbones import exporter_name
from yoto_core.model.generation import generate, sample_answers
from yoto_core.plugins.factory import create, table_name
from yoto_core.present.wording import why_not_to_export
from yoto_core.results.findings import FORMAT
from yoto_core.store.checksums import CARD_NAME, checked
from yoto_core.store.files import write_json
from yoto_core.store.model_cards import find_model, shorten_card_paths
from yoto_core.store.models import StoredModel, load_model, save_model
from yoto_core.store.outcome import MODEL_NAME
from yoto_core.store.problems import problems_of
from yoto_core.store.tensors import read_state
from yoto_core.tokens.fitting import training_texts
from yoto_core.tokens.rows import encode

_PROMPTS_AT_ONCE = 256
# A conversation need not be about the run's data, so its answer may be longer than any there.
_CHAT_TOKENS = 256
_NARROW = (
    "this is the screen's model, which learned to choose among the data's tokens only; yoto verify trains one alone"
)


class TrainedModel:
    """One candidate's model, on the CPU.

    Args:
        folder: a finished run, a verification, or an export in the yoto form.
        tokenizer: the candidate. By default, the first of the ranking.

    Attributes:
        name, tokenizer, profile: the candidate, and the limits of the data that it was fitted to.
        settings: the candidate's table of settings under its name, as `create` takes it.
        objective: the task's, which reads typed prompts.
        most_tokens: the most that an answer may take.
        chats: whether prompts go through a chat template, and so may be conversations.

    Example:
        TrainedModel("runs/sums").predict(["12+34="])
    """

    # False for the model that `yoto build` writes.
    is_trained = True
    # Whether the caller chose the candidate, and did not leave that to the ranking.
    _is_named = True

    def __init__(self, folder: str | Path, tokenizer: str | None = None) -> None:
        source = find_model(Path(folder), tokenizer)
        self._card, self._run = source.card, source.run
        self._is_named = bool(tokenizer)
        self.name: str = self._card["name"]
        self.settings: dict[str, dict[str, Any]] = self._card["settings"]
        profile = stored_profile(self._card["profile"])
        with explaining(InputError, f"tokenizer {self.name!r}"):
            self.tokenizer = revive(create("tokenizer", self.name, self.settings), profile, self._card["state"])
        # One that recodes the problems has a profile of its own.
        self.profile = self.tokenizer.profile
        with source.mendable():
            self._take(load_model(source.model_folder, self.name, self.tokenizer))

    def _take(self, stored: StoredModel) -> None:
        self._stored, self.model, self.vocabulary = stored, stored.model, stored.model.vocabulary
        self.candidate = self.vocabulary.candidates[0]
        self.chats = bool(self.candidate.framing and self.candidate.framing.chats)
        self.objective = objective_named(self.profile.objective)
        self.most_tokens = self.objective.most_tokens(stored.longest_answer)

    @staticmethod
    def exporter_for(folder: str | Path, tokenizer: str | None = None) -> str:
        """The exporter plugin that the model's backbone names, or else the preset's. No model is built."""
        source = find_model(Path(folder), tokenizer)
        with source.mendable():
            _, header = migrations.model({}, read_state(checked(source.model_folder / MODEL_NAME)))
        return exporter_name(header["model"].get("backbone"), header["tables"])

    def save(self, folder: Path) -> None:
        """The model and its tokenizer, with none of the run's data. `TrainedModel(folder)` loads it."""
        save_model(folder, self._stored)
        write_json(folder / CARD_NAME, self._card | {"format": FORMAT})
        shorten_card_paths(folder)

    def exported(self, ids: Mapping[str, int], start: int, end: int, size: int) -> Exported | None:
        """The model for transformers, or None if no class there can hold it.

        Args:
            ids: the exported id of each of the tokenizer's tokens.
            start, end: those of the tokens that open and close a row. They may be one.
            size: the exported vocabulary. Ids that the model lacks get rows of zeros.
        """
        if why_only_yoto_runs(self.tokenizer):
            return None
        if self.candidate.framing:
            # Its rows start and end otherwise than the caller's tokenizer would have them.
            return None
        rows = [ids[token] for token in self.vocabulary.tokens]
        embedding, lm_head = (torch.zeros(size, self.model.backbone.width) for _ in range(2))
        for table, trained in ((embedding, self.model.input_table()), (lm_head, self.model.output_table())):
            table[rows] = trained.detach()[2:]
            table[end], table[start] = trained.detach()[:2]
        # The start is only ever read and the end only written, so one id can be both.
        lm_head[end] = self.model.output_table().detach()[0]
        return self.model.backbone.export(embedding, lm_head)

    def objection(self) -> str | None:
        """What to say first of a model that nobody chose: neither the caller, nor its run."""
        return None if self._is_named or not self._run else why_not_to_export(self._run.result())

    def doubts(self, prompts: Iterable[Prompt]) -> list[str]:
        """Reasons not to trust the answers: those about the run, then what the prompts have that training lacked."""
        of_the_model = [_NARROW] if self._stored.narrow else []
        return [*self._card["doubts"], *of_the_model, *self._novelties(map(self._read, self._typed(prompts)))]

    def _typed(self, prompts: Iterable[Any]) -> list[str]:
        given = list(prompts)
        if given and all(isinstance(item, Mapping) for item in given):
            # One conversation, with no list around it.
            given = [given]
        return [prompt if isinstance(prompt, ReadPrompt) else as_prompt(prompt, self.chats) for prompt in given]

    def _read(self, typed: str) -> str:
        if isinstance(typed, Conversation):
            return typed
        prompt = typed if isinstance(typed, ReadPrompt) else self.objective.read_prompt(self.profile, typed)
        if self.chats and typed.strip() and self.objective.why_unanswerable(self.profile, prompt):
            # It is none of the task's, but a chat model can read any text.
            return Conversation([{"role": "user", "content": typed}])
        return prompt

    def _novelties(self, prompts: Iterable[str]) -> list[str]:
        first: dict[str, str] = {}
        for prompt in prompts:
            if isinstance(prompt, Conversation):
                continue
            for novelty in self.objective.novelties(self.profile, prompt):
                first.setdefault(novelty, prompt)
        return [f"{prompt!r} {novelty}" for novelty, prompt in first.items()]

    def predict(self, prompts: Iterable[Prompt], *, warn: bool = True) -> list[str | None]:
        """The answer to each prompt, greedy unless the task samples; None where the model's tokens spell no answer.

        Prompts are read as the task's were. Raises InputError for one that is unlike anything in the data,
        and with `warn` gives a UserWarning for one that is only outside the training prompts.

        For a chat model a prompt may be a list of messages, or its JSON. That is taken as it is.
        """
        typed = self._typed(prompts)
        for refusal in filter(None, map(self._refusal, typed)):
            raise InputError(refusal)
        examples = [Example(self._read(prompt), "") for prompt in typed]
        for novelty in self._novelties(example.prompt for example in examples) if warn else ():
            warnings.warn(novelty, stacklevel=2)
        answers: dict[int, str | None] = {}
        kinds = [type(example.prompt) for example in examples]
        for kind in set(kinds):
            numbers = [at for at in range(len(kinds)) if kinds[at] is kind]
            for start in range(0, len(numbers), _PROMPTS_AT_ONCE):
                batch = numbers[start : start + _PROMPTS_AT_ONCE]
                answers |= zip(batch, self._answer([typed[at] for at in batch], [examples[at] for at in batch]))
        return [answers[at] for at in range(len(examples))]

    def _answer(self, typed: list[str], examples: list[Example]) -> list[str | None]:
        """Prompts of one kind: conversations, those that were read already, or those that the objective has read."""
        model, candidate, prompts = self.model, self.candidate, [example.prompt for example in examples]
        rows = encode(candidate, examples)
        if isinstance(prompts[0], Conversation):
            return generate(model, candidate, rows, max(self.most_tokens, _CHAT_TOKENS)).answers
        if isinstance(prompts[0], ReadPrompt):
            return generate(model, candidate, rows, self.most_tokens).answers
        if count := self.objective.sample_count(self.profile):
            written, _ = sample_answers(model, candidate, rows, prompts, self.most_tokens, count)
        else:
            written = [[answer] for answer in generate(model, candidate, rows, self.most_tokens).answers]
        return [self.objective.predicted(self.profile, prompt, answers) for prompt, answers in zip(typed, written)]

    def _refusal(self, typed: str) -> str | None:
        if len(typed) > self.objective.longest_typed:
            return f"a prompt has {len(typed):,} characters; the limit is {self.objective.longest_typed:,}"
        prompt = self._read(typed)
        if isinstance(prompt, Conversation):
            reason = self._why_not_encoded(prompt)
            return reason and f"the model cannot read the conversation that ends in {str(prompt)!r}: {reason}"
        reason = self.objective.why_unanswerable(self.profile, prompt) or self._why_not_encoded(prompt)
        return reason and f"{typed!r} is unlike anything in the run's data: {reason}"

    def _why_not_encoded(self, prompt: str) -> str | None:
        try:
            encode(self.candidate, [Example(prompt, "")])
        except CandidateFailed as failure:
            return f"{self.name} {failure.reason}"
        return None

    @cached_property
    def _problems(self) -> Dataset:
        assert self._run
        return problems_of(self._run, self.profile)

    def validation_examples(self, count: int) -> list[Example]:
        """Up to `count` whose prompts `predict` takes. If the problems are gone, the few that the result quotes."""
        if not self._run:
            return []
        examples = [Example(mistake.prompt, mistake.expected) for mistake in self._run.result()[self.name].mistakes]
        with suppress(InputError):
            examples = sample(self._problems.validation, count)
        return [example for example in examples if not self._refusal(original_of(example).prompt)][:count]

    def task_settings(self) -> dict[str, Any]:
        """The table of the run's task, as stored. Empty for an export."""
        return dict(self._run.config.plugins.get(table_name(self._run.config.task), {})) if self._run else {}

    def training_texts(self, changes: Mapping[str, Any]) -> Iterator[str]:
        """What a tokenizer is fitted on, with `changes` to the task's settings. Other `data` replaces all its files.

        Whatever they are, all that the run is scored on stays out of it.
        """
        if not self._run:
            raise InputError("an export holds no data: give the run that it came from")
        if not changes:
            return training_texts(self._problems, self.tokenizer.mix)
        if "data" in changes:
            no_files = dict.fromkeys(self._run.manifest.files, "")
            config = _with_task_settings(self._run.config_for_today(), {**no_files, **changes})
        else:
            config = _with_task_settings(self._run.config_with_data(), changes)
        return training_texts(apart_from_run(config, load_dataset(config), self._problems), self.tokenizer.mix)


def _with_task_settings(config: Config, changes: Mapping[str, Any]) -> Config:
    table = table_name(config.task)
    return evolve(config, plugins=config.plugins | {table: {**config.plugins.get(table, {}), **changes}})


def predict(folder: str | Path, prompts: Iterable[Prompt] | Prompt, tokenizer: str | None = None) -> list[str | None]:
    """`TrainedModel.predict`, in one call."""
    listed: Any = [prompts] if isinstance(prompts, str) else prompts
    return TrainedModel(folder, tokenizer).predict(listed)
