"""Scales on which the spread of an error hardly depends on its size. An error is the distance from a perfect score."""

import numpy as np

from yoto_core.interfaces.metric import Metric, Scores
from yoto_core.interfaces.selector import Mask


class RateScale:
    """The arcsine root, on which a rate's spread is the same near its ends as in the middle."""

    limits = (0.0, np.pi / 2)

    def forward(self, errors: Scores) -> Scores:
        return np.arcsin(np.sqrt(errors.clip(0, 1)))

    def slope(self, errors: Scores) -> Scores:
        return 0.5 / np.sqrt((errors * (1 - errors)).clip(1e-4))

    def back(self, values: Scores) -> Scores:
        return np.sin(values.clip(*self.limits)) ** 2

    def shows_spread(self, errors: Scores) -> Mask:
        """Seeds that all solve a task, or all fail it, agree whatever the others do."""
        return (errors > 0.005) & (errors < 0.95)

    def widest_spread(self, values: Scores, deviations: Scores) -> Scores:
        """Of seeds whose mean is that many standard `deviations` from `values`, toward the far end of the scale.

        Seeds cannot both spread widely and have a mean near an end: their variance is at most the product of the
        mean's distances from the two ends (Bhatia and Davis 2000). This solves that for the spread.
        """
        low, high = self.limits
        below, above = values - low, high - values
        reach, squares = np.abs(deviations * (above - below)), 1 + deviations**2
        return (reach + np.sqrt(reach**2 + 4 * squares * below * above)) / (2 * squares)


class LogScale:
    def __init__(self, metric: Metric, errors: Scores) -> None:
        lowest = self._lowest = float(errors.min(initial=0.0))
        self._highest = metric.bounds[1] - metric.bounds[0]
        above = errors[errors > lowest] - lowest
        # Keeps a perfect score on the scale.
        self._offset = 0.01 * float(above.min() if len(above) else 1e-9) - lowest
        self.limits = (np.log(lowest + self._offset), np.log(self._highest + self._offset))

    def forward(self, errors: Scores) -> Scores:
        return np.log(errors + self._offset)

    def slope(self, errors: Scores) -> Scores:
        return 1 / (errors + self._offset)

    def back(self, values: Scores) -> Scores:
        return (np.exp(values.clip(max=690)) - self._offset).clip(self._lowest, self._highest)

    def shows_spread(self, errors: Scores) -> Mask:
        return errors != 0

    def widest_spread(self, values: Scores, deviations: Scores) -> Scores:
        return np.full_like(deviations, np.inf)


Scale = RateScale | LogScale


def errors_of(metric: Metric, scores: Scores) -> Scores:
    return metric.sign * (metric.perfect - scores)


def scale_for(metric: Metric, scores: Scores) -> Scale:
    """One that holds all these scores."""
    return RateScale() if metric.binary else LogScale(metric, errors_of(metric, scores))
