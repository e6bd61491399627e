"""From numbers as people type them to the one spelling that tokenizers and metrics read."""

import re
import unicodedata
from typing import ClassVar

from attrs import frozen

_CURRENCY = "[$£¥€₹₩₽₺₪฿₫₴₦₱¢]"
_GROUPED_BY = r"(?<![0-9.,])(?<![0-9]{0})[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+(?!{0}?[0-9])"
_FINE_GROUPS = re.compile(_GROUPED_BY.format("['’\xa0\u2009\u202f]"))
_SPACED_GROUPS = re.compile(_GROUPED_BY.format(" "))
_OTHER_GROUPS = re.compile(r"(?<![0-9])(?<![0-9][.,])[1-9][0-9]{0,2}(?:(?:\{,\}|,\\! ?|\\,|\u066c)[0-9]{3})+(?![0-9])")
_OTHER_DIGITS = re.compile(r"[^\D0-9]")
_OTHER_POINT = re.compile("(?<=[0-9])\u066b(?=[0-9])")
_LATEX_COMMA = re.compile(r"(?<=[0-9])\{,\}(?=[0-9])")
_NO_OPERAND_BEFORE = r"(?<![\w)\]}.%])"
_DASH_AS_SIGN = re.compile(rf"{_NO_OPERAND_BEFORE}[−–](?={_CURRENCY}?\.?[0-9])|(?<=[0-9][eE])−(?=[0-9])")
_SIGN_BEFORE_CURRENCY = re.compile(rf"{_NO_OPERAND_BEFORE}-({_CURRENCY})(?=\.?[0-9])")
_FULL_WIDTH = re.compile("－?[０-９]+(?:．[０-９]+)*")
_BARE_POINT = re.compile(r"\.(?<![\w)\]}.%]\.)(?=[0-9]+(?![0-9]|\.[0-9]))")
_STARTS_A_NUMBER = re.compile(rf"(?<![^-+*/×÷^=<>≤≥≈~−–(\[{{|,;:\s])|(?<={_CURRENCY})")


@frozen
class Notation:
    """How a data set types its numbers.

    Attributes:
        comma: what a comma between digits is: "thousands", "decimal" or "separator". With "decimal", points group.
            With "both" it separates, but in a number such as `1,050`, which is no list.
        spaces: whether plain spaces group thousands. No-break spaces, thin spaces and apostrophes always do.
        composed: whether text that looks the same is made the same: accents are joined, and no-break spaces plain.
        all_scripts: whether every script's digits and LaTeX's group marks are read, and a word in any script ends
            before a point or a dash. A model that was trained without is prompted without.

    >>> Notation("thousands").plain("−1,234.5 + .5")
    '-1234.5 + 0.5'
    >>> Notation("decimal").plain("1.234,5 kg")
    '1234.5 kg'
    """

    CURRENCY: ClassVar[str] = _CURRENCY
    # Digits with commas or points between them, taken whole: `1,2,345` is no `2,345`.
    DIGIT_RUN: ClassVar[re.Pattern[str]] = re.compile(r"[0-9](?<![0-9]{2})[0-9]*+(?:[.,][0-9]++)+")
    # In threes, or in India's twos before the last three.
    THOUSANDS: ClassVar[re.Pattern[str]] = re.compile(
        r"[1-9](?:[0-9]{0,2}(?:,[0-9]{3})+|[0-9]?(?:,[0-9]{2})+,[0-9]{3})(?:\.[0-9]+)?"
    )
    DECIMAL_COMMA: ClassVar[re.Pattern[str]] = re.compile(r"[0-9]+,[0-9]+|[1-9][0-9]{0,2}(?:\.[0-9]{3})+(?:,[0-9]+)?")

    comma: str = "separator"
    spaces: bool = False
    composed: bool = False
    all_scripts: bool = False

    def plain(self, text: str) -> str:
        """`text` with each number respelled as `split_numbers` reads it."""
        if not text.isascii() or "'" in text:
            text = _FULL_WIDTH.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text)
            if self.all_scripts:
                text = _OTHER_DIGITS.sub(lambda match: str(int(match[0])), text)
            text = _DASH_AS_SIGN.sub(self._at_start, _FINE_GROUPS.sub(_digits_only, text))
            if self.composed:
                text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
        if self.all_scripts and ("\\," in text or ",\\!" in text or "{,}" in text or "\u066c" in text):
            text = _OTHER_GROUPS.sub(_digits_only, _LATEX_COMMA.sub(",", text) if self.comma == "decimal" else text)
        if self.spaces:
            text = _SPACED_GROUPS.sub(_digits_only, text)
        if "-" in text and ("$" in text or not text.isascii()):
            text = _SIGN_BEFORE_CURRENCY.sub(r"\1-", text)
        if self.comma == "decimal" or (self.comma != "separator" and "," in text):
            text = self.DIGIT_RUN.sub(self._respelled, text)
        if self.all_scripts and "\u066b" in text:
            text = _OTHER_POINT.sub(".", text)
        return _BARE_POINT.sub(self._at_start, text) if "." in text else text

    def _at_start(self, match: re.Match[str]) -> str:
        """A dash as a minus, or a point with its 0, unless it may end a word."""
        if self.all_scripts and match[0] != "−" and not _STARTS_A_NUMBER.match(match.string, match.start()):
            return match[0]
        return "0." if match[0] == "." else "-"

    def _respelled(self, match: re.Match[str]) -> str:
        run = match[0]
        if self.comma == "decimal":
            return run.replace(".", "").replace(",", ".") if self.DECIMAL_COMMA.fullmatch(run) else run
        is_list = self.comma == "both" and ",0" not in run
        return run.replace(",", "") if self.THOUSANDS.fullmatch(run) and not is_list else run


def _digits_only(match: re.Match[str]) -> str:
    return "".join(filter(str.isdigit, match[0]))
