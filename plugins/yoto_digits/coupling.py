"""Position coupling (Cho et al. 2024): digits of one significance get one position id, whichever number they are in.

Ids are worked out as slots. The point has slot 0, the integer's chunks count up from it and the fraction's down.
Operators and signs share the slot below the lowest digit, so the token that is asked for a reversed answer's next
digit always stands one slot below that digit's operands. Exponents, and then the rest of any text, lie above.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

_DIGITS, _TEXT = "digits", "text"
Kinds = tuple[str, ...]


class Coupling(NamedTuple):
    """Sizes are in chunks, of the longest such part in the data."""

    chunk: int
    integer: int
    fraction: int
    exponent: int
    prompts_reversed: bool
    answers_reversed: bool
    # Ids that only training uses, below and above the others.
    spare: int

    @property
    def mark(self) -> int:
        """The slot of operators and signs."""
        return -self.fraction - 1 if self.fraction else 0

    @property
    def exponent_slot(self) -> int:
        """That of `e`, from which an exponent's chunks count up."""
        return self.integer + 1

    def positions(self, prompt: Sequence[str], answer: Sequence[str], shift: float | None) -> list[int]:
        """With `shift`, from 0 to 1, a row starts anywhere that leaves it room, so that higher ids are learned."""
        slots, widest = _slots(self, tuple(map(_kind, prompt)), tuple(map(_kind, answer)))
        room = 2 * self.spare + max(0, self.integer - widest - 1)
        start = 1 - self.mark + (self.spare if shift is None else int(shift * (room + 1)))
        return [start + slot for slot in slots]


@lru_cache(maxsize=1 << 12)
def _kind(token: str) -> str:
    if token.isascii() and token.isdigit():
        return _DIGITS
    return token if token in ("-", ".", "e") or token.startswith(("<len", "<elen")) else _TEXT


def _parts(kinds: Kinds) -> Iterator[tuple[str, Kinds]]:
    """Runs of text, mantissas and exponents. An exponent starts with its `e`."""
    for is_text, group in groupby(kinds, _TEXT.__eq__):
        run = tuple(group)
        cut = run.index("e") if "e" in run else len(run)
        yield _TEXT if is_text else "mantissa", run[:cut]
        if run[cut:]:
            yield "exponent", run[cut:]


def _sizes(run: Kinds, reverse: bool) -> tuple[int, int]:
    """The chunks in the integer and in the fraction of a whole number."""
    run = run[::-1] if reverse else run
    point = run.index(".") if "." in run else len(run)
    return run[:point].count(_DIGITS), run[point:].count(_DIGITS)


def _part_slots(coupling: Coupling, part: str, run: Kinds, sizes: tuple[int, int], reverse: bool) -> Iterator[int]:
    """No slot depends on a later token: a number is taken to have `sizes`, until its length or its point says more."""
    if part == _TEXT:
        above = coupling.exponent_slot + coupling.exponent
        yield from [coupling.mark, *range(above + 1, above + len(run))]
        return
    base = coupling.exponent_slot if part == "exponent" else 0
    step = 1 if reverse else -1
    slot = (-sizes[1] or 1) if reverse else sizes[0]
    for kind in run:
        if kind in (_DIGITS, "."):
            slot = 0 if kind == "." else slot
            yield max(coupling.mark, base + slot)
            slot += step
            continue
        if kind.startswith("<") and not reverse:
            # A length token, such as `<len7>` or `<elen2>`.
            slot = math.ceil(int(kind.strip("<eln>")) / coupling.chunk)
        yield base if kind == "e" else coupling.mark


@lru_cache(maxsize=1 << 14)
def _slots(coupling: Coupling, prompt: Kinds, answer: Kinds) -> tuple[list[int], int]:
    """Each token's slot, and the chunks in the prompt's longest integer."""
    slots: list[int] = []
    widest = dict.fromkeys((_TEXT, "mantissa", "exponent"), (1, 0))
    for part, run in _parts(prompt):
        sizes = _sizes(run, coupling.prompts_reversed)
        widest[part] = max(widest[part][0], sizes[0]), max(widest[part][1], sizes[1])
        slots += _part_slots(coupling, part, run, sizes, coupling.prompts_reversed)
    # An answer's size is not known while it is written, so it is taken to be that of the prompt's widest number.
    for part, run in _parts(answer):
        slots += _part_slots(coupling, part, run, widest[part], coupling.answers_reversed)
    return slots, widest["mantissa"][0]
