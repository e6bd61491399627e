"""What a few seeds say of each candidate's true score alone.

A seed's score is normal about the true one, on a scale where its spread hardly depends on the level. Each candidate
has a spread of its own, drawn from a distribution that all share, so two or three seeds each are enough (the
hierarchical variance of Smyth 2004). The choice of problems adds an error that all seeds share. Chances come from
joint draws, so they allow for the number of candidates compared.
"""

from collections.abc import Mapping

import numpy as np
from scipy.special import ndtri, softmax

from yoto_core.interfaces.metric import Metric
from yoto_core.result import Outlook
from yoto_core.selection.scales import Scale
from yoto_core.statistics import Scores

DRAWS = 4_000
# How alike the candidates' spreads are, in degrees of freedom.
_POOLING = 4
# The usual spread between seeds is known to about this factor, as a logarithm.
_PRIOR_DOUBT = 0.8
# With no second seed at all, the prior is all there is, so it errs on the wide side.
_UNREPLICATED = 2.5
_MORE_MODELS = (4, 8, 16, 32)


class Posterior:
    """Args:
    scores: for each candidate, [seeds, units], where the units are independent parts of the validation set.
    others: for each candidate that has no seed, draws from its forecast, on the scale.
    """

    def __init__(
        self, metric: Metric, scale: Scale, scores: Mapping[str, Scores], others: Mapping[str, Scores]
    ) -> None:
        self._metric, self._index = metric, {name: at for at, name in enumerate([*scores, *others])}
        errors = [metric.sign * (metric.perfect - own) for own in scores.values()]
        by_seed = [own.mean(axis=1) for own in errors]
        self._scale = scale
        self._seeds = np.array([len(own) for own in by_seed])
        self._errors = np.array([own.mean() for own in by_seed])
        random = np.random.default_rng(0)

        squares = np.array([scale.forward(own).var() * len(own) for own in by_seed])
        self._spreads = self._draw_spreads(squares, random)
        units = np.array([own.mean(axis=0) - own.mean() for own in errors]) * scale.slope(self._errors)[:, None]
        self._problem_covariance = units @ units.T / max(1, units.shape[1] * (units.shape[1] - 1))
        by_problems = random.multivariate_normal(0 * self._errors, self._problem_covariance, DRAWS, "ignore")
        # A few units, such as long documents or stretches of a series, show their own spread poorly: Student's t.
        freedom = max(1, units.shape[1] - 1)
        by_problems *= np.sqrt(freedom / np.random.default_rng(2).chisquare(freedom, (DRAWS, 1)))
        by_seeds = random.standard_normal(self._spreads.shape) * self._spreads / np.sqrt(self._seeds)
        # What endless seeds would give on these problems, and on endless problems.
        self._on_these_problems = scale.forward(self._errors) + by_seeds
        # [draws, candidates], on the scale.
        # The problems' error is mostly shared, so a forecast takes the first candidate's.
        self.by_problems = by_problems[:, 0]
        forecasts = [np.resize(own, DRAWS) + self.by_problems for own in others.values()]
        self.values = np.column_stack([self._on_these_problems + by_problems, *forecasts])
        self._draws = scale.back(self.values)

    def _draw_spreads(self, squares: Scores, random: np.random.Generator) -> Scores:
        freedom = self._seeds - 1
        telling = (freedom > 0) & self._scale.shows_spread(self._errors)
        distance = np.linspace(-4, 4, 161)
        usual = self._scale.usual_spread * (1 if freedom.any() else _UNREPLICATED) * np.exp(_PRIOR_DOUBT * distance)
        pooled = _POOLING * usual[:, None] ** 2
        likelihood = (_POOLING * np.log(pooled) - (_POOLING + freedom) * np.log(pooled + squares)) / 2
        drawn = random.choice(pooled, DRAWS, p=softmax(likelihood[:, telling].sum(axis=1) - distance**2 / 2))
        return np.sqrt((drawn + squares) / random.chisquare(_POOLING + freedom, (DRAWS, len(squares))))

    def error(self, name: str) -> float:
        """How far its mean score is from a perfect one."""
        return float(self._errors[self._index[name]])

    def chance_best(self) -> dict[str, float]:
        counts = np.bincount(self.values.argmin(axis=1), minlength=len(self._index))
        return dict(zip(self._index, (counts / DRAWS).tolist()))

    def chance_ahead(self, name: str, of: str, by: float = 0.0) -> float:
        draws = self._draws if by else self.values
        return float((draws[:, self._index[of]] - draws[:, self._index[name]] > by).mean())

    def chance_within(self, name: str, margin: float) -> float:
        """That no other is more than `margin` ahead of it."""
        return float((self._draws[:, self._index[name]] - self._draws.min(axis=1) <= margin).mean())

    def chance_close(self, name: str, to: str, margin: float) -> float:
        """That it is ahead, or no more than `margin` behind."""
        return float((self._draws[:, self._index[name]] - self._draws[:, self._index[to]] <= margin).mean())

    def estimate(self, name: str) -> tuple[float, float, float]:
        """Its score, and a 95% interval within the metric's bounds. With no seed, that is the forecast's median."""
        at = self._index[name]
        middle = self.error(name) if at < len(self._errors) else np.median(self._draws[:, at])
        errors = np.array([middle, *np.quantile(self._draws[:, at], [0.025, 0.975])])
        scores = self._metric.perfect - self._metric.sign * errors
        return float(scores[0]), float(scores.min()), float(scores.max())

    def lead(self, name: str, over: str) -> tuple[float, float, float]:
        """The gap, and its 95% interval."""
        gaps = self._draws[:, self._index[over]] - self._draws[:, self._index[name]]
        low, high = np.quantile(gaps, [0.025, 0.975]).tolist()
        return self.error(over) - self.error(name), low, high

    def outlook(self, contenders: list[str], margin: float, confidence: float) -> Outlook:
        """The fewest further models that would more likely than not settle it among these, or else the most tried."""
        own = [self._index[name] for name in contenders]
        spreads, seeds, each_draw = self._spreads[:, own], self._seeds[own], np.arange(DRAWS)
        noise = np.random.default_rng(1).standard_normal(spreads.shape) * spreads
        covariance = self._problem_covariance[np.ix_(own, own)]
        for models in _MORE_MODELS:
            more = models / len(own)
            new = self._on_these_problems[:, own] + noise / np.sqrt(more)
            means = (seeds * self._scale.forward(self._errors[own]) + more * new) / (seeds + more)
            first, second = np.argsort(means, axis=1)[:, :2].T
            variances = spreads**2 / (seeds + more) + np.diag(covariance)
            variance = variances[each_draw, first] + variances[each_draw, second] - 2 * covariance[first, second]
            doubt = float(ndtri(confidence)) * np.sqrt(variance.clip(0))
            best, rival = means[each_draw, first], means[each_draw, second]
            back = self._scale.back
            close = back(rival) - back(best) <= margin
            settled = np.where(close, back(best) - back(rival - doubt) <= margin, rival - best > doubt)
            if settled.mean() >= 0.5:
                break
        return Outlook(models, float(settled.mean()))
