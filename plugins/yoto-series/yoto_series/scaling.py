"""From a series' last values to a prompt, and from sampled answers to a forecast in the series' units.

It needs the standard library only, since an export holds a copy. A missing value is NaN.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

# Above and below the context's range there is room for this share of that range,
_LEAST_ROOM = 0.75
# or for the context's trend to go on this many times as steeply.
_STEEPEST = 1.5


class Frame(NamedTuple):
    """The whole number n, from 0 to `top`, stands for `zero + n * step`."""

    zero: float
    step: float
    top: int

    def holds(self, value: float) -> bool:
        return self.zero <= value <= self.zero + self.top * self.step

    def write(self, values: Iterable[float]) -> str:
        return " ".join(str(round(min(max((value - self.zero) / self.step, 0), self.top))) for value in values)

    def read(self, answer: str | None) -> list[float]:
        """Its values, up to the first word that is no number within the frame."""
        values = []
        for word in (answer or "").split():
            try:
                number = float(word)
            except ValueError:
                break
            if not 0 <= number <= self.top:
                break
            values.append(self.zero + number * self.step)
        return values

    def rounded(self, value: float) -> float:
        """Without the digits that are far finer than a step."""
        return round(value, 1 - math.floor(math.log10(self.step))) + 0.0


class Scaling(NamedTuple):
    """Each method takes the values so far, oldest first, and uses the last `context` of them alone."""

    context: int
    horizon: int
    precision: int

    def filled(self, values: Sequence[float]) -> list[float]:
        """The context. A missing value repeats the one before it, or at the start the first that is known."""
        if len(values) < self.context:
            raise ValueError(f"a forecast needs the last {self.context} values, and there are {len(values)}")
        context = [float(value) for value in values[-self.context :]]
        known = [value for value in context if not math.isnan(value)]
        if 2 * len(known) < self.context:
            raise ValueError(f"over half of the last {self.context} values are missing")
        filled = [known[0]]
        for value in context:
            filled.append(filled[-1] if math.isnan(value) else value)
        return filled[1:]

    def frame(self, values: Sequence[float]) -> Frame:
        context, top = self.filled(values), 10**self.precision - 1
        low, high = min(context), max(context)
        # A flat context has no range, so its level gives the scale.
        spread = (high - low) or abs(high) or 1.0
        width = spread * (1 + 2 * max(_LEAST_ROOM, _STEEPEST * self.horizon / (self.context - 1)))
        return Frame((low + high - width) / 2, width / top, top)

    def prompt(self, values: Sequence[float]) -> str:
        return self.frame(values).write(self.filled(values)) + "="

    def forecast(self, values: Sequence[float], answers: Iterable[str | None], level: float = 0.5) -> list[float]:
        """For each step, the quantile at `level` of the answers that reach it. Where none does, the last value."""
        return self.quantiles(values, answers, [level])[0]

    def quantiles(
        self, values: Sequence[float], answers: Iterable[str | None], levels: Sequence[float]
    ) -> list[list[float]]:
        """A forecast for each level."""
        frame, last = self.frame(values), self.filled(values)[-1]
        paths = [frame.read(answer) for answer in answers]
        steps = [sorted(path[step] for path in paths if len(path) > step) for step in range(self.horizon)]
        return [[frame.rounded(_quantile(own, level)) if own else last for own in steps] for level in levels]


def _quantile(ordered: Sequence[float], level: float) -> float:
    """Each sample stands at the middle of its share of the probability."""
    place = min(max(level * len(ordered) - 0.5, 0), len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)
