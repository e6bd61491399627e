"""What a run is held to, and what it gets if its user sets no limit."""

from math import log

from attrs import frozen

from yoto_core.config.schema import MOST_FINALS
from yoto_core.search.fidelities import Fidelity, SizeSettings
from yoto_core.search.planner import Overhead

# With fewer candidates, the search starts nearly all of them anyway, and a quick screen tells it nothing more.
FEWEST_TO_SCREEN = 30
# A quick screen's length in models: for each candidate, at the least, and where the search does not use it.
_SCREEN_A_CANDIDATE = 1 / 230
_SHORTEST_SCREEN, _UNUSED_SCREEN = 0.25, 0.05
# The default budget, in models. The second is about what the smallest screened field gets.
_LEAST_MODELS, _MOST_UNSCREENED = 6.0, 10.0


@frozen
class Budget:
    """A run's manifest stores this, so that a budget in time is measured only once.

    Attributes:
        flops: for the whole job. A budget in time counts its overhead too.
        screened: how many of the candidates were in the screen. `extend` adds the rest.
        insists: the search goes on even if its verdict is settled, as `extend` may ask.
        smaller_sizes: for a ladder to a target, the `model` settings of each size below the job's.
        overhead: the rule for a trial's likely time.
    """

    flops: int
    screen_steps: int
    screened: int
    insists: bool = False
    smaller_sizes: list[SizeSettings] | None = None
    overhead: Overhead = Overhead()


def quick_screen_models(candidates: int) -> float:
    """In a small field it only finds the candidates that fail."""
    if candidates < FEWEST_TO_SCREEN:
        return _UNUSED_SCREEN
    return max(_SHORTEST_SCREEN, _SCREEN_A_CANDIDATE * candidates)


def default_models(candidates: int) -> float:
    """The search ends sooner once its verdict is settled."""
    if candidates < FEWEST_TO_SCREEN:
        # A quarter of a sweep with three seeds.
        return min(max(_LEAST_MODELS, 0.75 * candidates), _MOST_UNSCREENED)
    return 3 * log(candidates)


def default_flops(fidelity: Fidelity, finals: int) -> float:
    """For the models alone. Whoever limits their number has set the limit that counts."""
    planner, names = fidelity.planner, fidelity.planner.study.config.tokenizers
    if finals < MOST_FINALS:
        return finals * (max(map(fidelity.charge, names)) + planner.closing_flops)
    return default_models(len(names)) * planner.model_flops
