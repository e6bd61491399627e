"""Who wins at the target, who cannot be told apart from it there, and which size would narrow that."""

from collections.abc import Mapping, Sequence

import numpy as np

from yoto_core.selection.scaling import Scaling
from yoto_core.selection.verdict import Decision
from yoto_core.statistics import Scores


class TargetVerdict(Decision):
    """Args:
    finalists: those that were trained at the largest size. The winner is one of them, so that it has a model.
    unmeasured: the spread of a loss that no size removes, such as that of the choice of validation text.
    """

    def __init__(
        self,
        scaling: Scaling,
        parameters: float,
        finalists: Sequence[str],
        margin: float,
        confidence: float,
        unmeasured: float = 0.0,
    ) -> None:
        self._scaling, self.margin = scaling, margin
        draws = scaling.at(parameters)
        self._draws = draws + unmeasured * np.random.default_rng(1).standard_normal(draws.shape)
        self._column = {name: at for at, name in enumerate(scaling.names)}
        means = dict(zip(scaling.names, draws.mean(axis=0)))
        regrets = self._draws - self._draws.min(axis=1, keepdims=True)
        # Squared, so that a candidate that is sure to be near the best goes before one that may be far from it.
        risks = dict(zip(scaling.names, (regrets**2).mean(axis=0)))
        self.winner = min(finalists, key=risks.__getitem__)
        self.order = sorted(means, key=lambda name: (name != self.winner, risks[name]))
        wins = np.bincount(self._draws.argmin(axis=1), minlength=len(means)) / len(draws)
        self.chance_best = dict(zip(scaling.names, wins.tolist()))

        close = [name for name in self.order[1:] if means[name] - means[self.winner] <= margin]
        chance_within = float((regrets[:, self._column[self.winner]] <= margin).mean())
        super().__init__(close, self.chance_best[self.winner], chance_within, confidence)

    def _contenders(self) -> list[str]:
        return self._contenders_in(self._draws)

    def _contenders_in(self, draws: Scores) -> list[str]:
        ahead = (draws < draws[:, [self._column[self.winner]]]).mean(axis=0)
        doubt = 1 - self._confidence
        return [name for name in self.order[1:] if name in self._close or ahead[self._column[name]] > doubt]

    def behind(self, name: str) -> tuple[float, float, float]:
        """Its gap to the winner, and the 95% interval."""
        gaps = self._draws[:, self._column[name]] - self._draws[:, self._column[self.winner]]
        low, high = np.quantile(gaps, [0.025, 0.975]).tolist()
        return float(gaps.mean()), low, high

    def narrowed_by(self, sizes: Mapping[str, float]) -> tuple[str, list[str]] | None:
        """The first of these larger sizes that should rule a contender out, or else the last, and who would be left.

        That is if it comes out as forecast: only the doubt about what lies beyond it remains.
        """
        found = None
        for name, parameters in sizes.items():
            there = self._scaling.at(parameters)
            found = name, self._contenders_in(self._draws - (there - there.mean(axis=0)))
            if len(found[1]) < len(self.tied_with):
                break
        return found
