"""How figures, counts and lists are said, in every message and table."""

import re
from collections.abc import Iterable, Sequence

from yoto_core.results.entries import Estimate, Lead
from yoto_core.results.sizes import Certainty, Gap

_MOST_LISTED = 3
# Two notes are alike if they differ only in figures and names, such as `bpe:512` or `1digit-pad`.
_PARTICULAR = re.compile(r"\S*[0-9:+]\S*")


def counted(count: float, singular: str, plural: str = "") -> str:
    """A count and what it counts. The plural takes an s, unless it is given.

    >>> counted(1, "step"), counted(1200, "step"), counted(2, "row is", "rows are")
    ('1 step', '1,200 steps', '2 rows are')
    """
    return f"1 {singular}" if count == 1 else f"{count:,.15g} {plural or singular + 's'}"


def _in_thousands(value: float, units: Sequence[str]) -> tuple[float, str]:
    """In the largest unit that it reaches. Each is a thousand of the one before."""
    power = min(len(units) - 1, (len(f"{value:.0f}") - 1) // 3)
    return value / 1000**power, units[power]


def _three_digits(value: float, units: Sequence[str]) -> str:
    # Rounded first, so that 999,900 is 1 M and not 1e+03 k.
    amount, unit = _in_thousands(float(f"{value:.3g}"), units)
    return f"{amount:g}{unit}"


def flops(count: float) -> str:
    return _three_digits(count, [f" {prefix}FLOP" for prefix in ("", *"kMGTPEZ")])


def parameters(count: float) -> str:
    """As models are named: 1.2B."""
    return _three_digits(count, ["", *"kMBT"])


def size_in_words(size: int) -> str:
    """Of a text or a file.

    >>> size_in_words(800), size_in_words(2_460_000)
    ('800 bytes', '2.5 MB')
    """
    amount, unit = _in_thousands(size, ["", "kB", "MB", "GB", "TB"])
    return f"{amount:.1f} {unit}" if unit else counted(size, "byte")


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 1.5 * length:
            return f"{seconds / length:,.1f} {unit}"
    return counted(round(seconds), "second")


def number(value: float | None) -> str:
    if value is None:
        return "–"
    if abs(value) < 10:
        return f"{value:z.3f}"
    return f"{value:,.1f}" if abs(value) < 1e6 else f"{value:.2e}"


def score(estimate: Estimate) -> str:
    if estimate.score is None:
        return ""
    return f"≈{number(estimate.score)}" if estimate.evidence == "forecast" else number(estimate.score)


def interval(estimate: Estimate | Lead | Gap | Certainty) -> str:
    return f"{number(estimate.low)} to {number(estimate.high)}"


def lead_with_interval(lead: Lead) -> str:
    return f"{number(lead.lead)} (95% interval {interval(lead)})"


def chance(value: float) -> str:
    if value <= 0.005:
        return "<1%"
    return ">99%" if value >= 0.995 else f"{value:.0%}"


def listed(names: list[str]) -> str:
    shown, more = ", ".join(names[:_MOST_LISTED]), len(names) - _MOST_LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def once_each(notes: Iterable[str]) -> list[str]:
    """Of three or more like notes the first stands for all."""
    alike: dict[str, list[str]] = {}
    for note in dict.fromkeys(notes):
        alike.setdefault(_PARTICULAR.sub("", note), []).append(note)
    said = []
    for group in alike.values():
        said += group if len(group) < 3 else [f"{group[0]} {len(group) - 1} more notes are like this one."]
    return said


def printable(text: str) -> str:
    """Control characters from data or plugins are spelled out, so that they cannot steer a terminal."""
    return "".join(
        character if character.isprintable() else character.encode("unicode_escape").decode() for character in text
    )
