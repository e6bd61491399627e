"""A search on models whose whole curves are known already: for the plugin kit, tests and benchmarks."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from yoto_core.config.schema import MOST_FINALS
from yoto_core.interfaces.searcher import Curve, Observation, Request, Search, Searcher
from yoto_core.selection.search import Field, next_round
from yoto_core.selection.verdict import Judgement
from yoto_core.statistics import Scores


class KnownModel(NamedTuple):
    """A point for each rung, and at its end the scores of independent parts of the validation set."""

    points: Sequence[Observation]
    units: Scores


class Replay(NamedTuple):
    """`judgement` is None if no model reached its end. `spent` is in average models."""

    judgement: Judgement | None
    rounds: list[list[Request]]
    spent: float


def replay(
    searcher: Searcher,
    field: Field,
    model_of: Callable[[str, int], KnownModel],
    budget: float,
    round_size: int = 2,
    models: int = MOST_FINALS,
) -> Replay:
    """`model_of` takes a candidate and the number of its seed."""
    reached: dict[tuple[str, int], int] = {}
    rounds: list[list[Request]] = []
    spent, last = 0.0, len(field.rungs)
    while True:
        curves = [Curve(*key, model_of(*key).points[:count], count == last) for key, count in reached.items()]
        finals: dict[str, list[Scores]] = {}
        for curve in curves:
            if curve.has_ended:
                finals.setdefault(curve.candidate, []).append(model_of(curve.candidate, curve.seed).units)
        order = sorted(finals, key=lambda name: -field.metric.sign * np.mean(finals[name]))
        judgement, losses = field.assess(curves, {name: np.array(finals[name]) for name in order})
        settled = judgement is not None and judgement.is_settled
        left = budget - spent, models - len(curves)
        search = Search(field.entrants, field.rungs, curves, *left, round_size, losses, settled)
        if not (requests := next_round(searcher, search)):
            return Replay(judgement, rounds, spent)
        rounds.append(requests)
        spent += sum(map(search.cost, requests))
        reached |= {(each.candidate, each.seed): each.rung + 1 for each in requests}
