"""Where training ends and each held-out set begins, and which windows fit there."""

from typing import NamedTuple

import numpy as np

from yoto_series.grid import Ints
from yoto_series.reading import Series
from yoto_series.scaling import Scaling

# An interval needs about this many independent units.
ENOUGH_UNITS = 8


class Part(NamedTuple):
    """The steps of one series that a set may forecast."""

    first: int
    end: int

    @property
    def length(self) -> int:
        return self.end - self.first


class Split(NamedTuple):
    """Of one series."""

    train: Part
    validation: Part
    test: Part


def split_by_time(series: list[Series], validation_share: float, test_share: float) -> list[Split]:
    """All are cut at the same two times, since one series' future tells of another's."""
    known = np.sort(np.concatenate([each.times[~np.isnan(each.values)] for each in series]))
    cuts = [known[int(share * len(known))] for share in (1 - validation_share - test_share, 1 - test_share)]
    splits = []
    for each in series:
        validation, test = np.searchsorted(each.times, cuts).tolist()
        splits.append(Split(Part(0, validation), Part(validation, test), Part(test, len(each.values))))
    return splits


def window_starts(series: Series, part: Part, scaling: Scaling) -> Ints:
    """Where a horizon may start: all of it is known and in `part`, and at least half of the context is known."""
    known_before = np.append(0, np.cumsum(~np.isnan(series.values)))
    starts = np.arange(max(part.first, scaling.context), part.end - scaling.horizon + 1)
    in_horizon = known_before[starts + scaling.horizon] - known_before[starts]
    in_context = known_before[starts] - known_before[starts - scaling.context]
    return starts[(in_horizon == scaling.horizon) & (2 * in_context >= scaling.context)]


def stretch_count(steps: int, scaling: Scaling) -> int:
    """Into how many a validation part of so many steps is cut. Each is a window long, unless that leaves too few."""
    return max(1, steps // (scaling.context + scaling.horizon), min(ENOUGH_UNITS, steps // scaling.horizon))


def without_shared_values(starts: Ints, units: Ints, horizon: int) -> Ints:
    """Which of one series' windows to keep, so that no value is forecast in two units."""
    kept: list[int] = []
    for at in range(len(starts)):
        if not kept or units[at] == units[kept[-1]] or starts[at] >= starts[kept[-1]] + horizon:
            kept.append(at)
    return np.array(kept, np.int64)
