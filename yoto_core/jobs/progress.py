"""Telling a job's events to its observers, and the one that shows the Python calls' progress."""

import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from yoto_core.errors import describe
from yoto_core.events import Evaluated, Event, Finished, Notice, Observer, Planned, Started, Trained
from yoto_core.present.words import printable

_SECONDS_BETWEEN_FRAMES = 1.0
_BAR = 20


class Progress(Observer):
    """One line on stderr for each stage, which rewrites itself. A notebook needs no widget to show it.

    Example:
        result = yoto_core.run("runs/first", observers=[yoto_core.Progress()])
    """

    def __init__(self) -> None:
        self._stage, self._metric, self._sign = "", "", 1
        self._steps: dict[str, int] = {}
        self._done: dict[str, int] = {}
        self._scores: dict[str, float] = {}
        self._shown, self._width = 0.0, 0
        # The share of a run's budget, once its search has begun.
        self._spent: float | None = None

    def on_event(self, event: Event) -> None:
        match event:
            case Started():
                self._metric, self._sign = event.metric, 1 if event.higher_is_better else -1
                self._begin("screen" if event.kind == "run" else event.kind, event.steps)
            case Planned():
                if self._spent is None:
                    self._begin("alone", event.steps)
                self._spent = event.spent
            case Trained():
                self._done[event.part] = event.step
            case Evaluated():
                self._scores |= {name: metrics[self._metric] for name, metrics in event.metrics.items()}
            case Notice() if not event.replayed:
                self._write(event.text, last=True)
            case Finished():
                self.close()
        if self._steps and time.monotonic() - self._shown >= _SECONDS_BETWEEN_FRAMES:
            self._write(self._frame())

    def close(self) -> None:
        if self._steps:
            self._write(self._frame(), last=True)
        self._steps = {}

    def _begin(self, stage: str, steps: dict[str, int]) -> None:
        self.close()
        self._stage, self._steps, self._done, self._scores, self._spent = stage, steps, {}, {}, None

    def _frame(self) -> str:
        done, total = sum(self._done.values()), sum(self._steps.values())
        share, amount = done / total, f"step {done:,} of {total:,}"
        if self._spent is not None:
            share, amount = min(self._spent, 1.0), f"{self._spent:.0%} of the budget"
        text = f"{self._stage} [{'#' * int(_BAR * share):{_BAR}}] {amount}"
        if not self._scores:
            return text
        best = max(self._scores, key=lambda name: self._sign * self._scores[name])
        return f"{text}; best {self._metric} so far: {best} {self._scores[best]:.3g}"

    def _write(self, text: str, last: bool = False) -> None:
        text = printable(text)
        print(f"\r{text:{self._width}}", end="\n" if last else "", file=sys.stderr, flush=True)
        self._shown, self._width = time.monotonic(), 0 if last else len(text)


class Observers:
    """An observer that raises is dropped: it must not cost a run."""

    def __init__(self, observers: Iterable[Observer]) -> None:
        self._observers = list(observers)
        self._told: set[tuple[object, ...]] = set()

    def emit(self, event: Event) -> None:
        # A model that goes on after a stop replays its log, and one whose worker was lost repeats its last steps.
        key = type(event), event.part, *(getattr(event, name, None) for name in ("step", "candidate", "text"))
        if (event.replayed or hasattr(event, "step")) and key in self._told:
            return
        self._told.add(key)
        for observer in list(self._observers):
            try:
                observer.on_event(event)
            except Exception as error:
                self._observers = [other for other in self._observers if other is not observer]
                with suppress(Exception):
                    observer.close()
                self.emit(Notice("", f"observer {type(observer).__name__} raised {describe(error)}, and is dropped"))

    def close(self) -> None:
        for observer in self._observers:
            with suppress(Exception):
                observer.close()
