"""Figures of where the candidates ended. Each gives None where a result has nothing for it to show."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from yoto_cli import words
from yoto_cli.report import style
from yoto_core.result import Entry, Result

if TYPE_CHECKING:
    from yoto_core.selection.comparison import Comparison


def _scored(result: Result) -> list[tuple[Entry, float]]:
    return [(entry, entry.score) for entry in result.ranking if entry.score is not None]


def intervals(result: Result) -> Figure | None:
    if not (scored := _scored(result)):
        return None
    figure, axes = style.new_axes(0.7 + 0.2 * len(scored))
    for place, (entry, score) in enumerate(scored):
        colour = style.ACCENT if entry.name in (result.winner, *result.tied_with) else style.INK
        axes.plot([entry.low or 0.0, entry.high or 0.0], [place, place], color=colour, linewidth=1)
        axes.plot(
            score,
            place,
            "o",
            color=colour,
            markersize=5,
            markerfacecolor=colour if entry.pruned_at is None else "white",
        )
    axes.set_yticks(range(len(scored)), [style.label(entry.name) for entry, _ in scored])
    axes.set(xlabel=style.label(result.metric_label), ylim=(len(scored) - 0.4, -0.6))
    style.log_if_wide(axes, "x", [score for _, score in scored], result.higher_is_better)
    axes.grid(axis="x", color="#e6e9ed")
    return figure


def finalists(result: Result) -> Figure | None:
    if not (own := {entry.name: entry.alone for entry in result.ranking if entry.alone}):
        return None
    figure, axes = style.new_axes(0.7 + 0.3 * len(own))
    for place, (name, alone) in enumerate(own.items()):
        colour = style.ACCENT if name in (result.winner, *result.tied_with) else style.INK
        axes.plot([alone.low, alone.high], [place, place], color=colour, linewidth=1)
        axes.plot(alone.seed_scores, [place] * len(alone.seed_scores), "|", color=colour, markersize=10)
        axes.plot(alone.score, place, "o", color=colour, markersize=5)
    axes.set_yticks(range(len(own)), map(style.label, own))
    axes.set(xlabel=style.label(result.metric_label), ylim=(len(own) - 0.4, -0.6))
    style.log_if_wide(axes, "x", [alone.score for alone in own.values()], result.higher_is_better)
    axes.grid(axis="x", color="#e6e9ed")
    return figure


def _on_the_grid(result: Result) -> list[tuple[Entry, float]]:
    """A cell holds one candidate. If formats stand on several text tokenizers, the one with the most is shown."""
    by_source: dict[tuple[Any, ...], list[tuple[Entry, float]]] = defaultdict(list)
    for entry, score in sorted(_scored(result), key=lambda pair: pair[0].name):
        if {"chunk", "format"} <= entry.traits.keys():
            by_source[tuple(map(entry.traits.get, ("family", "size", "splitting")))].append((entry, score))
    return max(by_source.values(), key=len, default=[])


def heat_maps(results: Mapping[str, Result]) -> Figure | None:
    """Chunk size by format, one panel for each result, on one colour scale."""
    cells = {
        title: {
            (str(entry.traits["format"]), str(entry.traits["chunk"])): (entry, score)
            for entry, score in _on_the_grid(result)
        }
        for title, result in results.items()
    }
    keys = {key for own in cells.values() for key in own}
    if len(keys) < 2:
        return None
    formats = sorted({key[0] for key in keys}, key=lambda name: (name != "plain", name.count("-"), name))
    chunks = sorted({key[1] for key in keys})
    first = next(iter(results.values()))
    values = [score for own in cells.values() for _, score in own.values()]
    wide = not first.higher_is_better and min(values) > 0 and max(values) > 8 * min(values)
    norm = (LogNorm if wide else Normalize)(min(values), max(values))
    figure = Figure(figsize=(1.8 + 2.6 * len(results), 0.9 + 0.32 * len(formats)))
    for axes, (title, own) in zip(figure.subplots(1, len(results), sharey=True, squeeze=False)[0], cells.items()):
        grid = np.array(
            [[own[row, column][1] if (row, column) in own else np.nan for column in chunks] for row in formats]
        )
        image = axes.imshow(grid, cmap="Blues" if first.higher_is_better else "Blues_r", norm=norm, aspect="auto")
        for (row, column), (entry, score) in own.items():
            dark = sum(np.ravel(image.to_rgba(np.array([score])))[:3]) < 1.7
            text = words.number(score) + ("†" if entry.pruned_at is not None else "")
            axes.text(
                chunks.index(column),
                formats.index(row),
                text,
                ha="center",
                va="center",
                color="white" if dark else style.INK,
            )
        axes.set_xticks(range(len(chunks)), map(style.label, chunks))
        axes.set_yticks(range(len(formats)), map(style.label, formats))
        source = next((entry.name.rpartition("+")[0] for entry, _ in own.values() if "family" in entry.traits), "")
        axes.set(title=style.label(title), xlabel="digits a token" + f"\non {style.label(source)}" * bool(source))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure


def by_length(result: Result) -> Figure | None:
    if all(len(entry.by_length) < 2 for entry in result.ranking):
        return None
    figure, axes = style.new_axes(3.0)
    handles = [
        axes.plot(
            [*map(int, entry.by_length)],
            [*entry.by_length.values()],
            marker="o",
            markersize=3,
            color=style.colour(place),
            zorder=2 - place / 1e4,
        )[0]
        for place, entry in enumerate(result.ranking)
    ]
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="digits in the longest operand", ylabel=style.label(result.metric_label))
    style.log_if_wide(
        axes, "y", [score for entry in result.ranking for score in entry.by_length.values()], result.higher_is_better
    )
    style.legend(figure, handles, result.order)
    return figure


def quality_against_cost(result: Result) -> Figure | None:
    points = {
        entry.name: (entry.metrics["flops_per_byte"] / 1000, score)
        for entry, score in _scored(result)
        if "flops_per_byte" in entry.metrics
    }
    for entry, score in _scored(result):
        if entry.text and entry.text.at_target:
            points[entry.name] = entry.text.at_target.training_flops_per_byte / 1e6, score
    if not points:
        return None
    frontier: list[tuple[float, float]] = []
    for point in sorted(points.values()):
        if not frontier or point[1] < frontier[-1][1]:
            frontier.append(point)
    figure, axes = style.new_axes(3.4)
    axes.step(*zip(*frontier), where="post", color=style.MUTED, linewidth=1)
    handles: list[Any] = []
    for place, point in enumerate(points.values()):
        handles += axes.plot(*point, "o", color=style.colour(place))
    axes.plot(*zip(*frontier), "o", markersize=11, markerfacecolor="none", color=style.INK, markeredgewidth=0.8)
    cost = f"training MFLOP a byte at {result.target}" if result.target else "training kFLOP a byte"
    axes.set(xlabel=cost, ylabel=result.metric_label)
    style.legend(figure, handles, list(points))
    return figure


def rank_against_rank(comparison: "Comparison") -> Figure:
    both = {entry.name for entry, _ in _scored(comparison.run)} & {entry.name for entry, _ in _scored(comparison.sweep)}
    run, sweep = ([name for name in result.order if name in both] for result in (comparison.run, comparison.sweep))
    side = max(3.6, 0.14 * len(run))
    figure, axes = style.new_axes(side, side + 1.3)
    axes.plot([1, len(run)], [1, len(run)], color=style.MUTED, linewidth=0.8, linestyle="--")
    for place, name in enumerate(sweep, 1):
        face = "white" if name in comparison.scored_at_cut else style.ACCENT
        axes.plot(run.index(name) + 1, place, "o", color=style.ACCENT, markerfacecolor=face)
    axes.set_yticks(range(1, len(sweep) + 1), [f"{style.label(name)}  {place}" for place, name in enumerate(sweep, 1)])
    axes.set_xticks(range(1, len(run) + 1, 1 + len(run) // 20))
    axes.set(xlabel="place in the joint run", ylabel="place when trained alone", ylim=(len(run) + 0.6, 0.4))
    axes.grid(color="#eef0f3")
    return figure
