"""What each candidate would score alone, from the curves so far, its traits and the screen."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import softmax

from yoto_core.interfaces.metric import Metric
from yoto_core.interfaces.searcher import Curve, Entrant, Observation
from yoto_core.interfaces.selector import Mask
from yoto_core.selection.rungs import DRAWS, Path, Priors, last_levels
from yoto_core.selection.scales import Scale, errors_of, scale_for
from yoto_core.selection.traits import fit_to_screen
from yoto_core.statistics import Scores

# How much of a change in level is one in the error: at the least beyond the levels that were seen, and among them.
_SLOPE_BEYOND, _SLOPE_WITHIN = 0.3, 0.02
# The share of the evaluations' scatter about that relation which a candidate keeps over its seeds.
_SCATTER = 0.5


class Forecaster:
    """Made once for a field. Its draws use fixed random numbers, so equal curves give equal forecasts.

    A curve's level is its error plus the root of its nats, which move long before a score does. A candidate with no
    likelihood borrows the nats of the evaluations that are nearest to its own in error.
    """

    def __init__(self, metric: Metric, entrants: Mapping[str, Entrant], rungs: Sequence[float]) -> None:
        self._metric, self._rungs = metric, rungs
        self._index = {name: at for at, name in enumerate(entrants)}
        traits = [each.traits for each in entrants.values()]
        correlation, screen = fit_to_screen(traits, self._screen_levels(list(entrants.values())))
        normals = np.random.default_rng(0).standard_normal((len(rungs), DRAWS, len(entrants)))
        self._priors = Priors(
            correlation,
            normals @ np.linalg.cholesky(correlation).T,
            screen,
            np.array([each.starts_late for each in entrants.values()], bool),
            metric.seed_spread,
            any(each.has_likelihood for each in entrants.values()),
        )

    def _screen_levels(self, entrants: Sequence[Entrant]) -> Scores:
        """NaN for those that were in no screen."""
        points = [each.screen for each in entrants if each.screen]
        scale = scale_for(self._metric, np.array([point.score for point in points]))
        levels = np.full(len(entrants), np.nan)
        levels[[each.screen is not None for each in entrants]] = self._levels(scale, points, np.zeros(len(points)))[0]
        return levels

    def _levels(self, scale: Scale, points: Sequence[Observation], rungs: Scores) -> tuple[Scores, Scores]:
        """The level and the error of each point."""
        errors = scale.forward(errors_of(self._metric, np.array([point.score for point in points], float)))
        roots = np.sqrt(np.array([point.nats for point in points], float))
        known = np.flatnonzero(np.isfinite(roots))
        if not len(known):
            return errors, errors
        for at in np.flatnonzero(np.isnan(roots)):
            distances = np.abs(errors[known] - errors[at]) / self._metric.seed_spread + np.abs(rungs[known] - rungs[at])
            roots[at] = softmax(-distances) @ roots[known]
        return errors + roots, errors

    def _sparing_late_starters(self, levels: Scores, rungs: Scores, is_late: Mask) -> Scores:
        """Before its end, a late starter counts as no worse than the middle of the others."""
        counted = levels.copy()
        for rung in range(len(self._rungs) - 1):
            late, others = (rungs == rung) & is_late, (rungs == rung) & ~is_late
            if others.any():
                counted[late] = np.minimum(levels[late], np.median(levels[others]))
        return counted

    def draws(self, scale: Scale, curves: Sequence[Curve]) -> dict[str, Scores]:
        """Of each candidate's true error, on the scale."""
        points = [point for curve in curves for point in curve.points]
        rungs = np.array([rung for curve in curves for rung in range(len(curve.points))], float)
        levels, errors = self._levels(scale, points, rungs)
        owners = np.array([self._index[curve.candidate] for curve in curves for _ in curve.points], int)
        counted = self._sparing_late_starters(levels, rungs, self._priors.starts_late[owners])
        by_curve = np.split(counted, np.cumsum([len(curve.points) for curve in curves], dtype=int))
        paths = [Path(self._index[curve.candidate], own) for curve, own in zip(curves, by_curve)]
        last = last_levels(paths, self._priors, self._rungs)
        return dict(zip(self._index, (_as_errors(last, levels, errors) if self._priors.jumps else last).T))


def _as_errors(levels: Scores, seen: Scores, errors: Scores) -> Scores:
    """Every evaluation so far says which error goes with which level."""
    if not len(seen):
        return _SLOPE_BEYOND * levels
    order = np.argsort(seen, kind="stable")
    seen, errors = seen[order], errors[order]
    fitted = isotonic_regression(errors).x
    scatter = _SCATTER * (errors - fitted).std() * np.random.default_rng(2).standard_normal(levels.shape)
    slope = max(_SLOPE_BEYOND, (fitted[-1] - fitted[0]) / (np.ptp(seen) or 1.0))
    beyond = slope * (levels - levels.clip(seen[0], seen[-1]))
    # Where all scores are alike, the likelihood must still order the candidates.
    return np.interp(levels, seen, fitted + _SLOPE_WITHIN * (seen - seen[0])) + beyond + scatter
