"""The state of a run's search, from its curves alone, so that benchmarks can replay it on stored ones."""

from collections.abc import Mapping, Sequence

import numpy as np

from yoto_core.config.schema import VerdictSettings
from yoto_core.errors import RunFailed
from yoto_core.interfaces.metric import Metric
from yoto_core.interfaces.searcher import Curve, Entrant, Request, Search, Searcher
from yoto_core.selection.forecast import Forecaster
from yoto_core.selection.scales import scale_for
from yoto_core.selection.verdict import Judgement
from yoto_core.statistics import Scores

_RUNGS = 5
# Costs are estimates, and a model's last rung must not be lost to their rounding.
_BUDGET_SLACK = 1e-6


def rungs_for(evaluations: int) -> list[float]:
    """A model can stop only where it is evaluated: at each fifth of its training, or as near as there is one."""
    return sorted({max(1, round(evaluations * rung / _RUNGS)) / evaluations for rung in range(1, _RUNGS + 1)})


class Field:
    """The entrants of one search, and what their models say of them."""

    def __init__(
        self, metric: Metric, settings: VerdictSettings, entrants: Mapping[str, Entrant], rungs: Sequence[float]
    ) -> None:
        self.entrants, self.rungs = entrants, rungs
        self.metric, self._settings = metric, settings
        self._forecaster = Forecaster(metric, entrants, rungs)

    def assess(
        self, curves: Sequence[Curve], finals: Mapping[str, Scores]
    ) -> tuple[Judgement | None, dict[str, Scores]]:
        """The judgement, if there is a finalist, and draws of each entrant's loss.

        `finals` has the scores of the models that reached their end, best first, as [seeds, units].
        """
        points = [each.screen for each in self.entrants.values() if each.screen]
        points += [point for curve in curves for point in curve.points]
        seen = [np.array([point.score for point in points]), *(own.mean(axis=1) for own in finals.values())]
        scale = scale_for(self.metric, np.concatenate(seen))
        forecasts = self._forecaster.draws(scale, curves)
        failed = {curve.candidate for curve in curves if curve.has_ended} - finals.keys()
        others = {name: own for name, own in forecasts.items() if name not in finals and name not in failed}
        if not finals:
            return None, others
        judgement = Judgement(self.metric, self._settings, finals, others, scale)
        count = len(next(iter(forecasts.values())))
        posterior = judgement.posterior
        # No model removes the error that all share, and nothing is gained beyond a perfect score.
        losses = np.maximum((posterior.values - posterior.by_problems[:, None])[:count], scale.forward(np.zeros(1)))
        return judgement, dict(zip([*finals, *others], losses.T))


def next_round(searcher: Searcher, search: Search) -> list[Request]:
    """The searcher's requests that the budget allows, after the first models of those that are required."""
    required = [name for name, each in search.entrants.items() if each.required]
    if owed := [name for name in required if search.reached(name, 0) < len(search.rungs)]:
        return [search.to_the_end(name, 0) for name in owed]
    allowed: list[Request] = []
    budget, models = search.budget + _BUDGET_SLACK, search.models
    for request in map(Request._make, searcher.ask(search)):
        if problem := _problem(request, allowed, search):
            raise RunFailed(f"the searcher asked for {request}, but {problem}")
        starts = int(search.reached(request.candidate, request.seed) == 0)
        if search.cost(request) <= budget and starts <= models:
            allowed.append(request)
            budget, models = budget - search.cost(request), models - starts
    return allowed


def _problem(request: Request, before: Sequence[Request], search: Search) -> str | None:
    candidate, seed, rung = request
    if candidate not in search.entrants:
        return "that candidate is no entrant"
    if not isinstance(seed, int) or not 0 <= seed < 1000:
        return "a seed is a number from 0 to 999"
    if rung not in range(search.reached(candidate, seed), len(search.rungs)):
        return "that model has passed that rung, or there is no such rung"
    if any(each[:2] == (candidate, seed) for each in before):
        return "that model is in the round already"
    return None
