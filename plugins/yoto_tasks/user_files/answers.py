"""Which answers are numbers, however they are typed."""

import re
from collections.abc import Sequence

from yoto_core import Example, as_number

_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]+)?")
# With no-break or thin spaces, as spreadsheets do it. A plain space may part a list.
_SPACED = re.compile(r"[-+−]?[1-9][0-9]{0,2}([\xa0\u2009\u202f][0-9]{3})+(\.[0-9]+)?")
_WITH_COMMAS = re.compile(r"[-+−]?[0-9]+(,[0-9]+)+")
_LOOSE = re.compile(r"([-+−]?)([0-9]*)(\.[0-9]+|\.(?=$))?([eE][-+]?[0-9]+)?")


def other_use_of_commas(examples: Sequence[Example]) -> str | None:
    """An answer such as `1,5`, which shows that commas here are decimal marks or separate a list."""
    with_commas = (answer for _, answer in examples if "," in answer)
    return next(
        (answer for answer in with_commas if _WITH_COMMAS.fullmatch(answer) and not _GROUPED.fullmatch(answer)), None
    )


def tidied(answer: str, commas_group_digits: bool) -> str:
    """`1,234`, `+5`, `.5` and `−2` as plain numbers. Any other answer stays as it is."""
    if answer.isdigit():
        return answer
    plain = answer.replace(",", "") if commas_group_digits and _GROUPED.fullmatch(answer) else answer
    plain = "".join(plain.split()) if _SPACED.fullmatch(plain) else plain
    if not (match := _LOOSE.fullmatch(plain)):
        return answer
    sign, integer, fraction, exponent = match.groups("")
    if not integer and len(fraction) < 2:
        return answer
    number = ("-" if sign in ("-", "−") else "") + (integer or "0") + fraction.rstrip(".") + exponent
    return number if as_number(number) else answer


def ranking_metric(examples: Sequence[Example], notes: list[str]) -> str:
    """Relative error if the answers are mostly numbers, and some are not whole. `29.00` is whole."""
    parsed = [as_number(answer) for _, answer in examples]
    texts = [answer for (_, answer), number in zip(examples, parsed) if not number]
    if 2 * len(texts) >= len(examples):
        return "exact_match"
    if texts:
        notes.append(f"Answers that are not one number, such as {texts[0][:40]!r}, are scored as text: {len(texts):,}.")
    fractional = (
        each.fraction.strip("0") or (each.exponent and each.value != each.value.to_integral_value())
        for each in parsed
        if each
    )
    return "capped_mre" if any(fractional) else "exact_match"
