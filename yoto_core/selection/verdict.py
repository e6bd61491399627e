"""Who wins, and how surely: among those that were trained alone to the end, and against the forecasts of the rest."""

from collections.abc import Mapping

import numpy as np

from yoto_core.config.schema import VerdictSettings
from yoto_core.interfaces.metric import Metric
from yoto_core.result import Outlook, Verdict
from yoto_core.selection.posterior import Posterior
from yoto_core.selection.scales import Scale, scale_for
from yoto_core.statistics import Scores

_RATE_MARGIN = 0.02
_RELATIVE_MARGIN = 0.01
# A draw claims less than a lead does, and to prove one takes many more models.
SURE_OF_A_DRAW = 0.9
# A finalist is named as tied only with this chance of being ahead of the winner, or within the margin of it.
_CONTENDER = 0.15


def margin_for(metric: Metric, settings: VerdictSettings, winners_error: float) -> float:
    """The gap that is too small to matter."""
    return settings.margin or (_RATE_MARGIN if metric.binary else _RELATIVE_MARGIN * abs(winners_error))


class Judgement:
    """Args:
    scores: for each finalist, best first, [seeds, units].
    forecasts: for each other candidate, draws of its error on `scale`.
    """

    def __init__(
        self,
        metric: Metric,
        settings: VerdictSettings,
        scores: Mapping[str, Scores],
        forecasts: Mapping[str, Scores] | None = None,
        scale: Scale | None = None,
    ) -> None:
        scale = scale or scale_for(metric, np.concatenate([own.mean(axis=1) for own in scores.values()]))
        self.posterior = posterior = Posterior(metric, scale, scores, forecasts or {})
        self.winner, *self.rivals = scores
        self._confidence = settings.confidence
        self.chance_best = posterior.chance_best()
        error = posterior.error(self.winner)
        self.margin = margin_for(metric, settings, error)
        self._close = [name for name in self.rivals if posterior.error(name) - error <= self.margin]
        self.is_lead = self.chance_best[self.winner] >= settings.confidence and not self._close
        # Whether nobody is likely to be more than the margin ahead.
        is_safe = posterior.chance_within(self.winner, self.margin) >= SURE_OF_A_DRAW
        self.is_draw = bool(self._close) and is_safe
        self.is_settled = self.is_lead or self.is_draw

    @property
    def verdict(self) -> Verdict:
        if self.is_lead:
            return "lead"
        return "tie" if self.tied_with else "shortlist"

    @property
    def tied_with(self) -> list[str]:
        """In a settled tie, the finalists within the margin. In an open one, those with a real chance too."""
        if self.is_settled:
            return self._close
        chances = {name: self.posterior.chance_close(name, self.winner, self.margin) for name in self.rivals}
        return [name for name in self.rivals if name in self._close or chances[name] >= _CONTENDER]

    def outlook(self) -> Outlook | None:
        if self.verdict != "tie" or self.is_draw:
            return None
        return self.posterior.outlook([self.winner, *self.tied_with], self.margin, self._confidence)
