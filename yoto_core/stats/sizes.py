"""How the gaps between candidates move with the size of the model, and where they will be at a larger one.

On the scale, an error is its size's mean, plus the candidate's offset, plus a power of the parameters, plus a seed's
noise. That power is written as a slope at the largest size and a rate at which the slope fades, so a handicap that is
dying out is not carried on into a lead. Offsets and slopes are Gaussian processes over the logarithm of the
vocabulary, so neighbours lend each other strength. No direction is assumed: a slope is 0 until the sizes show one.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.special import softmax

from yoto_core.interfaces.metric import BITS_PER_BYTE, Metric, Scores
from yoto_core.interfaces.searcher import Curve
from yoto_core.stats.posterior import Forecasts
from yoto_core.stats.scales import Scale, errors_of

DRAWS = 2_000
# Grids of standard deviations in log bits per byte: of offsets, of slopes for each factor of e, and of a seed.
# Another metric's are in proportion to its `seed_spread`.
_OFFSETS, _SLOPES, _NOISES = (0.01, 0.03, 0.1, 0.3), (0.002, 0.005, 0.012, 0.03), (0.002, 0.004, 0.008)
# The share of an offset's variance that is the candidate's alone.
_PRIVATE_SHARES = (0.001, 0.02)
# Vocabularies that differ by this factor are about half alike.
_LENGTH_SCALE = np.log(10)
_KIND_SHARE = 0.25
# The exponents that the power may have. It takes three sizes to tell them apart.
_FADINGS = (0.05, 0.3, 0.7, 1.5)
# Past the largest size new trends come and go, as a random walk with this share of the strength of those seen.
_NEW_TREND = 0.5
# Each kind also walks by itself, however steady it has been. This much lets a 95% interval hold the one reversal that
# is known: Unigram is 2.9% ahead of BPE in our small models, and 2.8% behind in Apertus's at 1B.
_KINDS_DRIFT = 0.006
# And as likely as not, all gaps shrink together, by up to this power of the parameters.
_FASTEST_SHRINKING = 0.6


class VocabularyKind(NamedTuple):
    """`kind` is all that sets a candidate apart but for its size, such as its algorithm."""

    size: int
    kind: Hashable


class SizedModel(NamedTuple):
    """One trained model. Its parameters are those outside the embeddings."""

    candidate: str
    parameters: float
    score: float


def _correlation(field: Sequence[VocabularyKind], private_share: float) -> Scores:
    sizes = np.log([vocabulary.size for vocabulary in field])
    near = np.exp(-(((sizes[:, None] - sizes) / _LENGTH_SCALE) ** 2) / 2)
    same_kind = np.array([[one.kind == other.kind for other in field] for one in field])
    return near * (1 - _KIND_SHARE + _KIND_SHARE * same_kind) + private_share * np.eye(len(field))


class _Fit:
    """The posterior of all offsets and slopes, and of each size's mean, under one choice of spreads."""

    def __init__(self, design: Scores, losses: Scores, prior: Scores, noise: float) -> None:
        self._prior, self._design = prior, design
        self._root = cho_factor(design @ prior @ design.T + noise**2 * np.eye(len(losses)))
        self._weights = cho_solve(self._root, losses)
        self.log_evidence = -float(losses @ self._weights / 2 + np.log(np.diag(self._root[0])).sum())

    def draw(self, count: int, random: np.random.Generator) -> Scores:
        cross = self._prior @ self._design.T
        covariance = self._prior - cross @ cho_solve(self._root, cross.T)
        return _normal(cross @ self._weights, covariance, count, random)


def _normal(mean: Scores, covariance: Scores, count: int, random: np.random.Generator) -> Scores:
    # Unlike eigenvectors, this root moves little with the rounding, so another machine draws the same.
    root = np.linalg.cholesky(covariance + 1e-10 * np.eye(len(mean)))
    return mean + random.standard_normal((count, len(mean))) @ root.T


def _reach(distance: Scores | float, fading: Scores | float) -> Scores:
    """How far a slope of 1 moves a loss, over `distance` in the logarithm of the parameters."""
    return -np.expm1(-fading * distance) / fading


class _Spreads(NamedTuple):
    offset: float
    slope: float
    noise: float
    private_share: float
    fading: float


class Scaling:
    """Joint draws of every candidate's error at any size. Only gaps are forecast: the mean stays the largest size's."""

    def __init__(
        self, metric: Metric, scale: Scale, field: Mapping[str, VocabularyKind], models: Sequence[SizedModel]
    ) -> None:
        self._names, count = list(field), len(field)
        self._unit = metric.seed_spread / BITS_PER_BYTE.seed_spread
        sizes = sorted({model.parameters for model in models}, reverse=True) or [1.0]
        of_candidate = np.eye(count)[[self._names.index(model.candidate) for model in models]]
        of_size = np.eye(len(sizes))[[sizes.index(model.parameters) for model in models]]
        errors = scale.forward(errors_of(metric, np.array([model.score for model in models])))
        size_means = errors @ of_size / of_size.sum(axis=0).clip(1)
        self._largest, self._mean = sizes[0], size_means[0]
        distances = of_size @ np.log(np.array(sizes) / self._largest)
        losses = (errors - of_size @ size_means) / self._unit
        correlations = {share: _correlation(list(field.values()), share) for share in _PRIVATE_SHARES}

        def fit(spreads: _Spreads) -> _Fit:
            design = np.hstack([of_candidate, of_candidate * _reach(distances, spreads.fading)[:, None], of_size])
            alike = correlations[spreads.private_share]
            prior = block_diag(spreads.offset**2 * alike, spreads.slope**2 * alike, np.eye(len(sizes)))
            return _Fit(design, losses, prior, spreads.noise)

        choices = list(map(_Spreads._make, product(_OFFSETS, _SLOPES, _NOISES, _PRIVATE_SHARES, _FADINGS)))
        fits, random = list(map(fit, choices)), np.random.default_rng(0)
        chosen = np.sort(random.choice(len(fits), DRAWS, p=softmax([fit.log_evidence for fit in fits])))
        drawn = np.concatenate([fits[index].draw(times, random) for index, times in Counter(chosen).items()])
        self._offsets, self._slopes = drawn[:, :count] + drawn[:, 2 * count, None], drawn[:, count : 2 * count]
        self._fadings = np.array([[choices[index].fading] for index in chosen])
        unseen = _normal(np.zeros(count), correlations[max(_PRIVATE_SHARES)], DRAWS, random)
        self._new_slopes = _NEW_TREND * np.array([[choices[index].slope] for index in chosen]) * unseen
        self._shrinking = random.uniform(-_FASTEST_SHRINKING, _FASTEST_SHRINKING, (DRAWS, 1)).clip(0)
        # A searcher takes only the first draws, so they must not be in the order of their fits.
        self._shuffle = random.permutation(DRAWS)
        kinds = [vocabulary.kind for vocabulary in field.values()]
        self._new_slopes += _KINDS_DRIFT * random.standard_normal((DRAWS, count))[:, list(map(kinds.index, kinds))]

    def at(self, parameters: float) -> dict[str, Scores]:
        """On the scale. A draw is the same possible world at every size."""
        distance = float(np.log(parameters / self._largest))
        beyond = max(distance, 0.0)
        gaps = (self._offsets + self._slopes * _reach(distance, self._fadings)) * np.exp(-self._shrinking * beyond)
        gaps += self._new_slopes * np.sqrt(beyond)
        losses = self._offsets.mean(axis=1, keepdims=True) + gaps - gaps.mean(axis=1, keepdims=True)
        return dict(zip(self._names, self._mean + self._unit * losses[self._shuffle].T))


class SizeForecaster:
    """For a search whose rungs are models with these numbers of `parameters`."""

    def __init__(
        self, metric: Metric, field: Mapping[str, VocabularyKind], parameters: Sequence[int], target: int
    ) -> None:
        self._metric, self._field, self._parameters, self._target = metric, field, parameters, target

    def scaling(self, scale: Scale, curves: Sequence[Curve]) -> Scaling:
        models = [
            SizedModel(curve.candidate, parameters, point.score)
            for curve in curves
            for parameters, point in zip(self._parameters, curve.points)
        ]
        return Scaling(self._metric, scale, self._field, models)

    def forecast(self, scale: Scale, curves: Sequence[Curve]) -> Forecasts:
        scaling = self.scaling(scale, curves)
        return Forecasts(scaling.at(self._parameters[-1]), scaling.at(self._target))
