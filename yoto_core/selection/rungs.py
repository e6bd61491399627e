"""Where each candidate's learning curve will end, from the curves so far.

A model's level at one rung is a linear function of its levels before, plus a Gaussian process over the traits, plus
its seed's noise: the recursive multi-fidelity model of Kennedy and O'Hagan (2000). Each rung is fitted to the models
that reached it, so stopping the poor ones early does not bias it. The screen is one more regressor, and so counts
only as far as the models bear it out.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from attrs import frozen
from scipy.special import softmax

from yoto_core.interfaces.selector import Indices, Mask
from yoto_core.statistics import Scores

DRAWS = 1_000
# The sizes of the candidates' effects that are tried, in units of the prior's doubt about their logarithm.
_SIZES = np.linspace(-3, 3, 13)
_FIRST_SIZE, _FIRST_DOUBT = 0.25, 1.2
# What candidates gain on each other in the second fifth of training, in units of the metric's spread between seeds.
_LATER_SIZE, _LATER_DOUBT = 3.0, 0.5
# That shrinks by this factor with each further fifth, but not for a late starter.
_DECAY = 0.6
# Models of one seed share their luck, so those that were seen can agree more than the field does.
_LEAST_FACTOR = 0.8
# Leaders are on the steep part of their curves, so they move more: by this logarithm for each standard deviation.
_STEEPNESS = 0.4
# A seed's variance over a later rung, as a share of the candidates'.
_SEED_NOISE = 0.3
# The prior mean and standard deviation of each coefficient. The screen's are in units of the effects' size.
_CONSTANT = (0.0, 10.0)
_SCREEN_FIRST, _SCREEN_LATER = (0.4, 0.4), (0.0, 0.3)
_LEVEL_WIDENING, _LEVEL_NARROWING = (1.5, 0.5), (0.8, 0.2)
_LEVEL, _PACE = (1.0, 0.1), (0.2, 0.15)


class Path(NamedTuple):
    """One model: the number of its candidate, and its level at each rung so far. Lower is better."""

    owner: int
    levels: Scores


@frozen
class Priors:
    """What is known of the candidates before any model.

    Attributes:
        correlation: of their effects.
        effects: draws with that correlation, as [rungs, draws, candidates].
        screen: their standard scores in the screen.
        starts_late: those whose early levels say little.
        seed_spread: the metric's.
        jumps: whether a skill is learned in a jump, as for answers, so that early gaps widen. On a corpus they narrow.
    """

    correlation: Scores
    effects: Scores
    screen: Scores
    starts_late: Mask
    seed_spread: float
    jumps: bool


class _Rung:
    """A Bayesian regression on the models that reached it. The inputs are 1, the screen, the level and the pace.

    The candidates' effects are `size` times `stretch`, times a factor that the models must show.
    """

    def __init__(self, number: int, paths: Sequence[Path], priors: Priors, size: float, stretch: Scores) -> None:
        reached = [path for path in paths if len(path.levels) > number]
        self._number, self._priors, self._size, self._stretch = number, priors, size, stretch
        self._owners: Indices = np.array([path.owner for path in reached], int)
        self._targets = np.array([path.levels[number] for path in reached])
        self._inputs = np.zeros((len(reached), 4))
        for row, (owner, levels) in enumerate(reached):
            level = levels[number - 1] if number > 0 else 0.0
            pace = level - levels[number - 2] if number > 1 else 0.0
            self._inputs[row] = 1.0, priors.screen[owner], level, pace
        self._covariance = priors.correlation[self._owners] * np.outer(stretch[self._owners], stretch)

    def _coefficient_prior(self, size: float) -> tuple[Scores, Scores]:
        # With no model here, the constant would only add a doubt that all candidates share.
        constant = _CONSTANT if len(self._owners) else (0, 0)
        screen = size * np.array(_SCREEN_LATER if self._number else _SCREEN_FIRST)
        first_gain = _LEVEL_WIDENING if self._priors.jumps else _LEVEL_NARROWING
        level = _LEVEL if self._number > 1 else first_gain
        mean, deviation = np.array([constant, screen, level, _PACE]).T
        return mean, deviation

    def _seed_deviations(self, size: float) -> Scores:
        deviation = size * _SEED_NOISE**0.5 if self._number else self._priors.seed_spread
        return deviation * self._stretch[self._owners]

    def _target_covariance(self, size: float) -> Scores:
        scaled = self._inputs * self._coefficient_prior(size)[1]
        return (
            size**2 * self._covariance[:, self._owners] + np.diag(self._seed_deviations(size) ** 2) + scaled @ scaled.T
        )

    def log_evidence(self, factors: Scores) -> Scores:
        evidence = []
        for size in factors * self._size:
            covariance = self._target_covariance(size)
            misses = self._targets - self._inputs @ self._coefficient_prior(size)[0]
            evidence.append(-(np.linalg.slogdet(covariance)[1] + misses @ np.linalg.solve(covariance, misses)) / 2)
        return np.array(evidence)

    def draw(self, factors: Scores, level: Scores, pace: Scores, random: np.random.Generator) -> Scores:
        """Each candidate's mean level here. By Matheron's rule, a draw from the prior is moved by its own misses."""
        coefficients, effects = np.zeros((DRAWS, 4)), self._priors.effects[self._number] * self._stretch
        coefficient_noise = random.standard_normal((DRAWS, 4))
        seed_noise = random.standard_normal((DRAWS, len(self._owners)))
        for factor in np.unique(factors):
            own, size = np.flatnonzero(factors == factor), factor * self._size
            mean, deviation = self._coefficient_prior(size)
            coefficients[own] = mean + deviation * coefficient_noise[own]
            effects[own] *= size
            drawn = (
                coefficients[own] @ self._inputs.T
                + effects[np.ix_(own, self._owners)]
                + self._seed_deviations(size) * seed_noise[own]
            )
            weights = np.linalg.solve(self._target_covariance(size), (self._targets - drawn).T).T
            coefficients[own] += weights @ self._inputs * deviation**2
            effects[own] += size**2 * weights @ self._covariance
        constant, of_screen, of_level, of_pace = coefficients.T[:, :, None]
        return constant + of_screen * self._priors.screen + of_level * level + of_pace * pace + effects


def _stretch(level: Scores, priors: Priors, decay: float) -> Scores:
    means = level.mean(axis=0)
    standard = (means - means.mean()) / level.std(axis=1).mean().clip(1e-9)
    steepness = np.exp(-_STEEPNESS * standard.clip(-1.5, 1.5)) if priors.jumps else 1.0
    return np.where(priors.starts_late, 1.0, steepness * decay)


def last_levels(paths: Sequence[Path], priors: Priors, shares: Sequence[float]) -> Scores:
    """Draws of each candidate's mean level at the end, as [draws, candidates]. `shares` place the rungs."""
    random, pace = np.random.default_rng(1), np.zeros((DRAWS, len(priors.screen)))
    rung, factors = _Rung(0, paths, priors, _FIRST_SIZE, np.ones(len(priors.screen))), np.exp(_FIRST_DOUBT * _SIZES)
    chances = softmax(rung.log_evidence(factors) - _SIZES**2 / 2)
    level = rung.draw(random.choice(factors, DRAWS, p=chances), pace, pace, random)

    # The later rungs have few models each, so each passes on what it showed of the factor.
    factors, evidence = np.exp(_LATER_DOUBT * _SIZES).clip(_LEAST_FACTOR), -(_SIZES**2) / 2
    for number, (start, end) in enumerate(pairwise(5 * np.array(shares)), 1):
        size = _LATER_SIZE * priors.seed_spread * np.sqrt(end - start)
        rung = _Rung(number, paths, priors, size, _stretch(level, priors, _DECAY ** (start - 1)))
        evidence = evidence + rung.log_evidence(factors)
        before, level = level, rung.draw(random.choice(factors, DRAWS, p=softmax(evidence)), level, pace, random)
        pace = level - before
    return level
