"""A column of labels as numbers."""

import math
import re
from collections.abc import Sequence

_GROUPED = re.compile(r"[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?")
_PLAIN = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class UnclearCommas(ValueError):
    """Every comma could mark either decimals or thousands."""


def _number(text: str) -> float | None:
    return float(text) if _PLAIN.fullmatch(text) and math.isfinite(float(text)) else None


def as_numbers(labels: Sequence[str]) -> list[float | None]:
    """None for one that is no number. The whole column shows whether its commas mark decimals or thousands."""
    labels = [label.replace("−", "-").removesuffix("%").strip() for label in labels]
    with_comma = [label for label in labels if "," in label and _number(label.replace(",", "")) is not None]
    if not all(map(_GROUPED.fullmatch, with_comma)):
        return [None if "." in label else _number(label.replace(",", ".")) for label in labels]
    if with_comma and not any("." in label or label.count(",") > 1 for label in labels):
        raise UnclearCommas(with_comma[0])
    return [_number(label.replace(",", "")) for label in labels]
