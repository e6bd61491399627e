"""When a trial pauses, and when it saves and restores its state."""

import time
from collections.abc import Callable, Iterator
from heapq import merge
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from yoto_core.config.schema import Config
from yoto_core.errors import Interrupted
from yoto_core.events import Event, Notice
from yoto_core.results.trials import Trial
from yoto_core.store.checkpoints import Checkpoints
from yoto_core.store.log import Log
from yoto_core.store.tensors import read_tensors
from yoto_core.training.distributed import DistributedContext

# The tensors of a trial, and the rest of its state.
Snapshot = tuple[dict[str, torch.Tensor], dict[str, Any]]


def _evenly_spaced(total: int, times: int) -> set[int]:
    """The last step is among them."""
    times = min(times, total)
    return {-(-total * turn // times) for turn in range(1, times + 1)}


class Timetable:
    def __init__(self, config: Config, trial: Trial) -> None:
        steps = trial.steps
        self.evaluations = _evenly_spaced(steps, 1 if trial.quick_problems else config.eval.times)
        self.last_cut = max(self.evaluations - {steps}, default=0)
        self.saves = _evenly_spaced(steps, config.checkpoint.times)
        self._syncs = range(config.train.sync_every, steps, config.train.sync_every)

    def pauses(self, first: int, last: int) -> Iterator[int]:
        """The steps from `first` to `last` at which the host waits for the device."""
        steps = merge(sorted(self.evaluations | self.saves), self._syncs)
        return (step for step, _ in groupby(steps) if first <= step <= last)


class Checkpointer:
    """`emit` hears what is not logged: the replayed events, and notices about the checkpoints."""

    def __init__(
        self,
        folder: Path,
        log: Log,
        minutes: float,
        context: DistributedContext,
        emit: Callable[[Event], None],
        stop: Callable[[], bool],
    ) -> None:
        self._checkpoints, self._log, self._seconds = Checkpoints(folder), log, 60 * minutes
        self._context, self._emit, self._stop = context, emit, stop
        self._saved = self._paused = time.monotonic()

    def stop_if_asked(self) -> None:
        if any(self._context.all_gather(self._stop())):
            raise Interrupted

    def save_if_due(self, step: int, snapshot: Callable[[], Snapshot], *, is_planned: bool) -> None:
        # Save now if the next chance would come too late.
        overdue = 2 * time.monotonic() - self._paused - self._saved > self._seconds
        stopping, overdue = map(any, zip(*self._context.all_gather((self._stop(), overdue))))
        if stopping or overdue or is_planned:
            self.save(step, snapshot)
        self._paused = time.monotonic()
        if stopping:
            raise Interrupted

    def save(self, step: int, snapshot: Callable[[], Snapshot]) -> None:
        self._context.on_main(lambda: self._checkpoints.save(step, *snapshot(), self._log))
        self._saved = time.monotonic()

    def restore(self, label: str, load: Callable[[Snapshot], None]) -> None:
        """Go back to the last whole checkpoint, if there is one, and tell the events up to it again."""
        logged = 0
        path = self._context.on_main(
            lambda: self._checkpoints.latest(self._log, lambda text: self._emit(Notice(label, text)))
        )
        if path:
            tensors, state = read_tensors(path)
            load((tensors, state))
            logged = state["logged"]
        self._context.on_main(lambda: self._log.cut_to(logged))
        for event in self._log.replay():
            self._emit(event)
