"""Putting a series' rows on even steps of time, so that a row which is left out shows as a missing value."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]

_DAY = 86_400.0
# A time may be this share of a step from its place, as months of 28 days and changes of the clock are.
_TOLERANCE = 0.2
# Each step's length in seconds, and how many make the season.
_STEPS = {
    "hour": (3_600.0, 24),
    "day": (_DAY, 7),
    "week": (7 * _DAY, 52),
    "month": (30.44 * _DAY, 12),
    "quarter": (91.3 * _DAY, 4),
    "year": (365.25 * _DAY, 1),
}
_FEWEST_WORKING_DAYS = 15


class Step(NamedTuple):
    """`season` is 0 where the calendar gives none."""

    length: float
    name: str
    season: int
    skips_weekends: bool = False

    def between(self, times: Floats) -> Floats:
        """How many steps lie between each time and the next."""
        if self.skips_weekends:
            return np.busday_count(_days(times[:-1]), _days(times[1:])).astype(float)
        return np.diff(times) / self.length


def _days(times: Floats) -> NDArray[np.datetime64]:
    return (times // _DAY).astype(np.int64).astype("datetime64[D]")


def find_step(times: list[Floats], are_dates: bool) -> Step:
    """The usual one, over each series' sorted times."""
    gaps = np.sort(np.concatenate([np.diff(own) for own in times]))
    if not len(gaps):
        return Step(1.0, "1", 0)
    # Rows that are left out make gaps longer, never shorter.
    usual = gaps[len(gaps) // 4]
    length = float(gaps[abs(gaps / usual - 1) < _TOLERANCE].mean())
    if not are_dates:
        return Step(length, f"{length:.4g}", 0)
    for name, (seconds, season) in _STEPS.items():
        if abs(length / seconds - 1) < 0.05:
            days = np.unique(_days(np.concatenate(times)))
            if name == "day" and len(days) >= _FEWEST_WORKING_DAYS and np.is_busday(days).all():
                return Step(length, "1 working day", 5, skips_weekends=True)
            return Step(length, f"1 {name}", season)
    in_a_day = _DAY / length
    season = round(in_a_day) if 1 < in_a_day <= 1_440 and abs(in_a_day - round(in_a_day)) < 0.01 else 0
    return Step(length, f"{length / _DAY:.4g} days" if length > _DAY else f"{length:.6g} seconds", season)


def uneven(steps: Floats) -> Ints:
    """The gaps that are no whole number of steps. Over a long one, a step's small error adds up."""
    whole = steps.round()
    return np.flatnonzero((whole < 1) | (abs(steps - whole) > _TOLERANCE + 0.01 * whole))
