"""A dataset whose training set has no copy of text that is scored."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from attrs import evolve

from yoto_core.data.dataset import with_train_subset
from yoto_core.data.passages import PASSAGE_LETTERS, Excerpt, without_copies
from yoto_core.errors import InputError
from yoto_core.interfaces.task import Dataset, Example, sample
from yoto_core.present.words import counted

_MEASURED_SPANS = 100_000


class _Pieces(Sequence[Example]):
    """What is left of some spans, read from them when asked for."""

    def __init__(self, spans: Sequence[Example], pieces: Mapping[int, Sequence[tuple[int, int]]]) -> None:
        self._spans = spans
        # The number of the span that each comes from.
        self.numbers: list[int] = []
        self._bounds: dict[int, slice] = {}
        for number in range(len(spans)):
            if number not in pieces:
                self.numbers.append(number)
            for start, end in pieces.get(number, ()):
                self._bounds[len(self.numbers)] = slice(start, end)
                self.numbers.append(number)

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[at] for at in range(len(self))[index]]
        span, bounds = self._spans[self.numbers[index]], self._bounds.get(index % len(self.numbers))
        return Example("", span.answer[bounds]) if bounds else span


def kept_out(
    dataset: Dataset, texts: Iterable[str], what: str, *, shortest: int = PASSAGE_LETTERS, whole_rows: bool = False
) -> Dataset:
    """The corpus with no copy of `texts` in its training set. `what` names them, as in "the keep text"."""
    excerpts = (Excerpt("", text, "") for text in texts)
    pieces = without_copies(dataset.train, excerpts, dataset.objective, shortest=shortest, whole_rows=whole_rows)
    if not pieces:
        return dataset
    train = _Pieces(dataset.train, pieces)
    left = with_train_subset(dataset, train, train.numbers)
    advice = f"{what} is never trained on, so give text that the corpus does not consist of"
    if not train:
        raise InputError(f"no training text is left: {advice}")
    if dataset.groups and left.groups and (emptied := set(dataset.groups.train) - set(left.groups.train)):
        raise InputError(f"no training text is left in the group {dataset.groups.names[min(emptied)]!r}: {advice}")
    lost = sum(len(dataset.train[number].answer) for number in pieces)
    lost -= sum(end - start for bounds in pieces.values() for start, end in bounds)
    size = len(dataset.train) * fmean(len(span.answer) for span in sample(dataset.train, _MEASURED_SPANS))
    spans = counted(len(pieces), "span")
    note = f"Kept out of training: {what}, found in {spans}. That takes {lost / size:.1%} of the text."
    return evolve(left, notes=[*dataset.notes, note])
