"""What all figures share."""

from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from yoto_cli.words import printable

RC: dict[Any, Any] = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
    # A name with $ in it is text, not a formula.
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "yoto",
}
INK, ACCENT, MUTED = "#1f2933", "#1f6fb2", "#9aa5b1"
WIDTH = 7.0
MOST_NAMED = 14
_LONGEST_LABEL = 36
_PALETTE = [colormaps["tab20"](index) for index in (0, 2, 4, 6, 8, 10, 12, 16, 18, 1, 3, 5, 7, 9)]


def label(name: str) -> str:
    text = printable(name)
    return text if len(text) <= _LONGEST_LABEL else "…" + text[1 - _LONGEST_LABEL :]


def new_axes(height: float, width: float = WIDTH) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(width, height))
    return figure, figure.add_subplot()


def colour(place: int) -> Any:
    return _PALETTE[place] if place < MOST_NAMED else "#d5dae0"


def legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """In the ranking's order. Past a number that colours can tell apart, the rest are grey."""
    labels = list(map(label, names[:MOST_NAMED]))
    if len(names) > MOST_NAMED:
        labels.append(f"{len(names) - MOST_NAMED} others")
    # A label that starts with _ would be left out.
    figure.legend(
        handles[: len(labels)],
        [f" {each}" for each in labels],
        loc="outside right upper",
        fontsize=8,
        handletextpad=0.3,
    )


def log_if_wide(axes: Axes, which: str, values: Sequence[float], higher_is_better: bool) -> None:
    """Errors span orders of magnitude; rates of success do not."""
    if higher_is_better or not values or min(values) <= 0 or max(values) < 8 * min(values):
        return
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    if max(values) < 1000 * min(values):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())
