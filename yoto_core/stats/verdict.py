"""Who wins, and how surely. Runs, sweeps, verifications and ladders are all judged here, from their posterior."""

from collections.abc import Collection, Mapping

import numpy as np

from yoto_core.config.schema import VerdictSettings
from yoto_core.interfaces.metric import Metric, Scores
from yoto_core.results.findings import GOOD_ENOUGH, UNTOUCHED, LeadNeeds, Outlook, VerdictKind
from yoto_core.stats.posterior import Posterior, SeedPosterior
from yoto_core.stats.priors import fitted_priors
from yoto_core.stats.scales import scale_for

_RATE_MARGIN = 0.02
_RELATIVE_MARGIN = 0.01
# A rival is a contender if it has this chance of being ahead of the winner, or within the margin of it.
CONTENDER = 0.15


def margin_for(metric: Metric, settings: VerdictSettings, winners_error: float) -> float:
    """The gap that is too small to matter."""
    return settings.margin or (_RATE_MARGIN if metric.binary else _RELATIVE_MARGIN * abs(winners_error))


class Verdict:
    """Claims rest on the `finalists`, which have a finished model: the winner is one, and so is any that it ties with.

    Attributes:
        order: the winner, then all others by their estimates.
        strongest_rival: the second in that order.
        is_settled: no more models are needed. It is a lead, a tie whose gap is too small to matter, or the untouched
            model is as good as any.
    """

    def __init__(self, posterior: Posterior, finalists: Collection[str], settings: VerdictSettings) -> None:
        self.posterior, self._confidence = posterior, settings.confidence
        self.winner, *self.finished_rivals = [name for name in posterior.centres if name in finalists]
        rivals = [name for name in posterior.centres if name not in (self.winner, UNTOUCHED)]
        self.order, self.strongest_rival = [self.winner, *rivals], next(iter(rivals), None)
        error = posterior.centres[self.winner]
        self.margin = margin_for(posterior.metric, settings, error)

        close = {name for name, centre in posterior.centres.items() if centre - error <= self.margin}
        self._close = [name for name in self.finished_rivals if name in close]
        self.lead_needs = LeadNeeds(
            chance=settings.confidence if posterior.chance_best[self.winner] < settings.confidence else None,
            gap=None if close == {self.winner} else self.margin,
            finished_rival=None if self.strongest_rival in finalists else self.strongest_rival,
            second_seed=bool(posterior.may_be_lucky(self.winner)),
        )
        self.is_lead = bool(rivals) and self.lead_needs == LeadNeeds()
        self.is_settled_tie = bool(self._close) and self.chance_good_enough(self.winner) >= GOOD_ENOUGH
        keeps_the_model = UNTOUCHED in close and self.chance_good_enough(UNTOUCHED) >= GOOD_ENOUGH
        self.is_settled = self.is_lead or self.is_settled_tie or keeps_the_model

    def chance_good_enough(self, name: str) -> float:
        return self.posterior.chance_good_enough(name, self.margin)

    def is_contender(self, name: str) -> bool:
        return name in self._close or self.posterior.chance_close(name, self.winner, self.margin) >= CONTENDER

    @property
    def tied_with(self) -> list[str]:
        return self._close if self.is_settled else list(filter(self.is_contender, self.finished_rivals))

    @property
    def kind(self) -> VerdictKind:
        if self.is_lead:
            return "lead"
        return "tie" if self.tied_with else "shortlist"

    def outlook(self) -> Outlook | None:
        if self.kind != "tie" or self.is_settled:
            return None
        found = self.posterior.outlook([self.winner, *self.tied_with], self.margin, self._confidence)
        return Outlook(*found) if found else None


def verdict_on_seeds(
    metric: Metric, settings: VerdictSettings, finals: Mapping[str, Scores], untouched: float | None = None
) -> Verdict:
    """Where nothing is unfinished. The arguments are those of `SeedPosterior`."""
    scale = scale_for(metric, np.concatenate([table.mean(axis=1) for table in finals.values()]))
    return Verdict(SeedPosterior(metric, scale, fitted_priors().seeds, finals, {}, untouched), finals, settings)
