"""How the gaps between text tokenizers move with the size of the model, and where they will be at a larger one.

A loss is its size's level, plus the candidate's own offset, plus the candidate's slope times the logarithm of the
parameters, plus a seed's noise. Offsets and slopes are Gaussian processes over the logarithm of the vocabulary, so
neighbours lend each other strength. No direction is assumed: a slope is 0 until the sizes show one.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import softmax

from yoto_core.statistics import Scores

DRAWS = 2_000
# What the spreads may be, as shares of the loss: of offsets, of slopes for each factor of e, and of a seed.
_OFFSETS, _SLOPES, _NOISES = (0.01, 0.03, 0.1, 0.3), (0.002, 0.005, 0.012, 0.03), (0.002, 0.004, 0.008)
# The share of an offset's variance that is the candidate's alone.
_OWN_SHARES = (0.001, 0.02)
# Vocabularies that differ by this factor are about half alike.
_LENGTH_SCALE = np.log(10)
_KIND_SHARE = 0.25
# Past the largest size a trend may go on, or fade by this much for each factor of e. Gaps between power laws do.
_FASTEST_FADING = 0.7
# And a new one may begin, as strong as this share of those seen.
_NEW_TREND = 0.5


class Vocabulary(NamedTuple):
    """`kind` is all that sets a candidate apart but for its size, such as its algorithm."""

    size: int
    kind: Hashable


class Point(NamedTuple):
    """One trained model. Its parameters are those outside the embeddings."""

    candidate: str
    parameters: float
    loss: float


def _correlation(field: Sequence[Vocabulary], own_share: float) -> Scores:
    sizes = np.log([each.size for each in field])
    near = np.exp(-(((sizes[:, None] - sizes) / _LENGTH_SCALE) ** 2) / 2)
    same_kind = np.array([[one.kind == other.kind for other in field] for one in field])
    return near * (1 - _KIND_SHARE + _KIND_SHARE * same_kind) + own_share * np.eye(len(field))


class _Fit:
    """The posterior of all offsets and slopes, and of the largest size's level, under one choice of spreads."""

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


class Scaling:
    """Joint draws of every candidate's loss at any size. Only gaps are forecast: the level stays the largest's."""

    def __init__(self, field: Mapping[str, Vocabulary], points: Sequence[Point]) -> None:
        self.names, count = list(field), len(field)
        sizes = sorted({point.parameters for point in points}, reverse=True) or [1.0]
        self._largest = sizes[0]
        levels = [np.mean([each.loss for each in points if each.parameters == size] or [1.0]) for size in sizes]
        self._level, self._unit = levels[0], abs(levels[0])

        design, losses = np.zeros((len(points), 2 * count + len(sizes))), np.zeros(len(points))
        for row, (name, parameters, loss) in enumerate(points):
            candidate, size = self.names.index(name), sizes.index(parameters)
            design[row, [candidate, count + candidate, 2 * count + size]] = 1, np.log(parameters / self._largest), 1
            losses[row] = (loss - levels[size]) / abs(levels[size])

        correlations = {share: _correlation(list(field.values()), share) for share in _OWN_SHARES}
        choices, fits = list(product(_OFFSETS, _SLOPES, _NOISES, _OWN_SHARES)), []
        for offset, slope, noise, share in choices:
            prior = np.eye(design.shape[1])
            prior[:count, :count] = offset**2 * correlations[share]
            prior[count : 2 * count, count : 2 * count] = slope**2 * correlations[share]
            fits.append(_Fit(design, losses, prior, noise))

        random = np.random.default_rng(0)
        chosen = np.sort(random.choice(len(fits), DRAWS, p=softmax([fit.log_evidence for fit in fits])))
        drawn = np.concatenate([fits[at].draw(times, random) for at, times in Counter(chosen).items()])
        self._offsets, self._slopes = drawn[:, :count] + drawn[:, 2 * count, None], drawn[:, count : 2 * count]
        slope_spreads = np.array([choices[at][1] for at in chosen])[:, None]
        unseen = _normal(np.zeros(count), correlations[max(_OWN_SHARES)], DRAWS, random)
        self._new_slopes = _NEW_TREND * slope_spreads * unseen
        self._fading = random.uniform(1e-6, _FASTEST_FADING, (DRAWS, 1))

    def at(self, parameters: float) -> Scores:
        """[draws, candidates]. A row is the same possible world at every size."""
        distance = np.log(parameters / self._largest)
        moved = self._slopes * distance
        if distance > 0:
            faded = -np.expm1(-self._fading * distance) / self._fading
            moved = self._slopes * faded + self._new_slopes * distance
        return self._level + self._unit * (self._offsets + moved - moved.mean(axis=1, keepdims=True))
