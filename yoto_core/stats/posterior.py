"""Joint draws of every candidate's true score, and how they follow from a few seeds.

A seed's score is normal about the true one, on a scale where its spread hardly depends on the score. Each candidate
has a spread of its own, log-normal about the task's, so two or three seeds each are enough. The choice of problems adds
an error that all seeds share. A candidate with no finished model has one seed too, drawn from its forecast, and so is
never surer than one that has finished.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax, logsumexp, ndtr, ndtri, softmax

from yoto_core.interfaces.metric import Metric, Scores
from yoto_core.interfaces.selector import Mask
from yoto_core.results.findings import UNTOUCHED
from yoto_core.stats.priors import SeedPrior, Spread
from yoto_core.stats.scales import Scale, errors_of

DRAWS, _SEARCH_DRAWS, _TASK_DRAWS = 4_000, 1_000, 100
# Grid of log spreads between seeds, in prior standard deviations.
_SPREAD_GRID = np.linspace(-4, 4, 33)
_MORE_MODELS = (4, 8, 16, 32)


class Interval(NamedTuple):
    """An estimate, and its 95% interval."""

    value: float
    low: float
    high: float


class Forecasts(NamedTuple):
    """For each candidate, draws of an error on the scale: of a model at the last rung, and at a target beyond it."""

    ends: Mapping[str, Scores]
    at_target: Mapping[str, Scores] | None = None


@lru_cache(maxsize=4)
def _standard_pairs(candidates: int) -> Scores:
    """[2, candidates, draws] of standard normals: for a candidate's spread, and for its seed.

    All candidates get the same values, shuffled among the draws that share a task's spread. So two that are equally
    known have equal intervals, whatever the luck of the draws.
    """
    random, places = np.random.default_rng(3), np.arange(DRAWS).reshape(-1, _TASK_DRAWS)
    pairs = random.standard_normal((2, DRAWS))
    return pairs[:, [random.permuted(places, axis=0).ravel() for _ in range(candidates)]]


class ProblemError:
    """Draws of the error that comes from the choice of validation problems, on the scale, for each of `names`.

    It is measured on the `finals`. Any other candidate has their mean error, and strays from it as far as they do.
    """

    def __init__(self, metric: Metric, scale: Scale, finals: Mapping[str, Scores], names: Iterable[str]) -> None:
        self.draws, self.shared = dict.fromkeys(names, np.zeros(DRAWS)), np.zeros(DRAWS)
        if not finals:
            return
        by_unit = np.array([errors_of(metric, table).mean(axis=0) for table in finals.values()])
        means, count = by_unit.mean(axis=1, keepdims=True), by_unit.shape[1]
        centred, freedom = (by_unit - means) * scale.slope(means), max(1, count - 1)
        self.covariance = centred @ centred.T / (count * freedom)
        random = np.random.default_rng(2)
        # A few units, such as long documents or stretches of a series, show their own spread poorly: Student's t.
        tails = np.sqrt(freedom / random.chisquare(freedom, DRAWS))
        measured = random.multivariate_normal(np.zeros(len(finals)), self.covariance, DRAWS, "ignore").T * tails
        self.shared = measured.mean(axis=0)
        stray = np.sqrt(((measured - self.shared) ** 2).sum(axis=0).mean() / max(1, len(finals) - 1))
        self.draws = {name: self.shared + stray * random.standard_normal(DRAWS) for name in self.draws}
        self.draws.update(zip(finals, measured))


class Posterior:
    """Args:
    centres: each candidate's estimated error, best first.
    draws: of each one's true error on the scale, on the validation problems at hand.
    problems: how far other problems would move those.
    """

    def __init__(
        self,
        metric: Metric,
        scale: Scale,
        centres: Mapping[str, float],
        draws: Mapping[str, Scores],
        problems: ProblemError,
    ) -> None:
        self.metric, self.scale, self.centres, self._problems = metric, scale, dict(centres), problems
        values = np.array([draws[name] + problems.draws[name] for name in centres])
        self.values = dict(zip(centres, values))
        self._least_error = scale.back(values.min(axis=0))
        wins = np.bincount(values.argmin(axis=0), minlength=len(centres))
        self.chance_best = dict(zip(centres, (wins / DRAWS).tolist()))

    def among(self, names: Collection[str]) -> "Posterior":
        """The same draws, as if these were the whole field."""
        centres = {name: centre for name, centre in self.centres.items() if name in names}
        draws = {name: self.values[name] - self._problems.draws[name] for name in centres}
        return Posterior(self.metric, self.scale, centres, draws, self._problems)

    def errors(self, name: str) -> Scores:
        return self.scale.back(self.values[name])

    def chance_ahead(self, name: str, of: str) -> float:
        return float((self.values[name] < self.values[of]).mean())

    def chance_close(self, name: str, to: str, margin: float) -> float:
        """That it is ahead, or no more than `margin` behind."""
        return float((self.errors(name) - self.errors(to) <= margin).mean())

    def chance_good_enough(self, name: str, margin: float) -> float:
        """That no other is more than `margin` ahead of it."""
        return float((self.errors(name) - self._least_error <= margin).mean())

    def score(self, name: str) -> Interval:
        errors = np.array([self.centres[name], *np.quantile(self.errors(name), [0.025, 0.975])])
        scores = self.metric.perfect - self.metric.sign * errors
        return Interval(float(scores[0]), float(scores.min()), float(scores.max()))

    def lead(self, name: str, over: str) -> Interval:
        """The draws are paired, so the error that both share drops out."""
        low, high = np.quantile(self.errors(over) - self.errors(name), [0.025, 0.975]).tolist()
        return Interval(self.centres[over] - self.centres[name], low, high)

    def may_be_lucky(self, name: str) -> bool:
        """Whether its score is too little to claim a lead on, however far ahead it is."""
        return False

    def losses(self) -> dict[str, Scores]:
        """For a searcher: no model removes the error that all share, and none is better than perfect."""
        perfect, shared = self.scale.limits[0], self._problems.shared[:_SEARCH_DRAWS]
        return {name: np.maximum(values[:_SEARCH_DRAWS] - shared, perfect) for name, values in self.values.items()}

    def prospects(self) -> dict[str, Scores]:
        """For a searcher: draws of each one's estimate, once its next model has finished."""
        return self.losses()

    def outlook(self, contenders: Sequence[str], margin: float, confidence: float) -> tuple[int, float] | None:
        """How many further models would settle it among these, and with what chance. None if that is not known."""
        return None


def target_posterior(
    metric: Metric, scale: Scale, forecasts: Mapping[str, Scores], finals: Mapping[str, Scores]
) -> Posterior:
    """At a size where every candidate's error is a forecast."""
    draws = {name: np.resize(values, DRAWS) for name, values in forecasts.items()}
    best = np.min(list(draws.values()), axis=0)
    # Squared, so that a candidate that is sure to be near the best goes before one that may be far from it.
    order = sorted(draws, key=lambda name: ((draws[name] - best) ** 2).mean())
    centres = {name: float(scale.back(np.median(draws[name], keepdims=True))[0]) for name in order}
    return Posterior(metric, scale, centres, draws, ProblemError(metric, scale, finals, draws))


class SeedSpreads:
    """The standard deviation between each candidate's seeds, from its sum of `squares` about its own mean."""

    def __init__(self, prior: Spread, squares: Scores, freedom: Scores) -> None:
        # [the task's, a candidate's]
        logarithms = prior.task_deviation * _SPREAD_GRID[:, None] + prior.candidate_deviation * _SPREAD_GRID
        self._spreads, self._log_prior = prior.median * np.exp(logarithms), log_softmax(-(_SPREAD_GRID**2) / 2)
        squares, freedom = squares[:, None, None], freedom[:, None, None]
        self._log_joint = self._log_prior - freedom * np.log(self._spreads) - squares / (2 * self._spreads**2)

    def log_evidence(self, counted: Mask) -> Scores:
        """For each spread that the task may have, of those candidates."""
        return self._log_prior + logsumexp(self._log_joint[counted], axis=-1).sum(axis=0)

    def draw(self, counted: Mask, normals: Scores) -> tuple[Scores, Scores]:
        """Each candidate's as [candidates, draws] from as many `normals`, and the task's median in each draw."""
        quantiles = np.resize((np.arange(_TASK_DRAWS) + 0.5) / _TASK_DRAWS, DRAWS)
        tasks = np.searchsorted(softmax(self.log_evidence(counted)).cumsum(), quantiles)
        below = softmax(self._log_joint, axis=-1).cumsum(axis=-1)[:, tasks, :-1]
        points = (below < ndtr(normals)[..., None]).sum(axis=-1)
        return self._spreads[tasks, points], self._spreads[tasks, len(_SPREAD_GRID) // 2]


def _true_values(scale: Scale, seen: Scores, spreads: Scores, deviations: Scores) -> Scores:
    return seen + deviations * np.minimum(spreads, scale.widest_spread(seen, deviations))


class SeedPosterior(Posterior):
    """Args:
    finals: for each finished candidate, best first, its scores as [seeds, units]. The units are independent parts of
        the validation set.
    forecasts: for each unfinished candidate, draws of the error at which one model would end, on the scale.
    untouched: the score of a pretrained model as it came. It is a rival with no seeds, named UNTOUCHED.
    """

    def __init__(
        self,
        metric: Metric,
        scale: Scale,
        seed_prior: SeedPrior,
        finals: Mapping[str, Scores],
        forecasts: Mapping[str, Scores],
        untouched: float | None = None,
    ) -> None:
        prior = seed_prior.spread_for(metric)
        tables = [errors_of(metric, table) for table in finals.values()]
        means = np.array([table.mean() for table in tables])
        self._finalists, self._means, self._forecasts = list(finals), scale.forward(means), dict(forecasts)
        self._seeds = np.array([len(table) for table in tables])

        squares = np.array([scale.forward(table.mean(axis=1)).var() * len(table) for table in tables])
        for_spreads, for_seeds = _standard_pairs(len(finals) + len(forecasts))
        seen = SeedSpreads(prior, squares, self._seeds - 1.0)
        spreads, usual_spread = seen.draw(scale.shows_spread(means), for_spreads[: len(finals)])
        self._spreads = spreads.T
        # What endless seeds would give on these problems.
        deviations = for_seeds[: len(finals)].T / np.sqrt(self._seeds)
        self._on_these_problems = _true_values(scale, self._means, self._spreads, deviations)

        draws = dict(zip(finals, self._on_these_problems.T))
        centres = dict(zip(finals, means.tolist()))
        if forecasts:
            # No model ends beyond the metric's bounds.
            ends = np.array(list(forecasts.values())).clip(*scale.limits)
            spreads = usual_spread * np.exp(prior.candidate_deviation * for_spreads[len(finals) :])
            one_seed = np.tile(ends, DRAWS // ends.shape[1])
            draws.update(zip(forecasts, _true_values(scale, one_seed, spreads, for_seeds[len(finals) :])))
            centres.update(zip(forecasts, scale.back(np.median(ends, axis=1)).tolist()))
        if untouched is not None:
            error = errors_of(metric, np.array([untouched]))
            draws[UNTOUCHED], centres[UNTOUCHED] = np.resize(scale.forward(error), DRAWS), float(error[0])

        # The finalists keep their order, in which perfect scores go by their cost.
        places = centres | dict(zip(finals, np.maximum.accumulate(means).tolist()))
        order = sorted(centres, key=places.__getitem__)
        problems = ProblemError(metric, scale, finals, draws)
        super().__init__(metric, scale, {name: centres[name] for name in order}, draws, problems)

    def may_be_lucky(self, name: str) -> bool:
        # A rate is learned in a jump, which one seed can make and the next can miss.
        return self.metric.binary and self._seeds[self._finalists.index(name)] == 1

    def prospects(self) -> dict[str, Scores]:
        # One more seed removes 1 / (seeds + 1) of a mean's variance.
        moved = self._means + (self._on_these_problems - self._means) / np.sqrt(self._seeds + 1)
        estimates = dict(zip(self._finalists, moved.T)) | self._forecasts
        return {name: values[:_SEARCH_DRAWS].clip(*self.scale.limits) for name, values in estimates.items()}

    def outlook(self, contenders: Sequence[str], margin: float, confidence: float) -> tuple[int, float] | None:
        """The fewest that would more likely than not do it, or else the most that are tried."""
        columns = [self._finalists.index(name) for name in contenders]
        spreads, seeds, rows = self._spreads[:, columns], self._seeds[columns], np.arange(DRAWS)
        noise = np.random.default_rng(1).standard_normal(spreads.shape) * spreads
        covariance, back = self._problems.covariance[np.ix_(columns, columns)], self.scale.back
        for models in _MORE_MODELS:
            more = models / len(columns)
            new = self._on_these_problems[:, columns] + noise / np.sqrt(more)
            means = (seeds * self._means[columns] + more * new) / (seeds + more)
            first, second = np.argsort(means, axis=1)[:, :2].T
            variances = spreads**2 / (seeds + more) + np.diag(covariance)
            variance = variances[rows, first] + variances[rows, second] - 2 * covariance[first, second]
            half_width = float(ndtri(confidence)) * np.sqrt(variance.clip(0))
            best, rival = means[rows, first], means[rows, second]
            close = back(rival) - back(best) <= margin
            settled = np.where(close, back(best) - back(rival - half_width) <= margin, rival - best > half_width)
            if settled.mean() >= 0.5:
                break
        return models, float(settled.mean())
