"""Racing: each free worker takes the model that promises the most for its time one rung further.

The promise is the knowledge gradient (Frazier et al. 2008). As in successive halving, the early part of the budget
goes to the first rungs, so that many candidates are seen before any is finished.
"""

import numpy as np
from attrs import frozen

from yoto_core import Floats, Request, Search, Searcher

# In a field this small, stopping saves too little to be worth a wrong forecast.
_SMALL_FIELD = 4
# The shares of the budget after which the second rung opens, and then all.
_GATES = (0.2, 0.45)
# Up to this share of the budget starts the candidates of which nothing is known.
_FOR_THE_UNSEEN = 0.7
# A gate opens early once nothing before it is worth this share of the best request.
_LEAST_WORTH = 0.05
# A wide round is full at this share of the budget, so that later rounds can use what it shows.
_MOST_A_ROUND, _NARROW = 0.15, 2


@frozen
class Racing(Searcher):
    def ask(self, search: Search) -> list[Request]:
        unfinished = [name for name in search.losses if not _is_finished(search, name)]
        if unfinished and len(search.losses) <= _SMALL_FIELD and _can_finish(search, unfinished):
            return [search.to_the_end(name, 0) for name in unfinished[: search.round_size]]
        if search.is_settled:
            return [search.to_the_end(name, 0) for name in search.awaited]
        plan = _Round(search)
        for request in search.running:
            plan.add(request)
        while plan.has_room and (best := plan.most_promising()):
            plan.add(best)
        if plan.requests:
            return plan.requests
        if len(unfinished) == len(search.losses):
            return search.first_to_finish()
        if search.awaited:
            # They cannot be finished, but each further rung makes their forecasts surer.
            return [_next_rung(search, name) for name in search.awaited]
        # No model is likely to change the leader, so its own seeds are all that a claim over its rivals still lacks.
        leader, *rivals = search.best_first()
        return [_next_rung(search, leader)] if rivals else []


def _is_finished(search: Search, name: str) -> bool:
    return search.reached(name, 0) == len(search.rungs)


def _can_finish(search: Search, names: list[str]) -> bool:
    requests = [search.to_the_end(name, 0) for name in names]
    return sum(map(search.starts, requests)) <= search.models and sum(map(search.cost, requests)) <= search.budget


def _next_rung(search: Search, name: str) -> Request:
    """Of its model that has not ended, or else of a new one."""
    seed = sum(curve.has_ended for curve in search.curves_of(name))
    # A repeat is never stopped: to keep only the lucky ones would flatter its candidate.
    return search.to_the_end(name, seed) if seed else Request(name, seed, search.reached(name, seed))


class _Round:
    """The requests so far, and what they leave."""

    def __init__(self, search: Search) -> None:
        self.requests: list[Request] = []
        self._search, self._budget, self._models = search, search.budget, search.models
        started = [curve for curve in search.curves if curve.points]
        spent = sum(search.entrants[curve.candidate].cost * search.rungs[len(curve.points) - 1] for curve in started)
        self._whole_budget = search.budget + spent
        self._options = {name: _next_rung(search, name) for name in search.losses}
        self._unseen = {Request(name, 0, 0) for name, entrant in search.entrants.items() if not entrant.screen}

        self._leader, *rivals = search.best_first()
        self._second_loss = search.losses[rivals[0]].mean() if rivals else np.inf
        self._to_beat: Floats = np.full_like(search.losses[self._leader], search.losses[self._leader].mean())
        # A claim rests on finished models, and on the leader's second seed. What those take is kept from all others.
        self._reserved: list[Request] = []
        first_models = [search.to_the_end(name, 0) for name in (self._leader, *search.awaited, *rivals[:1])]
        for request in dict.fromkeys([*first_models, search.to_the_end(self._leader, 1)]):
            if search.cost(request) and self._is_affordable(request):
                self._reserved.append(request)
        self._may_repeat = all(request.seed for request in self._reserved)

    @property
    def has_room(self) -> bool:
        count = len(self.requests)
        cost = sum(self._search.cost(request) for request in self.requests if not request.seed)
        return count < self._search.round_size and (count < _NARROW or cost < _MOST_A_ROUND * self._whole_budget)

    def _whole(self, request: Request) -> Request:
        return self._search.to_the_end(request.candidate, request.seed)

    def add(self, request: Request) -> None:
        self.requests.append(request)
        self._options.pop(request.candidate, None)
        if (whole := self._whole(request)) in self._reserved:
            self._reserved.remove(whole)
            request = whole
        self._budget -= self._search.cost(request)
        if self._search.starts(request):
            self._models -= 1
        if request.candidate != self._leader:
            # The rest of the round must beat this one too, which spreads it over unlike candidates.
            self._to_beat = np.minimum(self._to_beat, self._search.prospects[request.candidate])

    @property
    def _leaders_first(self) -> list[Request]:
        return [request for request in self._reserved if request.candidate == self._leader and not request.seed]

    def _fits(self, requests: list[Request]) -> bool:
        starts = sum(map(self._search.starts, requests))
        return sum(map(self._search.cost, requests)) <= self._budget and starts <= self._models

    def _is_affordable(self, request: Request) -> bool:
        """To its end: a model that cannot be finished cannot win."""
        return self._fits(list(dict.fromkeys([*self._reserved, self._whole(request)])))

    def _worth(self, request: Request) -> float:
        losses = self._search.prospects[request.candidate]
        # The leader's news matters if it would fall behind the second, and another's if it would pass the leader.
        gaps = losses - self._second_loss if request.candidate == self._leader else self._to_beat - losses
        return float(np.maximum(gaps, 0).mean()) / self._search.time(self._whole(request))

    def most_promising(self) -> Request | None:
        # To see a candidate at all comes before the models that a claim needs, but for the leader's first.
        unseen = [request for request in self._options.values() if request in self._unseen]
        unseen = [request for request in unseen if self._fits([*self._leaders_first, request])]
        if unseen and self._budget > (1 - _FOR_THE_UNSEEN) * self._whole_budget:
            return max(unseen, key=self._worth)
        options = [request for request in self._options.values() if self._may_repeat or not request.seed]
        worth = {request: self._worth(request) for request in options if self._is_affordable(request)}
        worth = {request: value for request, value in worth.items() if value or self._whole(request) in self._reserved}
        if not worth:
            return None
        highest_rung = sum(self._search.budget <= (1 - share) * self._whole_budget for share in _GATES)
        if highest_rung < len(_GATES):
            least = _LEAST_WORTH * max(worth.values())
            early = [request for request in worth if not request.seed and request.rung <= highest_rung]
            worth = {request: worth[request] for request in early if worth[request] >= least} or worth
        return max(worth, key=worth.__getitem__)
