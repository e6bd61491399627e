"""The Searcher interface: which models to start, continue and repeat after the screen."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from attrs import Factory, frozen

from yoto_core.interfaces.selector import Floats
from yoto_core.interfaces.tokenizer import Traits


class Observation(NamedTuple):
    """A validation score, and the negative log probability of an answer where the candidate has one."""

    score: float
    nats: float | None = None


@frozen
class Entrant:
    """A candidate, before any model of its own.

    Attributes:
        cost: of training it alone to the end, where an average candidate costs 1.
        screen: how it did in the screen. None if it was added later, or if the screen was too short to tell.
        required: the baseline, or one that `extend` added. The core trains its first model itself.
        needs_yoto: only yoto can load its export, so another that is as good would be recommended before it.
        time: how long that is likely to take, where an average candidate takes 1. A small model's step has a fixed
            cost beside its FLOPs.
    """

    traits: Traits
    cost: float = 1.0
    has_likelihood: bool = True
    screen: Observation | None = None
    required: bool = False
    needs_yoto: bool = False
    time: float = Factory(lambda entrant: entrant.cost, takes_self=True)


@frozen
class Curve:
    """One model that is trained alone.

    Attributes:
        seed: 0 for a candidate's first model, 1 for its second, and so on.
        points: one for each rung that it has reached.
        has_ended: it is at the last rung, or has failed.
        invalid_rates: for each point, the share of its outputs that did not parse. Empty where that is not known.
    """

    candidate: str
    seed: int
    points: Sequence[Observation]
    has_ended: bool
    invalid_rates: Sequence[float] = ()


class Request(NamedTuple):
    """Train a candidate's model number `seed` up to `rung`, counted from 0. It starts if it is new, else goes on."""

    candidate: str
    seed: int
    rung: int


@frozen
class Search:
    """All that a searcher has been told so far.

    Attributes:
        entrants: the candidates that did not fail in the screen, in its order.
        rungs: the shares of a model's training at which it can stop. The last is 1. On the way to a target, each is
            a size of model, and the share is of the cost of them all.
        curves: the models so far, in the order in which they were first asked for.
        budget: what is left to spend, in average models.
        models: how many more may be started.
        round_size: how many requests train at once.
        losses: for each entrant, joint draws of its true result, from all that is known. Lower is better.
        is_settled: the verdict is a lead, or a gap too small to matter, so nothing more need be trained for it.
        awaited: unfinished candidates that the answer waits for: the winner's strongest rival, and any that might be
            recommended in the winner's place.
        prospects: for each entrant, joint draws of what will be its estimate in `losses` once its next model has
            finished. They spread less, since one model does not show all.
        closing: the share of a model's cost that its last evaluation takes.
        running: earlier requests whose scores are not in yet. `curves`, `budget` and `models` are as before them.
    """

    entrants: Mapping[str, Entrant]
    rungs: Sequence[float]
    curves: Sequence[Curve]
    budget: float
    models: int
    round_size: int
    losses: Mapping[str, Floats]
    is_settled: bool
    awaited: Sequence[str] = ()
    closing: float = 0.0
    prospects: Mapping[str, Floats] = Factory(lambda search: search.losses, takes_self=True)
    running: Sequence[Request] = ()

    def curves_of(self, candidate: str) -> list[Curve]:
        return [curve for curve in self.curves if curve.candidate == candidate]

    def reached(self, candidate: str, seed: int) -> int:
        """How many rungs that model has behind it: 0 if it is new, and all if it has ended."""
        for curve in self.curves_of(candidate):
            if curve.seed == seed:
                return len(self.rungs) if curve.has_ended else len(curve.points)
        return 0

    def starts(self, request: Request) -> bool:
        """Whether its model is new, and so counts against `models`."""
        return self.reached(request.candidate, request.seed) == 0

    def cost(self, request: Request) -> float:
        """In average models."""
        return self.entrants[request.candidate].cost * self._share(request)

    def time(self, request: Request) -> float:
        return self.entrants[request.candidate].time * self._share(request)

    def _share(self, request: Request) -> float:
        done = [0.0, *self.rungs][self.reached(request.candidate, request.seed)]
        share = (1 - self.closing) * (self.rungs[request.rung] - done)
        if request.rung == len(self.rungs) - 1 and done < 1:
            share += self.closing
        return share

    def to_the_end(self, candidate: str, seed: int) -> Request:
        return Request(candidate, seed, len(self.rungs) - 1)

    def best_first(self) -> list[str]:
        return sorted(self.losses, key=lambda name: self.losses[name].mean())

    def first_to_finish(self) -> list[Request]:
        """The rest of a model that is under way: the best that the budget allows, or else the cheapest."""
        under_way = {curve.candidate for curve in self.curves if not curve.has_ended}
        requests = [self.to_the_end(name, 0) for name in self.best_first() if name in under_way]
        affordable = [request for request in requests if self.cost(request) <= self.budget]
        return (affordable or sorted(requests, key=self.cost))[:1]


class Searcher(ABC):
    """Chooses the models that a run trains alone. The core keeps the budget, and gives the verdict.

    If it is an attrs class, its fields are its settings. Resuming asks it everything again, so its answer must follow
    from the `Search` alone: no clock, and no randomness without a fixed seed.

    Example:
        class DownTheScreen(Searcher):
            def ask(self, search):
                waiting = [name for name in search.entrants if not search.curves_of(name)]
                return [search.to_the_end(name, 0) for name in waiting[: search.round_size]]
    """

    @abstractmethod
    def ask(self, search: Search) -> Sequence[Request]:
        """The next round, most needed first, with each model at most once.

        It is asked whenever fewer than `round_size` requests are running. Requests for a model that is running are
        dropped, and so are those that the budget or `models` do not allow. The search ends when nothing runs.
        """
