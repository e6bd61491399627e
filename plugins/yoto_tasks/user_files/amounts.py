"""An answer that is an amount becomes its number."""

import re
from collections.abc import Iterable

from yoto_core import Notation, as_number

_SIGN = Notation.CURRENCY
_AMOUNT = re.compile(rf"({_SIGN})\s?([-+]?[0-9.]+)|([-+]?[0-9.]+)\s?({_SIGN})|\(({_SIGN})\s?([0-9.]+)\)")
_LOOSE = re.compile(r"(?:\+|(-))?(?=\.?[0-9])([0-9]*)(\.[0-9]+(?:[eE][-+]?[0-9]+)?|[eE][-+]?[0-9]+|\.?)")


def sole_currency(answers: Iterable[str]) -> str:
    """The sign of the answers that are an amount of money. Where there are two, they are part of the answer."""
    signs = {match[1] or match[4] or match[5] for match in map(_AMOUNT.fullmatch, answers) if match}
    return signs.pop() if len(signs) == 1 else ""


def tidied(answer: str, currency: str) -> str:
    """An answer such as `+5`, `5.` or `$5` as a plain number. Any other stays as it is."""
    amount = _AMOUNT.fullmatch(answer) if currency else None
    if not amount and answer[0] != "+" and answer[-1] != ".":
        return answer
    loose = _LOOSE.fullmatch((amount[2] or amount[3] or f"-{amount[6]}") if amount else answer)
    number = (loose[1] or "") + (loose[2] or "0") + loose[3].rstrip(".") if loose else ""
    return number if as_number(number) else answer
