"""Who wins, and how surely: among those that were trained alone to the end, and against the forecasts of the rest."""

from abc import ABC, abstractmethod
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
_SURE_OF_A_DRAW = 0.9
# A finalist is named as tied only with this chance of being ahead of the winner, or within the margin of it.
_CONTENDER = 0.15


def margin_for(metric: Metric, settings: VerdictSettings, winners_error: float) -> float:
    """The gap that is too small to matter."""
    return settings.margin or (_RATE_MARGIN if metric.binary else _RELATIVE_MARGIN * abs(winners_error))


class Decision(ABC):
    """When a winner has a lead, and when a tie is settled.

    Args:
        close: the rivals that are within the margin of the winner.
        chance_within: that nobody is more than the margin ahead of the winner.
    """

    def __init__(self, close: list[str], chance_best: float, chance_within: float, confidence: float) -> None:
        self._close, self._confidence = close, confidence
        self.is_lead = chance_best >= confidence and not close
        self.is_draw = bool(close) and chance_within >= _SURE_OF_A_DRAW
        self.is_settled = self.is_lead or self.is_draw

    @property
    def verdict(self) -> Verdict:
        if self.is_lead:
            return "lead"
        return "tie" if self.tied_with else "shortlist"

    @property
    def tied_with(self) -> list[str]:
        return self._close if self.is_settled else self._contenders()

    @abstractmethod
    def _contenders(self) -> list[str]:
        """In an open tie: the close rivals, and those with a real chance too."""


class Judgement(Decision):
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
        self.chance_best = posterior.chance_best()
        error = posterior.error(self.winner)
        self.margin = margin_for(metric, settings, error)
        close = [name for name in self.rivals if posterior.error(name) - error <= self.margin]
        chance_within = posterior.chance_within(self.winner, self.margin)
        super().__init__(close, self.chance_best[self.winner], chance_within, settings.confidence)

    def _contenders(self) -> list[str]:
        chances = {name: self.posterior.chance_close(name, self.winner, self.margin) for name in self.rivals}
        return [name for name in self.rivals if name in self._close or chances[name] >= _CONTENDER]

    def outlook(self) -> Outlook | None:
        if self.verdict != "tie" or self.is_draw:
            return None
        return self.posterior.outlook([self.winner, *self.tied_with], self.margin, self._confidence)
