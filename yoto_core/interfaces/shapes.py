"""A cache by the shape of a text. `12+30=` has that of `45+60=`, and a million rows have few shapes."""

import re
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

_TO_SHAPE = bytes.maketrans(b"23456789", b"11111111")
# An exponent; or what may be a date, a time, a version or `007`, whose digits are text.
_DIGITS_MATTER = re.compile(
    rb"[01](?:[eE][-+]?|:|[-/][01]+[-/]|\.[01]+\.)[01]|(?:[vV]|ersion )[01]|(?<![01])(?<![01]\.)0[01]"
)
_MOST_SHAPES = 100_000
_LONGEST_SHAPE = 200


def cached_by_shape(function: Callable[[str], T]) -> Callable[[str], T]:
    """For a function that gives the same for texts whose numbers differ only in digits other than 0.

    >>> length = cached_by_shape(len)
    >>> length("12+30="), length("45+60=")
    (6, 6)
    """
    known: dict[bytes, T] = {}

    def cached(text: str) -> T:
        shape = text.encode(errors="surrogatepass").translate(_TO_SHAPE)
        if shape in known:
            return known[shape]
        result = function(text)
        if len(known) < _MOST_SHAPES and len(shape) < _LONGEST_SHAPE and not _DIGITS_MATTER.search(shape):
            known[shape] = result
        return result

    return cached
