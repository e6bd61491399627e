"""How alike two candidates are by their traits, and which traits the screen shows to matter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular
from scipy.sparse.csgraph import connected_components

from yoto_core.interfaces.tokenizer import Traits
from yoto_core.selection.designs import without_summaries
from yoto_core.statistics import Scores

# What is left of two candidates' correlation if they differ in one trait, or by the range of a numeric one.
_OF_A_LABEL, _OF_A_NUMBER = 0.5, 0.1
# A screen of enough candidates picks among these values, and its pick is followed this far.
_FEWEST_TO_FIT, _TRIED, _TRUST = 30, (0.1, 0.3, 0.5, 0.7, 0.9, 1.0), 0.6
# The shares of a candidate's variance that come from its traits one by one, and from none of them.
_ADDITIVE_SHARE, _OWN_SHARE = 0.4, 0.05
# A numeric trait, such as a size, does more on its own than a label does.
_NUMBER_WEIGHT = 2.0
# The likeness of the two ends of a numeric trait's range.
_FAR_APART = 0.02
_NOISE_SHARES = (0.01, 0.03, 0.1, 0.3, 0.6, 0.9)


class _Trait(NamedTuple):
    # For each pair of candidates, from 0 to 1.
    likeness: Scores
    is_numeric: bool


def _trait(values: Sequence[object], comparable: Scores) -> _Trait:
    """Candidates that lack a trait are alike in it, as far as they are `comparable` at all."""
    present = np.array([value is not None for value in values])
    is_numeric = all(isinstance(value, int | float | None) for value in values)
    if is_numeric:
        numbers = np.array(values, float)
        distances = np.abs(numbers[:, None] - numbers) / (np.ptp(numbers[present]) or 1.0)
        likeness = np.nan_to_num(_FAR_APART ** (distances**1.5))
    else:
        labels = np.array([str(value) for value in values])
        likeness = (labels[:, None] == labels) * np.outer(present, present)
    return _Trait(likeness + np.outer(~present, ~present) * comparable, is_numeric)


def _families(traits: Sequence[Traits]) -> Scores:
    """1 for two candidates that are linked by values in common, directly or through others."""
    values = [set(each.items()) for each in traits]
    _, family = connected_components(np.array([[bool(own & other) for other in values] for own in values]))
    return (family[:, None] == family).astype(float)


def _columns(traits: Sequence[Traits]) -> list[list[object]]:
    """Each trait's values. Candidates with the very same traits still differ in something, which is one more."""
    designs = list(without_summaries({str(at): dict(each) for at, each in enumerate(traits)}).values())
    keys = sorted({key for design in designs for key in design})
    columns: list[list[object]] = [[design.get(key) for design in designs] for key in keys]
    twins_before = [designs[:at].count(design) for at, design in enumerate(designs)]
    if any(twins_before):
        columns.append([str(count) for count in twins_before])
    return columns


def _correlations(traits: Sequence[_Trait], kept: Scores, families: Scores) -> Scores:
    """A product kernel for the traits' interplay, and an additive one for each by itself."""
    product, additive = families.copy(), 1e-9 * families
    for (likeness, is_numeric), own in zip(traits, kept):
        product *= own + (1 - own) * likeness
        additive += (1 - own) * (_NUMBER_WEIGHT if is_numeric else 1.0) * likeness * families
    shared = (1 - _OWN_SHARE) * ((1 - _ADDITIVE_SHARE) * product + _ADDITIVE_SHARE * additive / additive[0, 0])
    np.fill_diagonal(shared, 1.0)
    return shared


def _log_evidence(values: Scores, correlation: Scores, noise: float) -> float:
    root = np.linalg.cholesky((1 - noise) * correlation + noise * np.eye(len(values)))
    whitened = solve_triangular(root, values, lower=True)
    return -float(whitened @ whitened / 2 + np.log(np.diag(root)).sum())


def fit_to_screen(traits: Sequence[Traits], screen: Scores) -> tuple[Scores, Scores]:
    """The candidates' correlations, and their standard scores in the screen with the noise taken out.

    `screen` is NaN for a candidate that was in none.
    """
    families = _families(traits)
    own = [_trait(values, families) for values in _columns(traits)]
    usual = np.array([_OF_A_NUMBER if each.is_numeric else _OF_A_LABEL for each in own])
    known = np.flatnonzero(np.isfinite(screen))
    if len(known) < 2 or not screen[known].std():
        return _correlations(own, usual, families), np.zeros(len(screen))
    standard = (screen[known] - screen[known].mean()) / screen[known].std()

    def evidence(kept: Scores, noise: float) -> float:
        return _log_evidence(standard, _correlations(own, kept, families)[np.ix_(known, known)], noise)

    noise, kept = max(_NOISE_SHARES, key=lambda each: evidence(usual, each)), usual.copy()
    if len(known) >= _FEWEST_TO_FIT:
        for at in range(len(kept)):
            tried = [np.concatenate([kept[:at], [value], kept[at + 1 :]]) for value in _TRIED]
            kept = max(tried, key=lambda each: evidence(each, noise))
    correlation = _correlations(own, usual + _TRUST * (kept - usual), families)
    covariance = (1 - noise) * correlation[np.ix_(known, known)] + noise * np.eye(len(known))
    return correlation, (1 - noise) * correlation[:, known] @ np.linalg.solve(covariance, standard)
