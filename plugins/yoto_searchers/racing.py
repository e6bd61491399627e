"""Racing: each round takes the models that promise the most for their cost one rung further.

The promise is the expected improvement (Jones et al. 1998) over the leader. As in successive halving, the early part
of the budget goes to the first rungs, so that many candidates are seen before any is finished.
"""

import numpy as np
from attrs import frozen

from yoto_core import Floats, Request, Search, Searcher

# The shares of the budget after which the second rung opens, and then all.
_GATES = (0.35, 0.6)
# A gate opens early once nothing before it is worth this share of the best request.
_LEAST_WORTH = 0.05
# A candidate with less chance than this of beating the leader gets nothing more.
_HOPELESS = 0.005
# The power of a candidate's cost, and of the share of its training that is left, by which its promise is divided.
_COST_POWER, _REMAINDER_POWER = 0.5, 0.3
# What a second seed shows, against a first.
_REPEAT = 0.3
# The leader's second seed is saved for if it has this chance of being best, and takes at most this share of the budget.
_IN_REACH, _MOST_SAVED = 0.3, 0.3
# No repeat starts while a model that is under way has this chance of being the best.
_REAL_CHANCE = 0.15
# Where the models that may be started are few, up to this many of them are kept for second seeds.
_KEPT_FOR_REPEATS = 3
# A wide round is full at this share of the budget, so that later rounds can use what it shows.
_MOST_A_ROUND, _NARROW = 0.15, 2


@frozen
class Racing(Searcher):
    def ask(self, search: Search) -> list[Request]:
        # A repeat is never stopped: to keep only the lucky ones would flatter its candidate.
        repeats = [_next_rung(search, each.candidate) for each in search.curves if each.seed and not each.has_ended]
        if search.is_settled or not search.losses:
            return repeats
        plan = _Round(search)
        for request in repeats:
            plan.add(request)
        while plan.has_room and (best := plan.most_promising()):
            plan.add(best)
        return plan.requests


def _next_rung(search: Search, name: str) -> Request:
    """Of its model that has not ended, or else of a new one."""
    seed = sum(curve.has_ended for curve in search.curves_of(name))
    return Request(name, seed, search.reached(name, seed))


def _is_only_a_hope(search: Search, name: str) -> bool:
    return search.entrants[name].starts_late and search.reached(name, 0) < len(search.rungs)


class _Round:
    """The requests so far, and what they leave."""

    def __init__(self, search: Search) -> None:
        self.requests: list[Request] = []
        self._search, self._budget, self._models = search, search.budget, search.models
        started = [curve for curve in search.curves if curve.points]
        spent = sum(search.entrants[each.candidate].cost * search.rungs[len(each.points) - 1] for each in started)
        self._whole_budget = search.budget + spent
        self._kept = min(_KEPT_FOR_REPEATS, (search.models + len(search.curves)) // 3)

        means = {name: own.mean() for name, own in search.losses.items()}
        # A late starter's forecast is a hope, so it leads only once it has ended.
        self._leader = min(means, key=lambda name: (_is_only_a_hope(search, name), means[name]))
        rivals = [name for name in means if name != self._leader]
        self._runner_up = min((means[name] for name in rivals), default=np.inf)
        self._to_beat: Floats = np.full_like(search.losses[self._leader], means[self._leader])
        hopeful = [name for name in rivals if (search.losses[name] < search.losses[self._leader]).mean() >= _HOPELESS]
        self._options = {name: _next_rung(search, name) for name in [self._leader, *hopeful]}
        best = np.min(list(search.losses.values()), axis=0)
        self._chance_best = {name: (search.losses[name] == best).mean() for name in self._options}
        self._has_unmet_rival = any(map(self._is_unmet_rival, self._options.values()))
        self._saved = self._owed_to_the_leader()

    @property
    def has_room(self) -> bool:
        count, cost = len(self.requests), sum(map(self._search.cost, self.requests))
        return count < self._search.round_size and (count < _NARROW or cost < _MOST_A_ROUND * self._whole_budget)

    def _is_unmet_rival(self, request: Request) -> bool:
        """One that has shown a real chance, and can still be finished."""
        name = request.candidate
        is_under_way = request.seed == 0 and request.rung > 0 and not _is_only_a_hope(self._search, name)
        is_likely = name != self._leader and self._chance_best[name] >= _REAL_CHANCE
        return is_under_way and is_likely and self._to_finish(request) <= self._budget

    def _to_finish(self, request: Request) -> float:
        return self._search.cost(self._search.to_the_end(request.candidate, request.seed))

    def _owed_to_the_leader(self) -> float:
        """A winner must have reached its end, and no verdict should rest on one seed."""
        request, cost = self._options[self._leader], self._search.entrants[self._leader].cost
        first = self._to_finish(request) if request.seed == 0 else 0.0
        lacks_second = request.seed == 0 or (request.seed == 1 and request.rung == 0)
        is_in_reach = self._chance_best[self._leader] >= _IN_REACH and not self._has_unmet_rival
        is_saved_for = lacks_second and is_in_reach and cost <= _MOST_SAVED * self._whole_budget
        second = cost if is_saved_for else 0.0
        return next((owed for owed in (first + second, first) if owed <= self._budget), 0.0)

    def add(self, request: Request) -> None:
        self.requests.append(request)
        self._options.pop(request.candidate, None)
        cost = self._to_finish(request) if request.seed else self._search.cost(request)
        self._budget -= cost
        if request.rung == 0:
            self._models -= 1
        if request.candidate == self._leader:
            self._saved = max(0.0, self._saved - cost)
        else:
            # The rest of the round must beat this one too, which spreads it over unlike candidates.
            self._to_beat = np.minimum(self._to_beat, self._search.losses[request.candidate])

    def _is_affordable(self, request: Request) -> bool:
        """To its end: a model that cannot be finished cannot win."""
        budget = self._budget if request.candidate == self._leader else self._budget - self._saved
        may_start = self._models > (0 if request.seed else self._kept)
        return self._to_finish(request) <= budget and (request.rung > 0 or may_start)

    def _worth(self, request: Request) -> float:
        losses, cost = self._search.losses[request.candidate], self._search.entrants[request.candidate].cost
        # The leader's news matters if it would fall behind the second, and another's if it would pass the leader.
        gaps = losses - self._runner_up if request.candidate == self._leader else self._to_beat - losses
        promise = float(np.maximum(gaps, 0).mean()) / cost**_COST_POWER
        if request.seed:
            return promise * _REPEAT / request.seed
        return promise * (cost / self._to_finish(request)) ** _REMAINDER_POWER

    def most_promising(self) -> Request | None:
        options = [each for each in self._options.values() if not (each.seed and self._has_unmet_rival)]
        worth = {each: self._worth(each) for each in options if self._is_affordable(each)}
        if not worth:
            return None
        highest_rung = sum(self._budget <= (1 - share) * self._whole_budget for share in _GATES)
        if highest_rung < len(_GATES):
            least = _LEAST_WORTH * max(worth.values())
            early = [each for each in worth if not each.seed and each.rung <= highest_rung and worth[each] >= least]
            worth = {each: worth[each] for each in early} or worth
        return max(worth, key=worth.__getitem__)
