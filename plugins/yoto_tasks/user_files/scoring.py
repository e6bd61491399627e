"""How answers are scored: amounts as numbers, and by which metrics. The bulk of the answers decides, never one row."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from yoto_core import ANSWER_METRICS, Notation, Number, as_number, cached_by_shape, split_numbers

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


class Scoring(NamedTuple):
    metrics: Sequence[str]
    rank_by: str
    reason: str
    left_out: dict[str, str]


def is_fractional(number: Number) -> bool:
    """`29.00` is whole."""
    return bool(number.fraction.strip("0") or (number.exponent and number.value != number.value.to_integral_value()))


def _kind(final: str) -> str:
    pieces = split_numbers(final)
    numbers = [piece for piece in pieces if isinstance(piece, Number)]
    if not numbers:
        return "text"
    return ("fraction" if any(map(is_fractional, numbers)) else "whole") + (" and text" if pieces[1:] else "")


def choose_metrics(finals: Sequence[str], notes: list[str]) -> Scoring:
    total, kinds = len(finals), list(map(cached_by_shape(_kind), finals))
    texts = [final for final, kind in zip(finals, kinds) if kind == "text"]
    worded = [final for final, kind in zip(finals, kinds) if kind.endswith("and text")]
    fractional = sum(kind.startswith("fraction") for kind in kinds)
    verb = "holds" if len(texts) == 1 else "hold"
    why = f"{len(texts):,} of the {total:,} answers {verb} no number, such as {min(texts, default='')[:40]!r}"
    # A wrong text has no size. The capped error has a worst value to give it; the other two have none.
    left_out = {}
    if 2 * len(texts) >= total:
        left_out = dict.fromkeys(("mae", "mre", "capped_mre", "within_tolerance"), why)
    elif texts:
        left_out = dict.fromkeys(("mae", "mre"), why)
        notes.append(f"{why}. They are right or wrong as text, so mae and mre are left out.")
    if worded and 2 * (len(texts) + len(worded)) < total:
        notes.append(f"Answers with text beside a number, as {min(worded)[:40]!r}, must match it: {len(worded):,}.")
    names = [*(metric.name for metric in ANSWER_METRICS), "within_tolerance"]
    rank_by = "capped_mre" if 2 * fractional > total else "exact_match"
    reason = f"{fractional:,} of the {total:,} answers have a decimal fraction"
    return Scoring([name for name in names if name not in left_out], rank_by, reason, left_out)
