"""What a comma between digits means in a column of texts: the one rule for problems, series and probes.

`5,285` is a whole number, a decimal or a list. The numbers that fit only one reading decide: `1,234,567` is no decimal,
`3,5` has no thousands, and no list has `1,012`, `1.234,5` or `$3,60`.
"""

import re
import zlib
from collections.abc import Sequence

from attrs import evolve, frozen

from yoto_core.interfaces.notation import Notation

_MARKED = re.compile(r"\d(?:[.,]|\{,\})\d")
_COMMA = re.compile(r"\d,\d")
_NUMBER = re.compile(r"\b\d")
_ZERO_OR_POINT = re.compile(r",0[0-9]|\.[0-9]+[.,]|,[0-9]+\.")
# In LaTeX, `$1,2, 3$` and `$10,20$` are no prices.
_AMOUNT = r"[0-9.]+(?:,[0-9]{2,3})++(?![0-9])"
_PRICE = re.compile(rf"(?<={Notation.CURRENCY}){_AMOUNT}(?!\$|, [0-9])|{_AMOUNT}(?:\s{Notation.CURRENCY}|€)")
# A brace after a command, as in `\boxed{1,234}`, opens no set.
_IN_BRACKETS = re.compile(r"(?:(?<=[(\[])|(?<=[(\[]-)|(?<=\{)(?<![\w}^]\{))[0-9.,]+\\?[)\]}]")
_LONG_MEMBER = re.compile(r"(?:^|,)[0-9]{3}")
_JUDGED_TEXTS = 20_000
# One group of three digits in ten starts with 0. Among this many different numbers, none does once in 5,000 times.
_ENOUGH_TO_SHOW_A_ZERO = 80
# Up to this share, numbers that do not fit are taken for slips.
_RARE = 0.05


@frozen
class CommaReading:
    """What a column shows of its commas.

    Attributes:
        comma: the likeliest value of `Notation.comma`. Empty where the numbers show none.
        example: a number that shows the reading, or the ambiguity.
        may_be_decimal: whether decimal commas fit as well.
        is_ambiguous: whether the user must say which reading is meant.
    """

    comma: str
    example: str = ""
    may_be_decimal: bool = False
    is_ambiguous: bool = False


@frozen
class _Numbers:
    """A column's different runs of digits with a mark in them. A run is in the set of each reading that it fits."""

    every: set[str]
    thousands: set[str]
    decimal: set[str]
    not_lists: set[str]

    @property
    def with_comma(self) -> set[str]:
        return {run for run in self.every if "," in run}

    @property
    def with_one_point(self) -> set[str]:
        return {run for run in self.every if "," not in run and run.count(".") == 1}

    @property
    def either(self) -> set[str]:
        """Such as `5,285` and `5.285`, whose value depends on the decimal mark."""
        return self.decimal & (self.thousands | self.with_one_point)


def sample_of(texts: Sequence[str]) -> list[str]:
    """By checksum, so that the order of the rows changes nothing."""
    one_in = 1 + len(texts) // _JUDGED_TEXTS
    return [text for text in texts if not zlib.crc32(text.encode()) % one_in] or sorted(set(texts))


def points_may_group(texts: Sequence[str]) -> bool:
    """Decimals would not be `987` below a thousand and `5.410` above it."""
    longest_whole = max((len(text.lstrip("-")) for text in texts if text.lstrip("-").isdigit()), default=0)
    return longest_whole == 3 and any(re.fullmatch(r"-?[0-9]{1,3}\.[0-9]{2}0", text) for text in texts)


def read_commas(
    texts: Sequence[str], *, allow_lists: bool, semicolons: bool = False, of_answers: bool = False
) -> CommaReading:
    """`semicolons` is whether they part the file's fields, as a spreadsheet's do where the comma marks decimals.

    >>> read_commas(["1,5", "2,25"], allow_lists=False).comma, read_commas(["1,5", "2,25"], allow_lists=True).comma
    ('decimal', 'separator')
    >>> read_commas(["1,250", "2,375"], allow_lists=False).is_ambiguous
    True
    """
    marked = [text for text in texts if ("," in text or "." in text) and _MARKED.search(text)]
    in_most_rows = 2 * len(list(filter(_COMMA.search, marked))) > len(texts)
    numbers = _numbers_in(sample_of(marked), allow_lists=allow_lists)
    with_comma, thousands, either, not_lists = numbers.with_comma, numbers.thousands, numbers.either, numbers.not_lists
    only_decimal, not_decimal = numbers.decimal - either, numbers.every - numbers.decimal
    lists = with_comma - thousands if allow_lists else set()
    maybe_lists = _thousands_or_lists(numbers, lists, lists_are_usual=in_most_rows or not of_answers)

    # A few such as `3,5` among many such as `5,285` may be lists. But `0,125` shows what `5,285` is.
    are_stray_lists = allow_lists and len(only_decimal) < len(thousands) and not semicolons
    has_three_decimals = any(run[-4:-3] == "," for run in only_decimal)
    if len(only_decimal) > len(not_decimal) and (has_three_decimals or not are_stray_lists):
        if not only_decimal & not_lists and not (semicolons and of_answers):
            example = min(either & not_lists or maybe_lists or only_decimal)
            is_ambiguous = semicolons or (of_answers and in_most_rows) or bool(not_lists or maybe_lists)
            return CommaReading("separator", example, may_be_decimal=True, is_ambiguous=is_ambiguous)
        if either and (thousands | numbers.with_one_point) & not_decimal:
            return CommaReading("decimal", min(either), is_ambiguous=True)
        # Nor do a few such as `1,5` make thousands of many such as `2.375`. One such as `1.234,5` does.
        points = either - with_comma
        if len(points) > len(with_comma) and not semicolons and not any("." in run for run in only_decimal):
            return CommaReading("thousands", min(points), is_ambiguous=True)
        return CommaReading("decimal", min(only_decimal))

    nothing_tells = bool(either) and numbers.every == either
    if not with_comma:
        if nothing_tells:
            return CommaReading("", min(either), may_be_decimal=True, is_ambiguous=points_may_group(texts))
        return CommaReading("")
    if allow_lists and not thousands & not_lists and not len(lists) < len(thousands) < _ENOUGH_TO_SHOW_A_ZERO:
        return CommaReading("separator", min(maybe_lists or with_comma), is_ambiguous=bool(maybe_lists))
    if nothing_tells:
        return CommaReading("thousands", min(thousands), may_be_decimal=True, is_ambiguous=True)
    misfits = only_decimal & not_lists if not_decimal else only_decimal
    is_mixed = len(misfits) > _RARE * len(numbers.every) or (in_most_rows and len(lists) > _RARE * len(with_comma))
    if not lists or len(lists) < len(thousands):
        return CommaReading("thousands", min(thousands or with_comma), is_ambiguous=is_mixed)
    return CommaReading("both", min(maybe_lists or thousands), is_ambiguous=is_mixed or bool(maybe_lists))


def read_commas_beside(
    reading: CommaReading, other: CommaReading, other_texts: Sequence[str], *, semicolons: bool
) -> CommaReading:
    """Where decimal commas fit as well, another column of the same rows may tell. It makes no decimal of `5,285`."""
    if not reading.may_be_decimal:
        return reading
    shown = "" if other.may_be_decimal else other.comma
    if shown == "decimal":
        if reading.comma == "separator":
            return CommaReading("decimal", reading.example)
        return evolve(reading, is_ambiguous=True)
    if reading.comma == "thousands":
        # Rows that have other numbers, and none with a decimal comma, are taken to have none here either.
        is_told = shown == "thousands" or (not semicolons and any(map(_NUMBER.search, other_texts)))
    else:
        # Lists there say what `3,4` is, but not what `47,250` is.
        is_told = shown == reading.comma == "separator" and not Notation.THOUSANDS.fullmatch(reading.example)
    return CommaReading(reading.comma, reading.example) if is_told else reading


def _numbers_in(texts: Sequence[str], *, allow_lists: bool) -> _Numbers:
    # Where there are no lists, a space between digits can only group them.
    text = Notation(spaces=not allow_lists, all_scripts=True).plain("\n".join(texts).replace("{,}", ","))
    matches = list(Notation.DIGIT_RUN.finditer(text))
    every = {match[0] for match in matches}
    thousands = set(filter(Notation.THOUSANDS.fullmatch, every))
    decimal = set(filter(Notation.DECIMAL_COMMA.fullmatch, every))
    if not allow_lists:
        return _Numbers(every, thousands, decimal, not_lists=thousands | decimal)
    decimal = {run for run in decimal if not re.match("0[0-9]", run)}
    priced = {match[0] for match in matches if _PRICE.match(text, match.start())}
    not_lists = {run for run in thousands | decimal if run in priced or _ZERO_OR_POINT.search(run)}
    bracketed = {match[0] for match in matches if "," in match[0] and _IN_BRACKETS.match(text, match.start())}
    if len(bracketed & not_lists) < _RARE * len(bracketed):
        thousands, decimal = thousands - bracketed, decimal - bracketed
    return _Numbers(every, thousands, decimal, not_lists)


def _thousands_or_lists(numbers: _Numbers, lists: set[str], *, lists_are_usual: bool) -> set[str]:
    """`47,250` is surely a list only if the others have such members too, or if no group among many starts with 0."""
    thousands = numbers.thousands
    is_like_the_lists = lists_are_usual and any(map(_LONG_MEMBER.search, lists))
    lacks_zeros = len(thousands) >= _ENOUGH_TO_SHOW_A_ZERO and not thousands & numbers.not_lists
    return set() if is_like_the_lists or lacks_zeros else {run for run in thousands if ",0" not in run}
