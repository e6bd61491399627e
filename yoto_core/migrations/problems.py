"""The problems of earlier formats: those that a folder kept, those that must be loaded again, and their profile."""

import re
import string
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from attrs import Factory, evolve, frozen

from yoto_core.interfaces.profile import Profile
from yoto_core.interfaces.task import ANSWERS, Dataset, Example

_SPACES = re.compile(" {2,}")
_SETS = ("validation", "test")


def with_later_fields(kept: dict[str, Any]) -> dict[str, Any]:
    """For what problems.json.gz holds."""
    return {"keep": [], "probes": [], "train_documents": None, "parallel": {}, "shortest_copy": 0} | kept


def stored_profile(data: Mapping[str, Any]) -> Profile:
    """Format 1 did not measure the prompts apart. They get the limits of all its data, and any length or sign."""
    profile = Profile(**data)
    if profile.longest_prompt or profile.objective != ANSWERS:
        return profile
    in_numbers = string.digits + "-." + ("+eE" if profile.exponent_digits else "")
    return evolve(
        profile,
        shortest_prompt=len(profile.closing_mark) + 1,
        longest_prompt=sys.maxsize,
        prompt_characters="".join(sorted({*profile.alphabet, *in_numbers})),
        prompt_integer_digits=profile.trained_integer_digits,
        prompt_fraction_digits=profile.fraction_digits,
        prompt_exponent_digits=profile.exponent_digits,
        prompt_has_negatives=True,
    )


def why_read_otherwise(format: int, files: Mapping[str, str]) -> str:
    """The end of a sentence that says that a folder's problems have changed."""
    if format < 3 and files:
        return ": an earlier yoto read the data otherwise (see yoto inspect). Start a new run"
    return ""


@frozen(slots=False)
class Cleaning:
    composed: bool = False
    characters: dict[str, str] = Factory(dict)
    single_spaces: bool = False
    no_first_space: bool = False
    no_last_space: bool = False

    @cached_property
    def _table(self) -> dict[int, str]:
        return str.maketrans(self.characters)

    def __call__(self, text: str) -> str:
        if self.composed:
            text = unicodedata.normalize("NFC", unicodedata.normalize("NFC", text).translate(self._table))
        else:
            text = text.translate(self._table)
        text = _SPACES.sub(" ", text) if self.single_spaces else text
        text = text.lstrip(" ") if self.no_first_space else text
        return text.rstrip(" ") if self.no_last_space else text


class _Cleaned(Sequence[Example]):
    def __init__(self, spans: Sequence[Example], cleaning: Cleaning) -> None:
        self._spans, self._cleaning = spans, cleaning

    def __len__(self) -> int:
        return len(self._spans)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        text = self._spans[index].answer
        # A row needs a token to predict.
        return Example("", self._cleaning(text) or text)


def with_common_text(dataset: Dataset, stored: Mapping[str, Any]) -> Dataset:
    """Up to format 3, a job changed its corpus as any of its candidates did. `stored` is the profile's record."""
    if not stored:
        return dataset
    cleaning = Cleaning(**stored["cleaning"])

    def kept(split: str, values: Iterable[Any]) -> list[Any]:
        left_out = set(stored["left_out"][split])
        return [value for at, value in enumerate(values) if at not in left_out]

    groups: dict[str, Any] = {split: kept(split, getattr(dataset.groups, split, ())) for split in _SETS}
    return evolve(
        dataset,
        train=_Cleaned(dataset.train, cleaning),
        validation=kept("validation", _Cleaned(dataset.validation, cleaning)),
        test=kept("test", _Cleaned(dataset.test, cleaning)),
        groups=dataset.groups and evolve(dataset.groups, **groups),
        documents=None if dataset.documents is None else kept("validation", dataset.documents),
    )
