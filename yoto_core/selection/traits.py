"""How alike two candidates are by their traits, and what that says of noisy figures across the field."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import multivariate_normal

from yoto_core.interfaces.tokenizer import Traits
from yoto_core.statistics import Scores

# The correlation of two candidates that differ in one trait, or by the whole range of a numeric one.
_ONE_TRAIT_APART = 0.6
_RANGE_APART = 0.2
# The share of a candidate's variance that no trait explains.
_OWN_SHARE = 0.1
_NOISE_SHARES = (0.01, 0.03, 0.1, 0.3, 0.6, 0.9)


def correlations(traits: Sequence[Traits]) -> Scores:
    """A product kernel, less its constant term: candidates with nothing in common are independent."""
    kernel, constant = np.ones((len(traits), len(traits))), 1.0
    for key in sorted({key for each in traits for key in each}):
        values = [each.get(key) for each in traits]
        present = np.array([value is not None for value in values])
        if all(isinstance(value, int | float | None) for value in values):
            numbers = np.array(values, float)
            distances = np.abs(numbers[:, None] - numbers) / (np.ptp(numbers[present]) or 1.0)
            alike, floor = np.nan_to_num(0.1 ** (distances**1.5)), _RANGE_APART
        else:
            labels = np.array([str(value) for value in values])
            alike, floor = (labels[:, None] == labels) * np.outer(present, present), _ONE_TRAIT_APART
        kernel *= floor + (1 - floor) * alike
        constant *= floor
    kernel -= constant
    spreads = np.sqrt(np.diag(kernel).clip(1e-12))
    shared = (1 - _OWN_SHARE) * kernel / np.outer(spreads, spreads)
    np.fill_diagonal(shared, 1.0)
    return shared


def smoothed(values: Scores, correlation: Scores) -> Scores:
    """Standard scores with their noise taken out by a Gaussian process, and filled in where `values` is NaN."""
    known = np.flatnonzero(np.isfinite(values))
    if len(known) < 2 or not values[known].std():
        return np.zeros(len(values))
    standard = (values[known] - values[known].mean()) / values[known].std()

    def covariance(noise: float) -> Scores:
        return (1 - noise) * correlation[np.ix_(known, known)] + noise * np.eye(len(known))

    noise = max(_NOISE_SHARES, key=lambda each: multivariate_normal.logpdf(standard, cov=covariance(each)))
    return (1 - noise) * correlation[:, known] @ np.linalg.solve(covariance(noise), standard)
