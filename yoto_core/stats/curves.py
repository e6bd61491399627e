"""Where each candidate's learning curve will end, from the curves so far, its traits and the screen.

A model's step from one rung to the next is a linear function of where it stands, plus a Gaussian process over the
traits, plus noise of its own: the recursive multi-fidelity model of Kennedy and O'Hagan (2000). Each step is fitted to
the models that took it, so stopping the poor ones does not bias it. Every other model is then played forward.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from yoto_core.interfaces.metric import Metric, Scores
from yoto_core.interfaces.searcher import Curve, Entrant
from yoto_core.interfaces.selector import Indices
from yoto_core.stats.losses import Losses
from yoto_core.stats.posterior import Forecasts
from yoto_core.stats.priors import Priors, StepPrior, unsteadiness
from yoto_core.stats.scales import Scale, scale_for
from yoto_core.stats.traits import likeness_of

DRAWS = 1_000
# Grid of a task's log step size, in prior standard deviations.
TASK_GRID = np.linspace(-3, 3, 9)
# A model counts as at most this many standard deviations from the field.
_FURTHEST = 2.0


class Features(NamedTuple):
    """Of some models before a step. `inputs` give its mean, and `spread_inputs` the logarithm of its deviation."""

    inputs: list[Scores]
    spread_inputs: list[Scores]


class Step(NamedTuple):
    """From one share of training to another, for a field whose losses have this mean and deviation at its start."""

    metric: Metric
    start: float
    end: float
    mean_loss: float = 0.0
    mean_slope: float = 0.0
    deviation: float = 1.0

    def features(self, loss: Scores, slope: Scores, screen: Scores, lacks_nats: Scores) -> Features:
        # Curves flatten: this is about the share of all their movement that falls in the step.
        movement = (1 - self.start) ** 3 - (1 - self.end) ** 3 if self.start else 1.0
        behind, lag, one = loss - self.mean_loss, slope - self.mean_slope, np.ones(1)
        inputs = [one * self.deviation, behind, np.minimum(behind, 0), lag, screen]
        place, none = (behind / self.deviation).clip(-_FURTHEST, _FURTHEST), np.zeros(1)
        sizes = [1.0, np.log(movement), unsteadiness(self.metric)]
        by_place = [place, none, none] if self.metric.binary else [none, place, np.log1p(np.maximum(behind, 0))]
        spread_inputs = [*(size * one for size in sizes), *by_place, (lag / self.deviation).clip(-1, 1), lacks_nats]
        return Features([movement * column for column in inputs], spread_inputs)


def trait_correlation(likeness: Scores, interplay: float) -> Scores:
    """A power series in the likeness with positive terms, and so a valid kernel."""
    return np.expm1(interplay * likeness) / np.expm1(interplay)


class PriorDraws(NamedTuple):
    """Standard draws of a regression's coefficients, as [draws, inputs], and of each candidate's effect."""

    coefficients: Scores
    trait_effects: Scores


def _prior_draws(prior: StepPrior, correlation: Scores, random: np.random.Generator) -> PriorDraws:
    root = np.linalg.cholesky(correlation + 1e-8 * np.eye(len(correlation)))
    trait_effects = random.standard_normal((DRAWS, len(root))) @ root.T
    return PriorDraws(random.standard_normal((DRAWS, len(prior.deviations))), trait_effects)


def _weighted_sum(weights: Sequence[float] | Scores, columns: Sequence[Scores]) -> Scores:
    terms = (weight * column for weight, column in zip(weights, columns, strict=True) if np.any(weight))
    # Most columns have a value for each draw and candidate. Adding the small ones first saves passes over those.
    return sum(sorted(terms, key=np.size), np.zeros(1))


class StepRegression:
    """A Bayesian regression on the models that took one step. `owners` has the candidate of each."""

    def __init__(
        self, prior: StepPrior, is_rate: bool, correlation: Scores, owners: Indices, features: Features, steps: Scores
    ) -> None:
        self._prior, self._owners = prior, owners
        self._means = np.array(prior.means) + is_rate * np.array(prior.means_for_rates)
        self._inputs = np.column_stack([np.broadcast_to(column, len(steps)) for column in features.inputs])
        self._residuals = steps - self._inputs @ self._means
        self._spreads = np.exp(_weighted_sum(prior.spread_weights, features.spread_inputs))
        self._trait_covariance = prior.trait_share * correlation[owners] * self._spreads[:, None]
        self._task_factors = np.exp(prior.task_deviation * TASK_GRID)

        of_models = self._trait_covariance[:, owners] * self._spreads
        of_models += (1 - prior.trait_share) * np.diag(self._spreads**2)
        of_coefficients = (self._inputs * np.square(prior.deviations)) @ self._inputs.T
        self._covariances = self._task_factors[:, None, None] ** 2 * of_models + of_coefficients

    def log_evidence(self) -> Scores:
        """For each point of TASK_GRID."""
        solved = np.linalg.solve(self._covariances, self._residuals)
        return -(np.linalg.slogdet(self._covariances)[1] + solved @ self._residuals) / 2

    def draw(self, grid_points: Indices, from_prior: PriorDraws, features: Features, seed: int) -> Scores:
        """The step of a new model of each candidate, as [draws, candidates].

        By Matheron's rule, each draw from the prior is moved by its own residuals.
        """
        prior, random = self._prior, np.random.default_rng(seed)
        factors, own_deviation = self._task_factors[grid_points, None], np.sqrt(1 - prior.trait_share)
        coefficients = prior.deviations * from_prior.coefficients
        new_noise = own_deviation * random.standard_normal(from_prior.trait_effects.shape)
        seen_noise = own_deviation * random.standard_normal((len(self._owners), DRAWS)).T
        effects = np.sqrt(prior.trait_share) * from_prior.trait_effects

        drawn = coefficients @ self._inputs.T + factors * self._spreads * (effects[:, self._owners] + seen_noise)
        weights = np.zeros_like(drawn)
        for point, covariance in enumerate(self._covariances):
            rows = grid_points == point
            weights[rows] = np.linalg.solve(covariance, (self._residuals - drawn[rows]).T).T
        coefficients += self._means + weights @ self._inputs * np.square(prior.deviations)
        effects += factors * weights @ self._trait_covariance

        spreads = factors * np.exp(_weighted_sum(prior.spread_weights, features.spread_inputs))
        return _weighted_sum(coefficients.T[:, :, None], features.inputs) + spreads * (effects + new_noise)


def screen_losses(metric: Metric, entrants: Sequence[Entrant]) -> Scores:
    """Less their mean. 0 for a candidate that was in no screen."""
    points = [entrant.screen for entrant in entrants if entrant.screen]
    centred = np.zeros(len(entrants))
    if points:
        losses = Losses(metric, scale_for(metric, np.array([point.score for point in points])), points).losses
        centred[[entrant.screen is not None for entrant in entrants]] = losses - losses.mean()
    return centred


def lacking_nats(entrants: Sequence[Entrant]) -> Scores:
    """1 for a candidate whose loss rests on its score alone, while others have a likelihood too."""
    has_nats = np.array([entrant.has_likelihood for entrant in entrants], float)
    return has_nats.max(initial=0) - has_nats


def paths_of(curves: Sequence[Curve], losses: Scores, rungs: Sequence[float]) -> Scores:
    """[curves, rungs] from the `losses` of all their points in turn, with NaN past a curve's end."""
    paths, invalid = np.full((len(curves), len(rungs)), np.nan), np.zeros((len(curves), len(rungs)))
    is_reached = np.arange(len(rungs)) < np.array([len(curve.points) for curve in curves], int)[:, None]
    paths[is_reached] = losses
    for rates, curve in zip(invalid, curves):
        rates[: len(curve.invalid_rates)] = curve.invalid_rates
    # Outputs that do not parse yet say little, so they count against a model only by the share that it has trained.
    weights = is_reached * (1 - invalid) + 1e-9 * is_reached
    usual = np.nansum(weights * paths, axis=0) / weights.sum(axis=0).clip(1e-12)
    paths -= invalid * (1 - np.array(rungs)) * np.maximum(paths - usual, 0)
    # A model that overfits is scored at its best, so only its last loss, which is that score's, may rise.
    paths[:, :-1] = np.minimum.accumulate(paths[:, :-1], axis=1)
    return paths


def step_of_field(metric: Metric, start: float, end: float, losses: Scores, slopes: Scores) -> Step:
    """`losses` and `slopes` are those of all candidates at `start`, along the last axis."""
    if not start:
        return Step(metric, start, end)
    deviation = float(np.hypot(losses.std(axis=-1).mean(), metric.seed_spread))
    return Step(metric, start, end, float(losses.mean()), float(slopes.mean()), deviation)


class CurveForecaster:
    """Made once for a field. Its draws use fixed random numbers, so equal curves give equal forecasts."""

    def __init__(self, metric: Metric, entrants: Mapping[str, Entrant], rungs: Sequence[float], priors: Priors) -> None:
        self._metric, self._rungs, self._priors, self._names = metric, rungs, priors, list(entrants)
        field = list(entrants.values())
        self._screen, self._lacks_nats = screen_losses(metric, field), lacking_nats(field)
        likeness = likeness_of([entrant.traits for entrant in field], self._screen)
        self._step_priors, random = (priors.first_step, priors.later_steps), np.random.default_rng(0)
        self._correlations = [trait_correlation(likeness, prior.interplay) for prior in self._step_priors]
        # The later steps share theirs: a laggard that catches up at one step tends to go on doing so.
        self._prior_draws = [
            _prior_draws(prior, correlation, random)
            for prior, correlation in zip(self._step_priors, self._correlations)
        ]

    def forecast(self, scale: Scale, curves: Sequence[Curve]) -> Forecasts:
        """Of each candidate's longest model, or else of a new one."""
        curves = sorted((curve for curve in curves if curve.points), key=lambda curve: len(curve.points))
        seen = Losses(self._metric, scale, [point for curve in curves for point in curve.points])
        owners = np.array([self._names.index(curve.candidate) for curve in curves], int)
        lengths = np.array([len(curve.points) for curve in curves], int)
        paths = paths_of(curves, seen.losses, self._rungs)
        ends = seen.as_errors(self._last_losses(owners, paths), self._priors.error_slope)

        # A score strays from the one that its loss suggests, and a model keeps that the more, the later it stopped.
        strays = seen.errors - seen.as_errors(seen.losses, self._priors.error_slope)
        trained, last_strays = np.zeros(len(self._names)), np.zeros(len(self._names))
        trained[owners], last_strays[owners] = np.array(self._rungs)[lengths - 1], strays[lengths.cumsum() - 1]
        noise = np.random.default_rng(1).standard_normal(ends.shape) * (strays.std() if curves else 0.0)
        ends = ends + trained * last_strays + np.sqrt(1 - trained**2) * noise
        return Forecasts(dict(zip(self._names, ends.T)))

    def _last_losses(self, owners: Indices, paths: Scores) -> Scores:
        """[draws, candidates]. `paths` is [models, rungs], with the longest models last and NaN past their ends."""
        origin = paths[:, 0].mean() if len(paths) else 0.0
        # Every model starts from the mean loss at the first rung, with no slope.
        paths = np.column_stack([np.zeros(len(paths)), paths - origin])
        steps = np.diff(paths)
        slopes = np.column_stack([np.zeros((len(paths), 2)), steps[:, 1:]])
        loss = slope = np.zeros((DRAWS, len(self._names)))
        quantiles = (np.arange(DRAWS) + 0.5) / DRAWS
        for rung, (start, end) in enumerate(pairwise([0.0, *self._rungs])):
            step, took = step_of_field(self._metric, start, end, loss, slope), np.isfinite(steps[:, rung])
            takers = owners[took]
            before = step.features(
                paths[took, rung], slopes[took, rung], self._screen[takers], self._lacks_nats[takers]
            )
            stage = min(rung, 1)
            prior, correlation = self._step_priors[stage], self._correlations[stage]
            regression = StepRegression(prior, self._metric.binary, correlation, takers, before, steps[took, rung])
            # The later steps have few models each, so they share what they show of the task's step size.
            if rung < 2:
                evidence = -(TASK_GRID**2) / 2
            evidence = evidence + regression.log_evidence()
            grid_points = np.searchsorted(softmax(evidence).cumsum(), quantiles)
            features = step.features(loss, slope, self._screen, self._lacks_nats)
            drawn = regression.draw(grid_points, self._prior_draws[stage], features, seed=rung + 2)
            drawn[:, takers] = steps[took, rung]
            loss, slope = loss + drawn, drawn * (rung > 0)
        return origin + loss
