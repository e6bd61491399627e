"""The numbers in a column, or in a typed prompt."""

import math
import re
from collections.abc import Callable, Collection, Sequence

from yoto_core import InputError, Notation

# Makes the error for the cell of that index.
Complain = Callable[[int, str], InputError]

_MISSING = {"", "?", "-", "--", "–", "—", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n"}
_UNITS = re.compile(rf"\s*(?:{Notation.CURRENCY}|%)\s*")
_PLAIN = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
_NOTATIONS = {comma: Notation(comma, spaces=True, all_scripts=True) for comma in ("thousands", "decimal")}
_POINT_THAT_GROUPS_NOTHING = re.compile(r"\.(?![0-9]{3}(?![0-9]))")
# Their squares and their steps must be floats too.
_SMALLEST, _LARGEST = 1e-150, 1e150


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def number_in(cell: str, comma: str = "thousands") -> float | None:
    """None if it holds no number under that meaning of a comma."""
    if comma == "decimal" and _POINT_THAT_GROUPS_NOTHING.search(cell):
        return None
    if comma == "decimal" or not _PLAIN.fullmatch(cell):
        cell = _NOTATIONS[comma].plain(_UNITS.sub("", cell))
    return float(cell) if _PLAIN.fullmatch(cell) else None


def is_number(cell: str) -> bool:
    return any(number_in(cell, comma) is not None for comma in _NOTATIONS)


def read_numbers(cells: Sequence[str], complain: Complain, comma: str, missing: Collection[str] = ()) -> list[float]:
    """With NaN for a missing one. A comma means one thing in the whole column: "auto" is the one that reads it all."""
    meanings = [comma]
    if comma == "auto":
        meanings = list(_NOTATIONS) if any("," in cell for cell in cells) else ["thousands"]
    readings = [
        [math.nan if is_missing(cell) or cell in missing else number_in(cell, meaning) for cell in cells]
        for meaning in meanings
    ]
    readings.sort(key=lambda reading: reading.count(None))
    marks = {number_in(mark) for mark in missing}
    values = []
    for at, value in enumerate(readings[0]):
        if value is None:
            raise complain(at, f"{cells[at]!r} is not a number. If it marks a missing value, set series.missing to it")
        if abs(value) > _LARGEST or 0 < abs(value) < _SMALLEST:
            raise complain(at, f"{cells[at]} is outside the sizes from {_SMALLEST} to {_LARGEST}")
        values.append(math.nan if value in marks else value)
    if len(readings) > 1 and None not in readings[1]:
        for at, (one, other) in enumerate(zip(values, readings[1])):
            if not math.isnan(one) and one != other:
                raise complain(at, f"{cells[at]} may be {one:g} or {other:g}. Set series.comma to thousands or decimal")
    return values


def as_text(values: Sequence[float]) -> str:
    """Every digit is kept, and `typed_values` reads it."""
    return " ".join("?" if math.isnan(value) else repr(float(value)).removesuffix(".0") for value in values)


def typed_values(typed: str) -> list[float]:
    """Numbers parted by spaces or by commas, perhaps in brackets. `?` is a missing one."""
    text = typed.strip().removesuffix("=").strip("[](),; \t\n")
    if re.search(r"[0-9],[0-9]", text) and re.search(r"[\s;]", text):
        raise InputError("a comma in these values may be part of a number. Write them as in: 1200.5 1190 ? 1210")
    words = re.split(r"\s*[,;]\s*|\s+", text) if text else []
    for word in words:
        if not is_missing(word) and number_in(word) is None:
            raise InputError(f"{word!r} is not a number. Give the series' last values, or a table with --data")
    return read_numbers(words, lambda _, problem: InputError(problem), "thousands")
