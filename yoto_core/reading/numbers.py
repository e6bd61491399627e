"""The numbers in a column of a table. A comma means one thing in the whole column."""

import math
import re
from collections.abc import Callable, Sequence

from yoto_core.errors import InputError
from yoto_core.interfaces.notation import Notation
from yoto_core.reading.commas import read_commas

# Makes the error for the cell of that index.
Complain = Callable[[int, str], InputError]

_UNITS = re.compile(rf"\s*(?:{Notation.CURRENCY}|%)\s*")
_PLAIN = re.compile(r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?")
_NOTATIONS = {comma: Notation(comma, spaces=True, all_scripts=True) for comma in ("thousands", "decimal")}
_POINT_THAT_GROUPS_NOTHING = re.compile(r"\.(?![0-9]{3}(?![0-9]))|(?<![0-9])0?\.|[0-9]{4}\.")


def number_in(cell: str, comma: str = "thousands") -> float | None:
    """The number that a cell holds if a comma is `thousands` or `decimal`. A currency or percent sign is dropped.

    >>> number_in("$1,250.5"), number_in("1.250,5", "decimal"), number_in("1,5")
    (1250.5, 1250.5, None)
    """
    if comma == "decimal" and _POINT_THAT_GROUPS_NOTHING.search(cell):
        return None
    if comma == "decimal" or not _PLAIN.fullmatch(cell):
        cell = _NOTATIONS[comma].plain(_UNITS.sub("", cell))
    return float(cell) if _PLAIN.fullmatch(cell) and math.isfinite(float(cell)) else None


def is_number(cell: str) -> bool:
    return any(number_in(cell, comma) is not None for comma in _NOTATIONS)


def column_numbers(cells: Sequence[str], complain: Complain, comma: str = "auto") -> list[float | None]:
    """Each cell's number, or None. With "auto", `read_commas` says what a comma means, and no cell is a list.

    Raises what `complain` makes if a cell needs the other meaning, or if no cell says which is meant.
    """
    if comma != "auto":
        return [number_in(cell, comma) for cell in cells]
    reading = read_commas(cells, allow_lists=False)
    is_decimal = reading.comma == "decimal"
    comma, other_comma = ("decimal", "thousands") if is_decimal else ("thousands", "decimal")
    numbers = [number_in(cell, comma) for cell in cells]
    for at, (cell, number) in enumerate(zip(cells, numbers)):
        if number is None and number_in(cell, other_comma) is not None:
            mark = "comma" if is_decimal else "point"
            raise complain(at, f"{cell!r} does not fit the other numbers, whose decimal mark is a {mark}")
    if reading.is_ambiguous:
        for at, (cell, number) in enumerate(zip(cells, numbers)):
            if (other := number_in(cell, other_comma)) not in (None, number):
                mark = "comma" if "," in cell else "point"
                raise complain(at, f"{cell} may be {number:g} or {other:g}, as a {mark} may mark decimals or thousands")
    return numbers
