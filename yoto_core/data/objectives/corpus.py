"""Spans of a corpus, which are scored by their likelihood in bits per byte and never decoded."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from attrs import evolve

from yoto_core.data.common_text import find_common_text
from yoto_core.data.dataset import sample
from yoto_core.data.intrinsic import text_figures
from yoto_core.data.limits import refuse_unwritable
from yoto_core.data.objectives.base import CHECKED_EXAMPLES, Objective, Responses
from yoto_core.data.round_trip import check_round_trip, difference, given_back
from yoto_core.errors import InputError
from yoto_core.interfaces.metric import BITS_PER_BYTE, Metric
from yoto_core.interfaces.profile import Profile
from yoto_core.interfaces.task import Dataset, Example
from yoto_core.interfaces.tokenizer import Tokenizer
from yoto_core.result import TextFigures
from yoto_core.statistics import Scores

if TYPE_CHECKING:
    from yoto_core.data.study import Study

_PROFILED_SPANS = 300
_SAMPLED_SPANS = 2_000
_TOKENIZED_SPANS = 100
_USES_TO_LEARN_A_TOKEN = 100
# Up to four passes are nearly as good as new text (Muennighoff et al. 2023).
_MOST_EPOCHS = 4
_CONTINUATION_TOKENS = 64


class Corpus(Objective):
    """The objective of `--task text`. A span is the answer to an empty prompt."""

    ends = False
    decodes = False
    has_target_costs = True
    unit = "spans"

    def score(self, dataset: Dataset, responses: Responses) -> Mapping[str, Scores]:
        return {BITS_PER_BYTE.name: responses.nats() / math.log(2)}

    def guesses(self, dataset: Dataset, metric: Metric) -> Iterable[Scores]:
        seen = "".join(example.answer for example in sample(dataset.train, _SAMPLED_SPANS)).encode()
        counts = np.bincount(np.frombuffer(seen, np.uint8), minlength=256) + 1
        bits = -np.log2(counts / counts.sum())
        yield np.array([bits[np.frombuffer(each.answer.encode(), np.uint8)].sum() for each in dataset.validation])

    def sizes(self, examples: Sequence[Example]) -> Scores:
        return np.array([len(example.answer.encode()) for example in examples], float)

    def training_errors(self, dataset: Dataset, metric: Metric, responses: Responses) -> Scores:
        # Eight bits a byte is no better than knowing nothing.
        return np.minimum(1.0, responses.nats() / math.log(2) / self.sizes(responses.examples) / 8)

    def profile(self, dataset: Dataset) -> Profile:
        profile = Profile.of(sample(dataset.train, _PROFILED_SPANS), chain(dataset.validation, dataset.test))
        return evolve(profile, any_text=True)

    def check_writable(self, name: str, tokenizer: Tokenizer, dataset: Dataset) -> None:
        refuse_unwritable(name, tokenizer, evolve(dataset, train=sample(dataset.train, _SAMPLED_SPANS)))

    def restrict(self, tokenizer: Tokenizer, dataset: Dataset) -> None:
        """Any text may occur, so every token stays."""

    def record_common_text(self, dataset: Dataset, tokenizers: Mapping[str, Tokenizer], profile: Profile) -> None:
        profile.common_text, profile.notes = find_common_text(dataset, tokenizers)

    def check_round_trip(self, name: str, tokenizer: Tokenizer, dataset: Dataset) -> None:
        # Only a scored span must come back to the character, and a corpus may have a few others that do not.
        check_round_trip(name, tokenizer, sample(dataset.validation, CHECKED_EXAMPLES), exact=True)

    def check_newcomer(self, name: str, tokenizer: Tokenizer, dataset: Dataset) -> None:
        for _, text in chain(dataset.validation, dataset.test):
            if (back := given_back(name, tokenizer, text)) != text:
                raise InputError(
                    f"tokenizer {name!r} changes this run's text: {difference(text, back)}. In a new run that has "
                    "it from the start, every candidate gets the changed text"
                )
        self.check_round_trip(name, tokenizer, dataset)

    def costs(self, study: "Study", tokens: Scores, flops: Scores) -> dict[str, float]:
        weights = study.task_validation.weights
        size = weights @ self.sizes(study.task_validation.examples)
        return {"bytes_per_token": float(size / (weights @ tokens)), "flops_per_byte": float(weights @ flops / size)}

    def figures(self, study: "Study", name: str) -> TextFigures:
        return text_figures(study, name)

    def warnings(self, study: "Study", rows: Mapping[str, int]) -> list[str]:
        train = study.dataset.train
        spans = [example.answer for example in sample(train, _TOKENIZED_SPANS)]
        starved: dict[str, list[str]] = {}
        for name, count in rows.items():
            tokenizer = study.tokenizers[name]
            tokens_a_span = sum(len(tokenizer.encode(span)) for span in spans) / len(spans)
            # A pretrained model has learned its own tokens already.
            new_tokens = int(tokenizer.traits().get("added_tokens", len(tokenizer.tokens())))
            if min(count, len(train)) * tokens_a_span < _USES_TO_LEARN_A_TOKEN * new_tokens:
                starved.setdefault("corpus" if len(train) <= count else "run", []).append(name)
        warnings = [
            f"The {limit} is too small to train the vocabulary of {', '.join(names)}: a token is seen in fewer than "
            f"{_USES_TO_LEARN_A_TOKEN} places on average. That favours small vocabularies."
            for limit, names in starved.items()
        ]
        epochs = max(rows.values()) / len(train)
        if epochs > _MOST_EPOCHS:
            warnings.append(
                f"A model reads the training text about {epochs:.0f} times, so it may learn it by heart, and rank the "
                "candidates otherwise than pretraining would. Give more text, or fewer steps."
            )
        return warnings

    def as_example(self, text: str) -> Example:
        return Example("", text)

    def read_prompt(self, profile: Profile, typed: str) -> str:
        return typed

    def why_unanswerable(self, profile: Profile, prompt: str) -> None:
        return None

    def novelties(self, profile: Profile, prompt: str) -> Iterable[str]:
        return []

    def made_up_prompt(self, profile: Profile) -> str:
        """A tokenizer that has only the data's own letters could not read a word."""
        letters = [each for each in profile.alphabet if each.isalpha()]
        return "".join(letters[:3]) if letters and not set("The").issubset(letters) else "The"

    def most_tokens(self, longest_answer: int) -> int:
        return _CONTINUATION_TOKENS
