"""From series to the three sets of examples."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from yoto_core import Example, InputError, Recoded, State, counted
from yoto_series import history
from yoto_series.cells import as_text, from_text
from yoto_series.grid import Floats, Ints
from yoto_series.points import Series
from yoto_series.scaling import Scaler
from yoto_series.splitting import ENOUGH_UNITS, Part, SeriesSplit, usual

# A repeat's values are moved and stretched by up to this share of what the default scaling can write.
_JITTER = 0.04


class Window(NamedTuple):
    """`start` is the first step of the horizon. Windows of different units are taken as independent."""

    series: int
    start: int
    unit: int = 0


def scaled_example(scaler: Scaler, original: Example, details: State) -> Recoded:
    """A window as a model gets it. Any "jitter" among its details is the same change under every scaling."""
    context, truth = from_text(original.prompt), from_text(original.answer)
    frame, values = scaler.frame(context), np.array(scaler.filled(context) + truth)
    if "jitter" in details:
        (shift, stretch), (zero, step, top, _) = details["jitter"], scaler._replace(method="range").frame(context)
        values = zero + (values - zero - (shift - stretch / 2) * step * top) / (1 + stretch)
    prompt, answer = (frame.write(part.tolist()) for part in np.split(values, [len(context)]))
    return Recoded(prompt + "=", answer, original, details)


@frozen(slots=False)
class WindowSets:
    series: list[Series]
    parts: list[SeriesSplit]
    scaler: Scaler
    season: int

    def _before(self, number: int, part: str) -> Floats:
        return self.series[number].values[: getattr(self.parts[number], part).first]

    @cached_property
    def mase_scales(self) -> dict[str, list[float]]:
        """For each held-out part, from all values before it. 0 for a series that has none, and so cannot be scored."""
        numbers = range(len(self.series))
        return {
            part: [history.mean_change(self._before(number, part), self.season) for number in numbers]
            for part in ("validation", "test")
        }

    @cached_property
    def _stretches(self) -> tuple[int, int]:
        """Into how many validation is cut, and their steps. Each is a window long, unless that leaves too few."""
        steps, horizon = usual([parts.validation.length for parts in self.parts]), self.scaler.horizon
        count = max(1, steps // (self.scaler.context + horizon), min(ENOUGH_UNITS, steps // horizon))
        return count, max(1, steps // count)

    @cached_property
    def units_are_series(self) -> bool:
        """Series move together, so a unit is a stretch of time through all of them, if there are enough stretches."""
        return self._stretches[0] < min(ENOUGH_UNITS, sum(scale > 0 for scale in self.mase_scales["validation"]))

    def _starts(self, series: Series, part: Part) -> Ints:
        """Where a horizon may start: all of it is known and in `part`, and at least half of the context is known."""
        context, horizon = self.scaler.context, self.scaler.horizon
        known_before = np.append(0, np.cumsum(~np.isnan(series.values)))
        starts = np.arange(max(part.first, context), part.end - horizon + 1)
        in_horizon = known_before[starts + horizon] - known_before[starts]
        in_context = known_before[starts] - known_before[starts - context]
        return starts[(in_horizon == horizon) & (2 * in_context >= context)]

    def _all_in(self, name: str) -> Iterator[Ints]:
        """For each series, a row for each window."""
        count, length = self._stretches
        for number, (series, parts) in enumerate(zip(self.series, self.parts)):
            if name != "train" and not self.mase_scales[name][number]:
                continue
            part = getattr(parts, name)
            starts = self._starts(series, part)
            units = np.full(len(starts), number)
            if name == "validation" and not self.units_are_series:
                # A horizon lies within one stretch, so that no value is forecast in two units.
                ends = starts + self.scaler.horizon - 1
                units, last = (np.minimum((steps - part.first) // length, count - 1) for steps in (starts, ends))
                starts, units = starts[units == last], units[units == last]
            yield np.column_stack([np.full(len(starts), number), starts, units])

    def drawn(self, part: str, most: int, random: np.random.Generator) -> tuple[list[Window], int]:
        """In the order of the series and of time, with how many there are.

        At random, since even spacing could fall in with the season.
        """
        windows = np.concatenate([np.zeros((0, 3), np.int64), *self._all_in(part)])
        if not len(windows):
            raise InputError(self._why_none(part))
        chosen = np.sort(random.choice(len(windows), min(most, len(windows)), replace=False))
        return [Window(*row) for row in windows[chosen].tolist()], len(windows)

    def _why_none(self, part: str) -> str:
        lengths = [getattr(parts, part).length for parts in self.parts]
        if part != "train" and max(lengths) and not np.dot(lengths, self.mase_scales[part]):
            return (
                f"no series of the {part} set changes over a season of {counted(self.season, 'step')} before it, so "
                "MASE has no scale. A held-out series must go on from one of the same name in the training data"
            )
        return (
            f"no window fits the {part} set, which has {counted(max(lengths), 'step')} of a series at most. A window "
            f"needs {counted(self.scaler.horizon, 'value')} in a row with none missing, after a context of "
            f"{self.scaler.context} with at least half known. Lower series.horizon or series.context, or give more "
            "data; for times with regular breaks, set series.gaps=ignore"
        )

    def _values(self, window: Window) -> tuple[list[float], list[float]]:
        values, start = self.series[window.series].values, window.start
        return values[start - self.scaler.context : start].tolist(), values[start:][: self.scaler.horizon].tolist()

    def for_training(self, windows: Sequence[Window], random: np.random.Generator) -> Iterator[Recoded]:
        """A window that comes again is slightly changed, since the same tokens would be learned by heart."""
        originals: dict[Window, Example] = {}
        for window in windows:
            if window in originals:
                details = {"jitter": random.uniform(-_JITTER, _JITTER, 2).tolist()}
            else:
                originals[window], details = Example(*map(as_text, self._values(window))), {}
            yield scaled_example(self.scaler, originals[window], details)

    def held_out(self, window: Window, part: str) -> Recoded:
        series, horizon = self.series[window.series], self.scaler.horizon
        past, before = series.values[: window.start], self._before(window.series, part)
        seasons = {"last value": 1} | ({"last season": self.season} if self.season > 1 else {})
        guesses = {
            name: {
                "forecast": history.repeated_season(past, season, horizon),
                "spreads": history.spreads(before, season, horizon),
            }
            for name, season in seasons.items()
        }
        details = {
            "series": series.name,
            "start": series.labels[window.start],
            "mase_scale": self.mase_scales[part][window.series],
            "guesses": guesses,
        }
        return scaled_example(self.scaler, Example(*map(as_text, self._values(window))), details)

    def share_clipped(self, windows: list[Window]) -> float:
        """Of their horizons' values, those that lie outside what a model can write."""
        pairs = [(self.scaler.frame(context), truth) for context, truth in map(self._values, windows)]
        return float(np.mean([not frame.holds(value) for frame, truth in pairs for value in truth]))
