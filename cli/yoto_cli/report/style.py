"""What all figures share."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from yoto_core.present.words import printable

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
INK, ACCENT, MUTED, FAINT = "#1f2933", "#1f6fb2", "#9aa5b1", "#e6e9ed"
# In inches. Any wider, and a phone would shrink the text past reading.
WIDTH = 5.4
MOST_NAMED = 8
_LABEL_LINE, _LEGEND_LINE = 32, 70
_LINE_HEIGHT = 0.155
_PALETTE = [colormaps["tab10"](index) for index in (0, 1, 2, 3, 4, 5, 6, 9)]


def label(name: str, longest: int = _LABEL_LINE) -> str:
    """The whole name. A long one goes on several lines, parted between its words where it has any."""
    lines = [""]
    for word in re.findall(rf"[^-+/: ]{{1,{longest}}}[-+/: ]?|[-+/: ]", printable(name)):
        if lines[-1] and len(lines[-1] + word) > longest:
            lines.append("")
        lines[-1] += word
    return "\n".join(lines)


def height_of_rows(labels: Sequence[str]) -> float:
    """Of an axis with a row for each label."""
    return len(labels) * (0.06 + _LINE_HEIGHT * max(label.count("\n") + 1 for label in labels))


def new_axes(height: float) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(WIDTH, height))
    return figure, figure.add_subplot()


def colour(place: int) -> Any:
    return _PALETTE[place] if place < MOST_NAMED else "#d5dae0"


def legend(figure: Figure, handles: Sequence[Any], names: Sequence[str]) -> None:
    """Below the axes, in the ranking's order. Past a number that colours can tell apart, the rest are grey."""
    labels = [label(name, _LEGEND_LINE) for name in names[:MOST_NAMED]]
    if len(names) > MOST_NAMED:
        labels.append(f"{len(names) - MOST_NAMED} more")
    columns = min(3, max(1, _LEGEND_LINE // (max(map(len, labels)) + 5)))
    lines = sum(label.count("\n") + 1 for label in labels)
    figure.set_figheight(figure.get_figheight() + _LINE_HEIGHT * (1 + lines / columns))
    # A label that starts with _ would be left out.
    labels = [f" {label}" for label in labels]
    figure.legend(
        handles[: len(labels)], labels, loc="outside lower center", ncols=columns, fontsize=8.5, handletextpad=0.3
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
