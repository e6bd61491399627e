"""The contracts of a selector and a scheduler, tried on an imitation of a run."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from yoto_core.interfaces.scheduler import Scheduler, Standings
from yoto_core.interfaces.selector import Mask, Outcomes, Selector
from yoto_core.testing.tokenizers import Check

_ACCURACY = np.linspace(0.1, 0.9, 6)
_ROUNDS = 6
_STEPS_A_ROUND = 10
_ROWS = 32


class _ContractBroken(Exception):
    pass


def _standings(round_: int, active: Mask) -> Standings:
    random = np.random.default_rng(round_)
    indices = np.flatnonzero(active).tolist()
    scores = {index: (random.random(300) < _ACCURACY[index] * round_ / _ROUNDS).astype(float) for index in indices}
    step = round_ * _STEPS_A_ROUND
    return Standings(
        step, (_ROUNDS + 1) * _STEPS_A_ROUND, len(active), dict.fromkeys(indices, step * _ROWS), scores, round_ > 1
    )


def _selector_round(selector: Selector, round_: int, active: Mask) -> Any:
    random = np.random.default_rng(round_)
    shares = np.asarray(selector.shares(active.copy()))
    if shares.shape != active.shape or not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-6 or shares[~active].any():
        raise _ContractBroken(f"the shares {shares} must sum to 1, and be 0 where a candidate is pruned")
    drawn = np.asarray(selector.draw(_STEPS_A_ROUND * _ROWS, active.copy(), random))
    if drawn.shape != (_STEPS_A_ROUND * _ROWS,) or drawn.min() < 0 or not active[drawn].all():
        raise _ContractBroken("draw must give an active candidate for each row")
    standings = _standings(round_, active)
    for step, rows in enumerate(np.arange(len(drawn)).reshape(-1, _ROWS), standings.step - _STEPS_A_ROUND + 1):
        errors = (random.random(_ROWS) > _ACCURACY[drawn[rows]]).astype(float)
        selector.observe_rows(
            Outcomes(step, standings.total_steps, rows, drawn[rows], errors + 0.1, errors.copy, 9 * errors)
        )
    selector.observe_scores(standings)
    # The best is pruned too, in case a selector clings to its favourite.
    active[[0, -1]] = round_ < _ROUNDS // 2
    return shares.tolist(), drawn.tolist()


def _scheduler_round(scheduler: Scheduler, round_: int, active: Mask) -> Any:
    standings = _standings(round_, active)
    cuts = dict(scheduler.prune(standings))
    if not cuts.keys() < standings.scores.keys() or not all(isinstance(why, str) and why for why in cuts.values()):
        raise _ContractBroken(
            f"prune gave {cuts}: it must name active candidates only, never all, and each with a reason"
        )
    active[list(cuts)] = False
    return cuts


def _history(make: Callable[[], Any], restoring: bool = False) -> list[Any]:
    def started() -> Any:
        plugin = make()
        if isinstance(plugin, Selector):
            plugin.start([{"chunk": index // 2, "format": "ab"[index % 2]} for index in range(len(_ACCURACY))])
        return plugin

    plugin, active, history = started(), np.ones(len(_ACCURACY), bool), []
    play: Any = _selector_round if isinstance(plugin, Selector) else _scheduler_round
    for round_ in range(1, _ROUNDS + 1):
        history.append(play(plugin, round_, active))
        if restoring:
            state = json.loads(json.dumps(plugin.state()))
            plugin = started()
            plugin.restore(state)
    return history


def checks(make: Callable[[], Any]) -> Iterator[Check]:
    try:
        history, problem = _history(make), None
    except _ContractBroken as error:
        history, problem = [], str(error)
    yield "its choices are allowed", lambda: problem
    if problem:
        return
    yield (
        "it chooses the same twice",
        lambda: None if _history(make) == history else "use only the generator that it is given",
    )
    yield (
        "its state restores",
        lambda: None if _history(make, restoring=True) == history else "a restored one chooses otherwise",
    )
