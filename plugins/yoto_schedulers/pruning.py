"""No pruning, or successive halving (Jamieson and Talwalkar 2016): a rung keeps the best 1/eta, and their ties."""

import math
from collections.abc import Mapping

import numpy as np
from attrs import define, field

from yoto_core import Scheduler, Standings, State, measurably_ahead, setting


@define
class SuccessiveHalving(Scheduler):
    eta: float = setting(3.0, "a rung keeps one candidate in this many", at_least=1.1)
    survivors: int = setting(2, "candidates that the last rung keeps", at_least=1)
    last_cut: float = setting(0.9, "share of the run before the last rung", at_least=0, at_most=1)
    gap: float = setting(0.1, "share of the run between rungs", at_least=0, at_most=1)
    first_budget: int = setting(0, "rows per candidate up to the first rung, growing by a factor `eta`", at_least=0)
    wait: bool = setting(True, "cut only those measurably behind, and only once something is learned")
    confidence: float = setting(
        0.99, "how sure a cut must be that a candidate is behind", at_least=0.5, at_most=0.99999
    )

    _rungs_judged: int = field(default=0, init=False)
    _previous_means: dict[int, float] = field(factory=dict, init=False)

    def rung_sizes(self, entrants: int) -> list[int]:
        sizes = [entrants]
        while sizes[-1] > self.survivors:
            sizes.append(max(self.survivors, min(sizes[-1] - 1, math.ceil(sizes[-1] / self.eta))))
        return sizes[1:]

    def prune(self, standings: Standings) -> Mapping[int, str]:
        previous = self._previous_means
        self._previous_means = {index: float(scores.mean()) for index, scores in standings.scores.items()}
        sizes = self.rung_sizes(standings.entrants)
        if self.wait and not standings.learned:
            return {}
        # One rung an evaluation, but all that are left at the last, however few evaluations there are.
        while self._rungs_judged < len(sizes) and self._is_due(standings, len(sizes)):
            self._rungs_judged += 1
            if not standings.last_chance:
                break
        if not self._rungs_judged:
            return {}
        # Between rungs the last one stays open, for those that it spared as ties.
        keep = sizes[self._rungs_judged - 1]
        order = standings.best_first()
        return {
            index: f"behind the best {keep} at rung {self._rungs_judged}"
            for index in order[keep:]
            if not self.wait or self._is_beaten(index, order[keep - 1], standings, previous)
        }

    def _is_due(self, standings: Standings, rungs: int) -> bool:
        rung = self._rungs_judged
        time = self.last_cut - self.gap * (rungs - 1 - rung)
        # The mean, so that a candidate whom the selector starves holds nobody up.
        rows = np.mean(list(standings.rows.values()))
        on_time = standings.last_chance or standings.step + 1 > time * standings.total_steps
        return bool(on_time and rows >= self.first_budget * self.eta**rung)

    def _is_beaten(self, index: int, last_kept: int, standings: Standings, previous: dict[int, float]) -> bool:
        means = self._previous_means
        if math.isnan(means[index]):
            return True
        # Arithmetic is learned in a jump: spare whoever would catch up by the next evaluation at its present slope.
        gain, rival_gain = (
            means[candidate] - previous.get(candidate, means[candidate]) for candidate in (index, last_kept)
        )
        catching_up = gain - max(rival_gain, 0.0) > means[last_kept] - means[index]
        # A Bonferroni correction: among many equals the last is always some way behind.
        confidence = 1 - (1 - self.confidence) / len(means)
        return not catching_up and measurably_ahead(standings.scores[last_kept], standings.scores[index], confidence)

    def state(self) -> State:
        return {"rungs_judged": self._rungs_judged, "previous_means": [*map(list, self._previous_means.items())]}

    def restore(self, state: State) -> None:
        self._rungs_judged = state["rungs_judged"]
        self._previous_means = dict(state["previous_means"])


class KeepAll(Scheduler):
    def prune(self, standings: Standings) -> Mapping[int, str]:
        return {}
