"""How the gaps between text tokenizers move with the size of the model, and where they will be at a larger one.

A loss is its size's level, plus the candidate's own offset, plus a power of the parameters, plus a seed's noise. That
power is written as a slope at the largest size and a rate at which the slope fades, so a handicap that is dying out is
not carried on into a lead. Offsets and slopes are Gaussian processes over the logarithm of the vocabulary, so
neighbours lend each other strength. No direction is assumed: a slope is 0 until the sizes show one.
"""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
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
# The exponents that the power may have. It takes three sizes to tell them apart.
_FADINGS = (0.05, 0.3, 0.7, 1.5)
# Past the largest size new trends come and go, as a random walk with this share of the strength of those seen.
_NEW_TREND = 0.5
# And all gaps may shrink together, by up to this power of the parameters.
_FASTEST_SHRINKING = 0.6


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


def _reach(distance: Scores | float, fading: Scores | float) -> Scores:
    """How far a slope of 1 moves a loss, over `distance` in the logarithm of the parameters."""
    return -np.expm1(-fading * distance) / fading


class _Spreads(NamedTuple):
    offset: float
    slope: float
    noise: float
    own_share: float
    fading: float


class Scaling:
    """Joint draws of every candidate's loss at any size. Only gaps are forecast: the level stays the largest's."""

    def __init__(self, field: Mapping[str, Vocabulary], points: Sequence[Point]) -> None:
        self.names, count = list(field), len(field)
        sizes = sorted({point.parameters for point in points}, reverse=True) or [1.0]
        self._largest = sizes[0]
        levels = np.array([np.mean([each.loss for each in points if each.parameters == size] or [1]) for size in sizes])
        self._level = levels[0]

        of_candidate = np.eye(count)[[self.names.index(point.candidate) for point in points]]
        of_size = np.eye(len(sizes))[[sizes.index(point.parameters) for point in points]]
        distances = of_size @ np.log(np.array(sizes) / self._largest)
        losses = (np.array([point.loss for point in points]) - of_size @ levels) / np.abs(of_size @ levels)
        correlations = {share: _correlation(list(field.values()), share) for share in _OWN_SHARES}

        def fit(spreads: _Spreads) -> _Fit:
            design = np.hstack([of_candidate, of_candidate * _reach(distances, spreads.fading)[:, None], of_size])
            alike = correlations[spreads.own_share]
            prior = block_diag(spreads.offset**2 * alike, spreads.slope**2 * alike, np.eye(len(sizes)))
            return _Fit(design, losses, prior, spreads.noise)

        choices = list(map(_Spreads._make, product(_OFFSETS, _SLOPES, _NOISES, _OWN_SHARES, _FADINGS)))
        fits, random = list(map(fit, choices)), np.random.default_rng(0)
        chosen = np.sort(random.choice(len(fits), DRAWS, p=softmax([each.log_evidence for each in fits])))
        drawn = np.concatenate([fits[at].draw(times, random) for at, times in Counter(chosen).items()])
        self._offsets, self._slopes = drawn[:, :count] + drawn[:, 2 * count, None], drawn[:, count : 2 * count]
        self._fadings = np.array([[choices[at].fading] for at in chosen])
        unseen = _normal(np.zeros(count), correlations[max(_OWN_SHARES)], DRAWS, random)
        self._new_slopes = _NEW_TREND * np.array([[choices[at].slope] for at in chosen]) * unseen
        self._shrinking = random.uniform(0, _FASTEST_SHRINKING, (DRAWS, 1))

    def at(self, parameters: float) -> Scores:
        """[draws, candidates]. A row is the same possible world at every size."""
        distance = float(np.log(parameters / self._largest))
        beyond = max(distance, 0.0)
        gaps = (self._offsets + self._slopes * _reach(distance, self._fadings)) * np.exp(-self._shrinking * beyond)
        gaps += self._new_slopes * np.sqrt(beyond)
        level = self._offsets.mean(axis=1, keepdims=True)
        return self._level + abs(self._level) * (level + gaps - gaps.mean(axis=1, keepdims=True))
