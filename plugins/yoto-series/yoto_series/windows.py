"""From series to the three sets of examples."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from attrs import frozen

from yoto_core import Example, InputError, Recoded
from yoto_series import history
from yoto_series.cells import as_text
from yoto_series.grid import Floats, Ints
from yoto_series.reading import Series
from yoto_series.scaling import Frame, Scaling
from yoto_series.splitting import ENOUGH_UNITS, Split, stretch_count, window_starts, without_shared_values

# A repeat's frame is moved and stretched by up to this share of its width.
_JITTER = 0.04


class Window(NamedTuple):
    """`start` is the first step of the horizon. Windows of different units are taken as independent."""

    series: int
    start: int
    unit: int = 0


@frozen(slots=False)
class Windows:
    series: list[Series]
    splits: list[Split]
    scaling: Scaling
    season: int

    def _trained(self, number: int) -> Floats:
        return self.series[number].values[: self.splits[number].train.end]

    @cached_property
    def mase_scales(self) -> list[float]:
        """0 for a series that has none, and so cannot be scored."""
        return [history.mean_change(self._trained(number), self.season) for number in range(len(self.series))]

    @cached_property
    def _stretch_edges(self) -> Floats:
        """The times at which the validation part of a series of the usual length is cut."""
        parts = [each.times[slice(*split.validation)] for each, split in zip(self.series, self.splits)]
        parts = sorted((times for times in parts if len(times)), key=len) or [np.zeros(1)]
        times = parts[len(parts) // 2]
        count = stretch_count(len(times), self.scaling)
        return times[np.arange(1, count) * len(times) // count]

    @cached_property
    def units_are_series(self) -> bool:
        """Series move together, so a unit is a stretch of time through all of them, if there are enough stretches."""
        stretches = len(self._stretch_edges) + 1
        return stretches < min(ENOUGH_UNITS, sum(scale > 0 for scale in self.mase_scales))

    def _units(self, number: int, starts: Ints) -> Ints:
        if self.units_are_series:
            return np.full(len(starts), number)
        return np.searchsorted(self._stretch_edges, self.series[number].times[starts], side="right")

    def _all_in(self, part: str) -> Iterator[Ints]:
        """For each series, a row for each window."""
        for number, (series, split) in enumerate(zip(self.series, self.splits)):
            if part != "train" and not self.mase_scales[number]:
                continue
            starts = window_starts(series, getattr(split, part), self.scaling)
            windows = np.column_stack([np.full(len(starts), number), starts, self._units(number, starts)])
            if part == "validation":
                windows = windows[without_shared_values(starts, windows[:, 2], self.scaling.horizon)]
            yield windows

    def drawn(self, part: str, most: int, random: np.random.Generator) -> list[Window]:
        """In the order of the series, and of time. At random, since even spacing could fall in with the season."""
        windows = np.concatenate([np.zeros((0, 3), np.int64), *self._all_in(part)])
        if not len(windows):
            raise InputError(self._why_none(part))
        chosen = np.sort(random.choice(len(windows), min(most, len(windows)), replace=False))
        return [Window(*row) for row in windows[chosen].tolist()]

    def _why_none(self, part: str) -> str:
        if part != "train" and not any(self.mase_scales):
            return f"no series changes over a season of {self.season} steps in training, so MASE has no scale"
        context, horizon, _ = self.scaling
        longest = max(getattr(split, part).length for split in self.splits)
        return (
            f"no window fits the {part} set, which has {longest:,} steps of a series at most. A window needs {horizon} "
            f"values in a row with none missing, after a context of {context} with at least half known. Lower "
            "series.horizon or series.context, or give more data; for times with regular breaks, set series.gaps=ignore"
        )

    def _values(self, window: Window) -> tuple[list[float], list[float]]:
        values, start = self.series[window.series].values, window.start
        return values[start - self.scaling.context : start].tolist(), values[start:][: self.scaling.horizon].tolist()

    def for_training(self, windows: list[Window], random: np.random.Generator) -> Iterator[Example]:
        """A window that comes again gets a slightly other frame, since the same tokens would be learned by heart."""
        seen = set()
        for window in windows:
            shift, stretch = random.uniform(-_JITTER, _JITTER, 2).tolist() if window in seen else (0.0, 0.0)
            seen.add(window)
            context, truth = self._values(window)
            zero, step, top = self.scaling.frame(context)
            frame = Frame(zero + (shift - stretch / 2) * step * top, step * (1 + stretch), top)
            yield Example(frame.write(self.scaling.filled(context)) + "=", frame.write(truth))

    def held_out(self, window: Window) -> Recoded:
        series, horizon = self.series[window.series], self.scaling.horizon
        past, trained = series.values[: window.start], self._trained(window.series)
        guesses = {
            name: {
                "forecast": history.repeated_season(past, season, horizon),
                "spreads": history.spreads(trained, season, horizon),
            }
            for name, season in (("last value", 1), ("last season", self.season))
        }
        details = {
            "series": series.name,
            "start": series.labels[window.start],
            "mase_scale": self.mase_scales[window.series],
            "guesses": guesses,
        }
        context, truth = self._values(window)
        original = Example(as_text(context), as_text(truth))
        return Recoded(self.scaling.prompt(context), self.scaling.frame(context).write(truth), original, details)

    def share_clipped(self, windows: list[Window]) -> float:
        """Of their horizons' values, those that lie outside what a model can write."""
        pairs = [(self.scaling.frame(context), truth) for context, truth in map(self._values, windows)]
        return float(np.mean([not frame.holds(value) for frame, truth in pairs for value in truth]))
