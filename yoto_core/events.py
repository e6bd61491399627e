"""What a run tells the world. The core prints nothing: displays, logs and plugins observe these."""

from abc import ABC, abstractmethod
from pathlib import Path

from attrs import field, frozen

from yoto_core.result import Result


@frozen
class Event:
    # Which model of a sweep, a verification or several seeds this is about. Empty for the job as a whole.
    part: str
    # True if it happened before a stop, and is told again now that the job goes on.
    replayed: bool = field(default=False, kw_only=True)


@frozen
class Started(Event):
    """The job is about to train. `steps` gives the length of each part."""

    folder: Path
    kind: str
    candidates: list[str]
    metric: str
    higher_is_better: bool
    steps: dict[str, int]


@frozen
class Trained(Event):
    """A few more steps are done. `loss` is their mean over rows, None if all were skipped."""

    step: int
    loss: float | None
    shares: dict[str, float]


@frozen
class Evaluated(Event):
    """Validation metrics of the active candidates, and the rows and FLOPs each has been trained on."""

    step: int
    metrics: dict[str, dict[str, float]]
    rows: dict[str, int]
    flops: dict[str, int]


@frozen
class Pruned(Event):
    step: int
    candidate: str
    reason: str


@frozen
class Notice(Event):
    text: str


@frozen
class Finished(Event):
    result: Result


class Observer(ABC):
    @abstractmethod
    def on_event(self, event: Event) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Called last, however the job ends."""
