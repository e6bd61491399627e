"""Figures of where the candidates ended. Each gives None where a result has nothing for it to show."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from yoto_cli.report import style
from yoto_cli.tables import leaders
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.entries import Entry

if TYPE_CHECKING:
    from yoto_core.jobs.comparison import Comparison

_MOST_ROWS = 20
# Of all the rows of a figure, in inches.
_MOST_HEIGHT = 6.5


def _scored(result: Result) -> list[tuple[Entry, float]]:
    return [(entry, score) for entry in result.ranking if (score := result.estimate(entry).score) is not None]


def _is_indirect(entry: Entry) -> bool:
    """Whether its score is a forecast, or dates from a cut."""
    return not entry.alone and (entry.forecast is not None or entry.pruned_at is not None)


def intervals_caption(result: Result) -> str:
    caption = "The leaders' scores with their 95% intervals. Blue: the winner and those who might be."
    if any(entry.alone for entry in result.ranking):
        caption += " A tick is one seed."
    if any(entry.forecast for entry in result.ranking):
        return f"{caption} Hollow: a forecast."
    if any(map(_is_indirect, result.ranking)):
        return f"{caption} Hollow: the score dates from a cut."
    return caption


def intervals(result: Result) -> Figure | None:
    shown = {entry.name for entry in leaders(result)}
    if not (scored := [(entry, score) for entry, score in _scored(result) if entry.name in shown]):
        return None
    labels = [style.label(entry.name) for entry, _ in scored]
    figure, axes = style.new_axes(0.6 + style.height_of_rows(labels))
    for place, (entry, score) in enumerate(scored):
        colour = style.ACCENT if entry.name in (result.winner, *result.tied_with) else style.INK
        estimate, seeds = result.estimate(entry), entry.alone.seed_scores if entry.alone else []
        axes.plot([estimate.low or 0.0, estimate.high or 0.0], [place, place], color=colour, linewidth=1)
        axes.plot(seeds, [place] * len(seeds), "|", color=colour, markersize=10)
        face = "white" if _is_indirect(entry) else colour
        axes.plot(score, place, "o", color=colour, markersize=5, markerfacecolor=face)
    axes.set_yticks(range(len(scored)), labels)
    axes.set(xlabel=style.label(result.metric_label), ylim=(len(scored) - 0.4, -0.6))
    axes.xaxis.set_major_locator(MaxNLocator(5))
    style.log_if_wide(axes, "x", [score for _, score in scored], result.higher_is_better)
    axes.grid(axis="x", color=style.FAINT)
    return figure


Cells = dict[tuple[str, str], tuple[Entry, float]]


def _on_the_grid(result: Result) -> Cells:
    """By format and chunk, best first. If formats stand on several text tokenizers, the one with the most is shown."""
    by_source: dict[tuple[Any, ...], Cells] = defaultdict(dict)
    for entry, score in _scored(result):
        traits = entry.traits
        if {"chunk", "format"} <= traits.keys():
            cells = by_source[tuple(map(traits.get, ("family", "size", "splitting")))]
            cells.setdefault((str(traits["format"]), str(traits["chunk"])), (entry, score))
    return max(by_source.values(), key=len, default={})


def _best_formats(grids: Iterable[Cells]) -> list[str]:
    """As many as fit a page."""
    formats = list(dict.fromkeys(name for cells in grids for name, _ in cells))[:_MOST_ROWS]
    while len(formats) > 1 and style.height_of_rows(list(map(style.label, formats))) > _MOST_HEIGHT:
        formats.pop()
    return sorted(formats, key=lambda name: (name != "plain", name.count("-"), name))


def heat_map_caption(results: Sequence[Result]) -> str:
    grids = [_on_the_grid(result) for result in results]
    entries = [entry for cells in grids for entry, _ in cells.values()]
    formats, shown = {name for cells in grids for name, _ in cells}, _best_formats(grids)
    caption = "Darker is better."
    if any(entry.forecast for entry in entries):
        caption += " A forecast has a ≈ and no colour, since it follows in part from these same traits."
    if any(_is_indirect(entry) and not entry.forecast for entry in entries):
        caption += " † marks a score that dates from a cut."
    if len(shown) < len(formats):
        caption += f" These are the best {len(shown)} of {len(formats)} formats."
    return caption


def heat_maps(results: Mapping[str, Result]) -> Figure | None:
    """Chunk size by format, one panel for each result, on one colour scale."""
    grids = {title: _on_the_grid(result) for title, result in results.items()}
    formats = _best_formats(grids.values())
    keys = {key for cells in grids.values() for key in cells}
    shown = [cell for cells in grids.values() for cell in cells.values()]
    if len(keys) < 2 or all(entry.forecast for entry, _ in shown):
        return None
    chunks, higher_is_better = sorted({chunk for _, chunk in keys}), next(iter(results.values())).higher_is_better
    least, most = min(score for _, score in shown), max(score for _, score in shown)
    wide = not higher_is_better and least > 0 and most > 8 * least
    scale = ScalarMappable((LogNorm if wide else Normalize)(least, most), "Blues" if higher_is_better else "Blues_r")
    labels = list(map(style.label, formats))
    figure = Figure(figsize=(style.WIDTH + 1.4 * (len(results) - 1), 1.0 + style.height_of_rows(labels)))
    panels = figure.subplots(1, len(results), sharey=True, squeeze=False)[0]
    for axes, (title, cells) in zip(panels, grids.items()):
        for (name, chunk), (entry, score) in cells.items():
            if name in formats:
                _draw_cell(axes, (chunks.index(chunk), formats.index(name)), entry, score, scale)
        axes.set_xticks(range(len(chunks)), map(style.label, chunks))
        axes.set_yticks(range(len(formats)), labels)
        source = next((entry.name.rpartition("+")[0] for entry, _ in cells.values() if "family" in entry.traits), "")
        axes.set(xlabel=f"digits a token\non {style.label(source)}" if source else "digits a token")
        axes.set(title=style.label(title), xlim=(-0.5, len(chunks) - 0.5), ylim=(len(formats) - 0.5, -0.5))
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    return figure


def _draw_cell(axes: Axes, at: tuple[int, int], entry: Entry, score: float, scale: ScalarMappable) -> None:
    text, ink = words.number(score), style.INK
    if entry.forecast:
        text, ink = f"≈{text}", "#616e7c"
    else:
        colour = scale.to_rgba(np.array([score]))[0]
        axes.add_patch(Rectangle((at[0] - 0.5, at[1] - 0.5), 1, 1, facecolor=colour, edgecolor="white"))
        if sum(colour[:3]) < 1.7:
            ink = "white"
        if _is_indirect(entry):
            text += "†"
    axes.text(*at, text, ha="center", va="center", color=ink)


def by_length(result: Result) -> Figure | None:
    """Where there are models alone, only theirs: a screen's scores do not compare with them."""
    measured = {entry.name: entry.alone.by_length for entry in result.ranking if entry.alone}
    if not (any(measured.values()) or result.has_quick_screen):
        measured = {entry.name: entry.by_length for entry in result.ranking}
    if not (curves := {name: curve for name, curve in measured.items() if len(curve) > 1}):
        return None
    figure, axes = style.new_axes(2.6)
    handles: list[Any] = []
    for place, curve in enumerate(curves.values()):
        look = {"marker": "o", "markersize": 3, "color": style.colour(place), "zorder": 2 - place / 1e4}
        handles += axes.plot(list(map(int, curve)), list(curve.values()), **look)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="digits in the longest operand", ylabel=style.label(result.metric_label))
    style.log_if_wide(
        axes, "y", [score for curve in curves.values() for score in curve.values()], result.higher_is_better
    )
    style.legend(figure, handles, list(curves))
    return figure


def rank_against_rank(comparison: "Comparison") -> Figure:
    """The candidates are named where there is room for them all."""
    run = comparison.candidates
    sweep = [name for name in comparison.sweep.order if name in run]
    labels = [f"{style.label(name)}  {place}" for place, name in enumerate(sweep, 1)]
    is_named = style.height_of_rows(labels) <= _MOST_HEIGHT
    figure, axes = style.new_axes(max(3.6, 0.6 + style.height_of_rows(labels)) if is_named else style.WIDTH)
    axes.plot([1, len(run)], [1, len(run)], color=style.MUTED, linewidth=0.8, linestyle="--")
    for place, name in enumerate(sweep, 1):
        face = "white" if _is_indirect(comparison.run[name]) else style.ACCENT
        axes.plot(run.index(name) + 1, place, "o", color=style.ACCENT, markerfacecolor=face)
    if is_named:
        axes.set_yticks(range(1, len(sweep) + 1), labels)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="place in the run", ylabel="place in the sweep", ylim=(len(run) + 0.6, 0.4))
    axes.grid(color=style.FAINT)
    return figure
