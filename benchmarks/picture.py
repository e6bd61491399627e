"""Draws docs/search.svg from the figures that search.py kept: regret against cost, beside the peers."""

import json
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from search import SUMMARY, WITHOUT_SCREEN, YOTO
from suite import HELD_OUT, LARGE_FIELDS

PICTURE = Path(__file__).parents[1] / "docs" / "search.svg"
_STYLES = {YOTO: {"color": "#1558b0", "linewidth": 2.4}, WITHOUT_SCREEN: {"color": "#1558b0", "linestyle": ":"}}
_PEER_COLOURS = ("#d9730d", "#2e8b57", "#9b59b6", "#7f8c8d")


def draw(axes, setting, curves):
    colours = iter(_PEER_COLOURS)
    for way, curve in curves.items():
        style = _STYLES.get(way) or {"color": next(colours), "linewidth": 1.2}
        axes.plot(list(map(int, curve)), list(curve.values()), marker="o", markersize=3, label=way, **style)
    unit = "bits a byte" if LARGE_FIELDS[setting]["task"] == "text" else "exact match"
    axes.set(title=f"{setting} (held out)" if setting in HELD_OUT else setting, xscale="log", ylabel=f"regret, {unit}")
    costs = sorted({int(cost) for curve in curves.values() for cost in curve})
    axes.set_xticks(costs, map(str, costs))
    axes.minorticks_off()
    axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
    axes.spines[["top", "right"]].set_visible(False)


def main():
    summary = json.loads(SUMMARY.read_text())
    figure = Figure((11, 3.3), layout="constrained")
    grid = figure.subplots(1, len(LARGE_FIELDS))
    for axes, setting in zip(grid, LARGE_FIELDS):
        draw(axes, setting, summary[setting])
    figure.supxlabel("cost, in average models trained alone", size="medium")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "yoto"}):
        figure.savefig(PICTURE, metadata={"Date": None})


if __name__ == "__main__":
    main()
