"""The report's figure of forecasts against the truth."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from yoto_core import Chart
from yoto_series.cells import from_text

Prediction = Mapping[str, Any]

_WINDOWS, _CANDIDATES = 4, 3
_LONGEST_NAME = 40
_INK, _MUTED = "#1f2933", "#9aa5b1"


def forecast_chart(records: Sequence[Prediction]) -> Chart:
    names = list(dict.fromkeys(record["candidate"] for record in records))[:_CANDIDATES]
    by_candidate = [[record for record in records if record["candidate"] == name] for name in names]
    total = len(by_candidate[0])
    count = min(_WINDOWS, total)
    figure = Figure(figsize=(5.4, 0.9 + 1.35 * count))
    for at in range(count):
        axes = figure.add_subplot(count, 1, at + 1)
        _draw(axes, [forecasts[(2 * at + 1) * total // (2 * count)] for forecasts in by_candidate])
    axes.set_xlabel("steps after the context")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, fontsize=8.5)
    caption = (
        f"Validation windows at even intervals, in the series' own units. Each forecast is the median of one model's "
        f"samples, and the band runs from 10% to 90% of those of {names[0]}."
    )
    return Chart("Forecasts against the truth", caption, figure, "forecasts")


def _draw(axes: Axes, forecasts: Sequence[Prediction]) -> None:
    """One window, with each candidate's forecast of it."""
    first = forecasts[0]
    context, truth = from_text(first["prompt"]), from_text(first["expected"])
    ahead = range(1, len(truth) + 1)
    axes.axvline(0.5, color=_MUTED, linewidth=0.6)
    axes.plot(range(1 - len(context), len(truth) + 1), context + truth, ".-", color=_INK, linewidth=1, label="truth")
    axes.fill_between(ahead, first["quantiles"]["0.1"], first["quantiles"]["0.9"], color="C0", alpha=0.2, linewidth=0)
    guesses = {tuple(guess): name for name, guess in reversed(first["guesses"].items())}
    for (guess, name), dashes in zip(reversed(guesses.items()), ("--", ":")):
        axes.plot(ahead, guess, dashes, color=_MUTED, linewidth=1.2, marker=".", markersize=2, label=name)
    for place, record in enumerate(forecasts):
        name = record["candidate"][-_LONGEST_NAME:]
        axes.plot(ahead, from_text(record["given"]), ".-", color=f"C{place}", markersize=3, label=name)
    axes.set_title(f"{first['series'][:_LONGEST_NAME]}, from {first['start']}", fontsize=9, loc="left")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
