"""Progress on stderr: a live table in a terminal, and plain periodic lines anywhere else."""

import time
from datetime import timedelta

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from yoto_cli import terminal
from yoto_cli.fitting import table_lines
from yoto_cli.tables import LEADERS, PlainTable
from yoto_core.events import Evaluated, Event, Finished, Notice, Observer, Planned, Pruned, Screened, Started, Trained
from yoto_core.present import words
from yoto_core.results.entries import Status
from yoto_core.store.local_paths import without_local_paths

_SECONDS_BETWEEN_LINES = 10
_SECONDS_BETWEEN_FRAMES = 0.5


class Display(Observer):
    def __init__(self) -> None:
        self._console = terminal.console(stderr=True)
        self._live: Live | None = None
        self._done: dict[str, int] = {}
        self._shares: dict[str, float] = {}
        self._scores: dict[str, float] = {}
        self._scored_last: list[str] = []
        self._last_line = ""
        self._statuses: dict[str, str] = {}
        self._shown = time.monotonic()
        # The time and the steps done when training began, so that a resumed job's earlier steps do not count.
        self._began: tuple[float, int] | None = None
        # The share of a run's budget, once its search has begun.
        self._spent: float | None = None
        self._candidates: list[str] = []
        self._dropped: list[Pruned] = []

    def on_event(self, event: Event) -> None:
        if not isinstance(event, Pruned):
            self._say_who_was_dropped()
        match event:
            case Started():
                self._start(event)
            case Trained():
                self._advance(event)
            case Evaluated():
                self._scores |= {name: metrics[self._job.metric] for name, metrics in event.metrics.items()}
                self._scored_last = list(event.metrics)
            case Pruned():
                status = "failed" if event.status is Status.FAILED else "cut"
                self._statuses[event.candidate] = f"{status} at {event.step:,}"
                if not self._live and not event.replayed:
                    self._dropped.append(event)
            case Screened():
                self._line(event, f"The screen's ranking begins: {words.listed(event.result.order)}.")
            case Planned():
                self._plan(event)
            case Notice() if not event.replayed:
                self._line(event, event.text)
            case Finished() if self._spent is not None:
                self._say_why_the_search_ended(event)
        if isinstance(event, Trained | Evaluated) and not event.replayed:
            self._refresh()

    def close(self) -> None:
        self._say_who_was_dropped()
        if self._live:
            self._live.stop()

    def _say_who_was_dropped(self) -> None:
        """Those that a scheduler cuts at once share a line."""
        dropped, self._dropped = self._dropped, []
        cuts = [drop for drop in dropped if drop.status is Status.PRUNED]
        for drop in dropped:
            if drop.status is Status.FAILED or len(cuts) == 1:
                self._line(drop, f"step {drop.step:,}: {drop.candidate} is dropped: {drop.reason}")
        if len(cuts) > 1:
            self._line(cuts[0], f"step {cuts[0].step:,}: {words.listed([cut.candidate for cut in cuts])} are cut.")

    def _say_why_the_search_ended(self, finished: Finished) -> None:
        """Most end with some of their budget left."""
        if finished.result.is_settled:
            self._line(finished, "The search is over: these candidates need no more models.")
        else:
            self._line(finished, "The search is over: its budget and finals allow no further model that would matter.")

    def _start(self, job: Started) -> None:
        self._candidates = job.candidates
        self._job, self._steps, self._screening = job, job.steps, job.kind == "run"
        where = f"in {job.folder}, on {job.device}, ranked on {job.metric}"
        self._line(job, f"{job.kind} of {words.counted(len(job.candidates), 'candidate')} {where}")
        if self._console.is_interactive:
            self._live = Live(
                self._frame(), console=self._console, transient=True, auto_refresh=False, redirect_stdout=False
            )
            self._live.start(refresh=True)

    def _plan(self, planned: Planned) -> None:
        if self._screening:
            self._line(planned, "Training alone, and stopping those that fall behind.")
            self._screening, self._shares, self._scores, self._statuses = False, {}, {}, {}
        self._steps, self._spent = self._steps | planned.steps, planned.spent

    def _advance(self, event: Trained) -> None:
        self._done[event.part] = event.step
        if self._screening:
            self._shares = event.shares
            # A new seed starts with everyone back in.
            self._statuses = {name: status for name, status in self._statuses.items() if name not in event.shares}
        else:
            doing = "" if event.step == self._steps[event.part] else "training, "
            self._statuses |= dict.fromkeys(event.shares, f"{doing}step {event.step:,}")
        if not self._began and not event.replayed:
            self._began = time.monotonic(), sum(self._done.values())

    def _line(self, event: Event, text: str) -> None:
        line = without_local_paths(f"{event.part}: {text}" if event.part else text, self._candidates)
        if line != self._last_line:
            self._console.print(Text(words.printable(line)), soft_wrap=not self._console.is_terminal)
        self._last_line = line

    def _refresh(self) -> None:
        if time.monotonic() - self._shown < (_SECONDS_BETWEEN_FRAMES if self._live else _SECONDS_BETWEEN_LINES):
            return
        self._shown = time.monotonic()
        if self._live:
            self._live.update(self._frame(), refresh=True)
            return
        # A screen scores many at once, and then this is their best.
        latest = [
            f"; latest score: {name} {words.number(self._scores[name])}"
            for name in self._best_first()
            if name in self._scores and name in self._scored_last
        ]
        self._line(Event(""), self._progress() + "".join(latest[:1]))

    def _progress(self) -> str:
        if self._spent is not None:
            return f"{self._spent:.0%} of the budget spent"
        done, total = sum(self._done.values()), sum(self._steps.values())
        text = f"step {done:,} of {total:,}"
        if self._began and done > self._began[1]:
            seconds_a_step = (time.monotonic() - self._began[0]) / (done - self._began[1])
            text += f", {timedelta(seconds=round(seconds_a_step * (total - done)))} left"
        return text

    def _best_first(self) -> list[str]:
        def standing(name: str) -> tuple[bool, bool, float]:
            dropped = self._screening and name in self._statuses
            return (
                dropped,
                name not in self._scores,
                self._scores.get(name, 0.0) * (-1 if self._job.higher_is_better else 1),
            )

        return sorted(self._job.candidates, key=standing)

    def _frame(self) -> RenderableType:
        bar = Table.grid(padding=(0, 2))
        share = sum(self._done.values()) / sum(self._steps.values()) if self._spent is None else self._spent
        bar.add_row(ProgressBar(1, share, width=30), Text(self._progress()))
        names = [name for name in self._best_first() if self._screening or name in self._statuses]
        shown = names[: min(LEADERS, max(1, self._console.height // 2 - 3))]
        rows = [
            [
                name,
                f"{self._shares[name]:.1%}" if name in self._shares else "",
                words.number(self._scores.get(name)),
                self._statuses.get(name, ""),
            ]
            for name in shown
        ]
        head = ["candidate", "share" if self._screening else "", self._job.metric, "status"]
        table = PlainTable(head, without_local_paths(rows, self._candidates), ("candidate", "status"), ("share", ""))
        lines = table_lines(table, self._console.width)
        if len(shown) < len(names):
            lines.append(f"and {len(names) - len(shown)} more")
        return Group(bar, *map(Text, lines))
