"""Holding a task's data against what a tokenizer says that it can write."""

from itertools import chain

from yoto_core.errors import InputError
from yoto_core.interfaces.numerals import Number, split_numbers
from yoto_core.interfaces.task import Dataset
from yoto_core.interfaces.tokenizer import Tokenizer

_LONGEST_SHOWN = 60


def refuse_unwritable(name: str, tokenizer: Tokenizer, dataset: Dataset) -> None:
    """Raises InputError at the first number of any set that is outside `tokenizer.writable`."""
    if tokenizer.writable.covers(tokenizer.profile):
        return
    for split, examples in (("training", dataset.train), ("validation", dataset.validation), ("test", dataset.test)):
        for piece in chain.from_iterable(map(split_numbers, chain.from_iterable(examples))):
            if isinstance(piece, Number) and (objection := tokenizer.writable.objection(piece)):
                shown = str(piece) if len(str(piece)) <= _LONGEST_SHOWN else f"{piece.value:.6e}"
                raise InputError(
                    f"tokenizer {name!r} cannot write {shown}, which is in the {split} set: {objection}. "
                    f"To leave it out of a glob or a set, add --tokenizer '!{name}'"
                )
