"""The figure of gaps against the size of the model."""

from collections.abc import Sequence
from typing import Any

from matplotlib.figure import Figure

from yoto_cli.report import style
from yoto_core.present import words
from yoto_core.present.result import Result
from yoto_core.results.sizes import Gap, Trend

_RIVALS_DRAWN = 6
CAPTION = "Bars are 95% intervals. Below the line, the other candidate is ahead. Hollow and dashed: a forecast."


def _places(gaps: Sequence[Gap]) -> list[float]:
    """On the axis of parameters. Sizes that are equal, or nearly, are moved apart so that each has its own tick."""
    parameters = [gap.parameters for gap in gaps]
    least_ratio = max(1.5, (max(parameters) / min(parameters)) ** (1 / 7))
    places = [0.0] * len(gaps)
    last = 0.0
    for at in sorted(range(len(gaps)), key=parameters.__getitem__):
        last = places[at] = max(parameters[at], last * least_ratio)
    return places


def _of_the_ladder(result: Result) -> list[Trend]:
    """The winner's leads over its nearest rivals. A measured one is a difference of scores, and has no interval."""
    if not (found := result.at_target):
        return []
    winner, *rivals = found.behind
    sign, trends = 1 if result.higher_is_better else -1, []
    for rival in rivals[:_RIVALS_DRAWN]:
        sizes = [size for size in found.sizes if {winner, rival} <= size.scores.keys()]
        leads = [sign * (size.scores[winner] - size.scores[rival]) for size in sizes]
        gaps = [Gap(size.model, size.parameters, lead, lead, lead) for size, lead in zip(sizes, leads)]
        if gaps:
            trends.append(Trend(winner, rival, gaps, "unclear", found.behind[rival]))
    return trends


def gaps_against_size(result: Result) -> Figure | None:
    trends = result.trends or _of_the_ladder(result)
    if not trends:
        return None
    figure, axes = style.new_axes(3.2)
    axes.axhline(0, color=style.MUTED, linewidth=0.8)
    handles: list[Any] = []
    ticks: dict[float, str] = {}
    for place, trend in enumerate(trends):
        # Side by side, so that no interval hides another.
        colour, shift = style.colour(place), 1.04 ** (place - (len(trends) - 1) / 2)
        gaps = [*trend.gaps, *filter(None, [trend.forecast])]
        sizes = [shift * size for size in _places(gaps)]
        leads, measured = [gap.lead for gap in gaps], len(trend.gaps)
        axes.vlines(sizes, [gap.low for gap in gaps], [gap.high for gap in gaps], color=colour, linewidth=1)
        axes.plot(sizes[measured - 1 :], leads[measured - 1 :], "o--", color=colour, markerfacecolor="white")
        handles += axes.plot(sizes[:measured], leads[:measured], "o-", color=colour)
        ticks |= {
            at: f"{style.label(gap.model)}\n{words.parameters(gap.parameters)}" for at, gap in zip(_places(gaps), gaps)
        }
    axes.set(xscale="log", xlabel="model, and its parameters without embeddings")
    axes.set(ylabel=f"lead of {style.label(trends[0].leader)}\nin {style.label(result.metric_label)}")
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_xticks([], minor=True)
    style.legend(figure, handles, [f"over {trend.rival}" for trend in trends])
    return figure
