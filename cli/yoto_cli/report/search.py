"""The picture of a run's search: what was tried, what was stopped, and the best so far against cost."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from yoto_cli.report import style
from yoto_cli.tables import leaders
from yoto_core.events import Evaluated, Event
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.trials import Trial

CAPTION = (
    "Above: the score of each model whenever it paused, and the best so far. Below: what the cost was spent on. "
    "A dot is a model that reached its end, and a cross one that was stopped."
)
_SCREEN = "the screen"


class Stretch(NamedTuple):
    """What one round did for one trial, from `start` to `end` in the job's FLOPs."""

    trial: Trial
    start: int
    end: int
    score: float | None
    is_last: bool


def stretches(result: Result, events: Iterable[Event]) -> Iterator[Stretch]:
    """In the order of training. An older result has no rounds, and then each trial is one."""
    trials = {trial.label: trial for trial in result.trials}
    evaluations: dict[str, list[Evaluated]] = {label: [] for label in trials}
    for event in events:
        if isinstance(event, Evaluated) and event.part in trials:
            evaluations[event.part].append(event)
    spent, total = dict.fromkeys(trials, 0), 0
    for steps in result.rounds or [{label: trial.last_step for label, trial in trials.items()}]:
        for label, step in steps.items():
            if reached := [evaluation for evaluation in evaluations[label] if evaluation.step <= step]:
                trial, latest = trials[label], reached[-1]
                cost = (latest.spent.total or sum(latest.flops.values())) - spent[label]
                score = latest.metrics.get(trial.tokenizers[0], {}).get(result.metric) if trial.alone else None
                yield Stretch(trial, total, total + cost, score, step == trial.last_step)
                spent[label] += cost
                total += cost


def search_picture(result: Result, events: Iterable[Event]) -> Figure | None:
    found = list(stretches(result, events))
    if not any(stretch.score is not None for stretch in found):
        return None
    tried = {stretch.trial.tokenizers[0] for stretch in found if stretch.trial.alone}
    named = [entry.name for entry in leaders(result) if entry.name in tried]
    rows = [_SCREEN, *named]
    if len(tried) > len(named):
        rows.append(f"{len(tried) - len(named)} more")
    labels = list(map(style.label, rows))
    figure = Figure(figsize=(style.WIDTH, 2.3 + style.height_of_rows(labels)))
    above, below = figure.subplots(2, 1, sharex=True, height_ratios=[1.7, style.height_of_rows(labels)])
    _draw_scores(above, found, result)
    for stretch in found:
        name, row = stretch.trial.tokenizers[0], 0
        if stretch.trial.alone:
            row = 1 + (named.index(name) if name in named else len(named))
        below.plot([stretch.start, stretch.end], [row, row], color=style.MUTED, linewidth=5, solid_capstyle="butt")
        if stretch.is_last and stretch.trial.alone:
            _mark(below, stretch, row)
    below.set_yticks(range(len(rows)), labels)
    below.set(ylim=(len(rows) - 0.4, -0.6), xlim=(0, None), xlabel="cost so far")
    below.xaxis.set_major_locator(MaxNLocator(3))
    below.xaxis.set_major_formatter(FuncFormatter(lambda value, _: words.flops(value) if value else "0"))
    below.grid(axis="y", color=style.FAINT)
    return figure


def _mark(axes: Axes, stretch: Stretch, height: float) -> None:
    if not stretch.is_last:
        axes.plot(stretch.end, height, ".", color=style.MUTED, markersize=4)
    elif stretch.trial.stop_at:
        axes.plot(stretch.end, height, "x", color=style.INK, markersize=4.5)
    else:
        axes.plot(stretch.end, height, "o", color=style.ACCENT, markersize=5)


def _draw_scores(axes: Axes, found: list[Stretch], result: Result) -> None:
    scored = [(stretch, stretch.score) for stretch in found if stretch.score is not None]
    scores = [score for _, score in scored]
    best = list(accumulate(scores, max if result.higher_is_better else min))
    axes.step([stretch.end for stretch, _ in scored], best, where="post", color=style.ACCENT, linewidth=1.2)
    for stretch, score in scored:
        _mark(axes, stretch, score)
    axes.set(ylabel=style.label(result.metric_label, 22))
    style.log_if_wide(axes, "y", scores, result.higher_is_better)
