"""When the searcher is asked, and what it has been told by then. A run and a replay both go through it.

It is asked whenever one of `round_size` workers falls free, so that none waits for the slowest. Those workers are
imagined, and take each request's likely time. So a result depends on no clock, and not on the real workers.
"""

import heapq

from yoto_core.interfaces.searcher import Request, Searcher
from yoto_core.search.race import History, Race

# Equal times must stay equal when they are summed in another order.
_DIGITS = 9


class Schedule:
    """`now` is the imagined time, in average models. `idle` is how much of it so many `workers` had nothing to do."""

    def __init__(self, race: Race, searcher: Searcher, workers: int = 1) -> None:
        self._race, self._searcher, self._workers = race, searcher, workers
        self.now = self.idle = 0.0
        self._free_at = [0.0] * race.round_size
        self._ends: dict[Request, float] = {}

    @property
    def running(self) -> list[Request]:
        """In the order in which they should end."""
        return sorted(self._ends, key=self._ends.__getitem__)

    def advance(self, history: History, budget: float) -> list[Request]:
        """Fill the free workers. Gives the requests that end next, whose scores the next `history` must hold.

        `budget` is what `history` leaves. The search is over when there are none.
        """
        if len(self._ends) < self._race.round_size:
            for request, time in self._race.next_requests(self._searcher, history, budget, self.running).items():
                self._ends[request] = round(max(self.now, self._free_at[0]) + time, _DIGITS)
                heapq.heapreplace(self._free_at, self._ends[request])
        before, self.now = self.now, min(self._ends.values(), default=self.now)
        self.idle += max(0, self._workers - len(self._ends)) * (self.now - before)
        ended = [request for request, end in self._ends.items() if end == self.now]
        for request in ended:
            del self._ends[request]
        return ended
