"""A corpus as every candidate gives it back. In bits per byte, a tokenizer that drops information would win.

So what any candidate normalises is normalised for all of them, in training too. The rules are read off the
candidates once and stored with the run; the few held-out spans that still do not come back are left out.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from attrs import Factory, asdict, evolve, frozen

from yoto_core.data.dataset import sample
from yoto_core.data.round_trip import difference, given_back
from yoto_core.errors import InputError, explaining
from yoto_core.interfaces.task import Dataset, Example
from yoto_core.interfaces.tokenizer import Tokenizer

_TRAINING_SPANS = 300
# Of a group's characters. White space, and other spellings of the same character, do not count.
_MOST_LOST = 0.02
# Of the held-out spans, and of one group's.
_MOST_LEFT_OUT, _MOST_OF_A_GROUP = 0.05, 0.25
_SPACES = re.compile(" {2,}")
_SETS = ("validation", "test")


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
            return [self[each] for each in range(len(self))[index]]
        text = self._spans[index].answer
        # A row needs a token to predict.
        return Example("", self._cleaning(text) or text)


def with_common_text(dataset: Dataset, stored: Mapping[str, Any]) -> Dataset:
    """`stored` is from `find_common_text`."""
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


def _equivalent(character: str, back: str) -> bool:
    if character.isspace():
        return back.isspace() or (not back and character not in " \n")
    return unicodedata.normalize("NFKC", character) == unicodedata.normalize("NFKC", back)


class _Normaliser:
    """A candidate that changes some text. Its rules are probed between two characters that it leaves alone."""

    def __init__(self, name: str, tokenizer: Tokenizer, texts: Sequence[str], changed: str) -> None:
        self.name, self._tokenizer, self._changed = name, tokenizer, changed
        # No accent composes with a q.
        edges = (each for each in dict.fromkeys("q" + texts[0]) if not each.isspace())
        self._edge = edge = next((each for each in edges if self.back(each + each) == each + each), "")
        if not edge:
            raise self.refusal("")
        self.character: Callable[[str], str] = cache(self._character)
        apart, together = f"{edge}e\u0301", f"{edge}\xe9"
        composes = self.back(apart) != apart and self.back(apart) == self.back(together)
        probes = (f"{edge}  {edge}", f" {edge}", f"{edge} ")
        spaces, first, last = (self.back(probe) != probe for probe in probes)
        flags = Cleaning(composes, {}, spaces, first, last)
        self.cleaning = _together([self], [flags], texts)

    def back(self, text: str) -> str:
        with explaining(InputError, f"tokenizer {self.name!r}"):
            return given_back(self.name, self._tokenizer, text)

    def _character(self, character: str) -> str:
        """What it becomes: nothing, if an unknown token takes its place."""
        back = self.back(self._edge + character + self._edge).removeprefix(self._edge).removesuffix(self._edge)
        if back.strip() == character:
            # A decoder that puts spaces around it has not lost it. Such spans do not come back, and are counted.
            return character
        return back if len(back) == 1 or _equivalent(character, back) else ""

    def refusal(self, why: str, text: str = "") -> InputError:
        text = text or self._changed
        return InputError(
            f"tokenizer {self.name!r} does not give the text back, so it would score well by dropping information: "
            f"{why}{difference(text, self.back(text))}"
        )

    def changes(self, group: str, texts: Sequence[str]) -> float:
        """The share of these characters that it changes. Refuses if it loses much."""
        own, size = self.cleaning, sum(map(len, texts))
        composed = [unicodedata.normalize("NFC", text) if own.composed else text for text in texts]
        counts = Counter(character for text in composed for character in text if character in own.characters)
        lost = Counter({each: count for each, count in counts.items() if not _equivalent(each, own.characters[each])})
        if lost.total() > _MOST_LOST * size:
            points = ", ".join(f"U+{ord(each):04X} {each!r}" for each, _ in lost.most_common(6))
            example = next(text for text in composed if lost.most_common(1)[0][0] in text)
            where = f" of {group}" if group else ""
            raise self.refusal(
                f"it loses {lost.total() / size:.1%} of the characters{where}, such as {points}. ", example
            )
        replaced = sum(count for each, count in counts.items() if own.characters[each])
        removed = sum(max(0, len(text) - len(own(text))) for text in texts)
        return min(1.0, (replaced + removed) / size)


def _together(normalisers: Sequence[_Normaliser], cleanings: Sequence[Cleaning], texts: Sequence[str]) -> Cleaning:
    characters = {}
    for character in sorted({*"".join(texts), *unicodedata.normalize("NFC", "".join(texts))}):
        back = character
        # Twice, since one may change what another gave.
        for each in [*normalisers, *normalisers]:
            back = "".join(map(each.character, back))
        if back != character:
            characters[character] = back
    flags: dict[str, Any] = {key: any(getattr(each, key) for each in cleanings) for key in asdict(cleanings[0])}
    return evolve(Cleaning(**flags), characters=characters)


def _by_group(dataset: Dataset) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for split in _SETS:
        for at, example in enumerate(getattr(dataset, split)):
            group = dataset.groups.names[getattr(dataset.groups, split)[at]] if dataset.groups else ""
            found.setdefault(group, []).append(example.answer)
    return found


def _left_out(dataset: Dataset, split: str, cleaning: Cleaning, normalisers: Sequence[_Normaliser]) -> list[int]:
    texts = [cleaning(example.answer) for example in getattr(dataset, split)]
    groups = getattr(dataset.groups, split) if dataset.groups else [0] * len(texts)
    left_out, sizes = {at for at, text in enumerate(texts) if not text}, Counter(groups)
    for each in normalisers:
        failed = [at for at, text in enumerate(texts) if each.back(text) != text]
        left_out.update(failed)
        lost = Counter(groups[at] for at in left_out)
        of_a_group = any(count > max(1, _MOST_OF_A_GROUP * sizes[group]) for group, count in lost.items())
        if failed and (of_a_group or len(left_out) > min(len(texts) - 1, max(1, _MOST_LEFT_OUT * len(texts)))):
            raise each.refusal(f"it changes {len(failed)} of {len(texts)} {split} spans. ", texts[failed[0]])
    return sorted(left_out)


def _share_in(group: str, share: float) -> str:
    return f"{share:.2%} in {group}" if group else f"{share:.2%}"


def find_common_text(dataset: Dataset, tokenizers: Mapping[str, Tokenizer]) -> tuple[dict[str, Any], list[str]]:
    """What `with_common_text` needs, and notes for the user. Both are empty if all give the text back as it is."""
    groups = _by_group(dataset)
    texts = [text for own in groups.values() for text in own]
    texts += [example.answer for example in sample(dataset.train, _TRAINING_SPANS)]
    normalisers, notes = [], []
    for name, tokenizer in tokenizers.items():
        with explaining(InputError, f"tokenizer {name!r}"):
            changed = next((text for text in texts if given_back(name, tokenizer, text) != text), None)
        if changed is not None:
            normalisers.append(each := _Normaliser(name, tokenizer, texts, changed))
            shares = {group: each.changes(group, own) for group, own in groups.items()}
            listed = ", ".join(_share_in(group, share) for group, share in shares.items())
            example = difference(changed, each.back(changed))
            notes.append(f"{name} changes some characters of the text: {listed}. For one, {example}.")
    if not normalisers:
        return {}, []
    cleaning = _together(normalisers, [each.cleaning for each in normalisers], texts)
    left_out = {split: _left_out(dataset, split, cleaning, normalisers) for split in _SETS}
    count = sum(map(len, left_out.values()))
    notes.append(
        "So every candidate is trained and scored on the text with those changes, and scores do not compare with "
        "another run's."
    )
    if count:
        notes[-1] += f" Held-out spans that still do not come back are left out: {count}."
    return {"cleaning": asdict(cleaning), "left_out": left_out, "by": [each.name for each in normalisers]}, notes
