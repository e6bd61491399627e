"""Byte-level tokenizers that are trained on the task's own training text."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from attrs import define

from yoto_core import Chunks, InputError, Traits, setting
from yoto_hf.patterns import digit_splits
from yoto_hf.wrapped import BYTE_OF, Wrapped, library

_SPLITTINGS = ("words", "digits", "none")
_LARGEST = 1_000_000
# Without word boundaries, a repeated passage would otherwise become one token.
_LONGEST_TOKEN = 24


def _byte_level(model: Any, splitting: str) -> Any:
    tokenizers = library()
    pre = tokenizers.pre_tokenizers
    steps = [pre.Split(tokenizers.Regex(each), "isolated") for each in digit_splits(Chunks(3)) if splitting == "digits"]
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = pre.Sequence(
        [*steps, pre.ByteLevel(add_prefix_space=False, use_regex=splitting != "none")]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    return tokenizer


class Bytes(Wrapped):
    def traits(self) -> Traits:
        return {"family": "bytes", "size": 8.0, "splitting": "none"}

    def fit(self, texts: Iterable[str]) -> None:
        self.use(json.loads(_byte_level(library().models.BPE(BYTE_OF, []), "none").to_str()))


@define(slots=False, eq=False)
class Learned(Wrapped):
    spec: str
    algorithm: str
    sample_bytes: int = setting(10_000_000, "most training text that the tokenizer learns from", at_least=1_000)

    def __attrs_post_init__(self) -> None:
        size, _, splitting = self.spec.partition(":")
        self._size, self._splitting = int(size) if size.isdecimal() else 0, splitting or _SPLITTINGS[0]
        if not len(BYTE_OF) < self._size <= _LARGEST or self._splitting not in _SPLITTINGS:
            raise InputError(
                f"write {self.algorithm}:SIZE or {self.algorithm}:SIZE:SPLITTING, not "
                f"{self.algorithm}:{self.spec}. SIZE is from {len(BYTE_OF) + 1} to {_LARGEST}, "
                f"and SPLITTING is one of {', '.join(_SPLITTINGS)}"
            )

    def traits(self) -> Traits:
        return {"family": self.algorithm, "size": math.log2(self._size), "splitting": self._splitting}

    def _sample(self, texts: Iterable[str]) -> Iterator[str]:
        room = self.sample_bytes
        for text in texts:
            yield text
            if (room := room - len(text.encode())) <= 0:
                return

    def fit(self, texts: Iterable[str]) -> None:
        models, trainers = library().models, library().trainers
        options = {"vocab_size": self._size, "initial_alphabet": list(BYTE_OF), "show_progress": False}
        if self.algorithm == "bpe":
            model, trainer = models.BPE(), trainers.BpeTrainer(max_token_length=_LONGEST_TOKEN, **options)
        else:
            model, trainer = models.Unigram(), trainers.UnigramTrainer(**options)
        tokenizer = _byte_level(model, self._splitting)
        tokenizer.train_from_iterator(self._sample(texts), trainer)
        definition = json.loads(tokenizer.to_str())
        if self.algorithm == "unigram":
            definition["model"]["vocab"] = _repeatable(definition["model"]["vocab"])
        self.use(definition)


def _repeatable(pieces: list[tuple[str, float]]) -> list[tuple[str, float]]:
    """The trainer adds up in hash order, and gives unused bytes scores just above the lowest in that order too."""
    floor = min(score for _, score in pieces)
    return sorted(
        (piece, round(floor if len(piece) == 1 and score < floor + 0.03 else score, 3)) for piece, score in pieces
    )
