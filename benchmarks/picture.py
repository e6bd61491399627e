"""Draws docs/fidelity.svg from the kept results: each default run's ranks against the sweep's."""

import json

import matplotlib as mpl
from matplotlib.figure import Figure

import records
from measures import order, spearman

PANELS = {
    "addition": ("addition", "gumbel-sha"),
    "multiplication": ("multiplication", "gumbel-sha"),
    "harder": ("harder addition", "gumbel-sha"),
    "shakespeare": ("Shakespeare", "uniform-none"),
}


def draw(axes, name, title, default):
    folder = records.RESULTS / name
    sweep = json.loads((folder / "sweep.json").read_text())
    runs = [order(json.loads(path.read_text())) for path in sorted(folder.glob(f"{default}-[0-9].json"))]
    ranks = range(1, len(runs[0]) + 1)
    axes.plot(ranks, ranks, color="0.8", linewidth=1, zorder=0)
    for run in runs:
        axes.scatter(ranks, [run.index(each) + 1 for each in order(sweep)], color="#1f6fb2", alpha=0.45, linewidth=0)
    mean = sum(spearman(run, sweep) for run in runs) / len(runs)
    axes.set(title=f"{title}\nSpearman {mean:.2f}", xlabel="rank, trained alone", aspect=1)
    axes.set(xticks=ranks[::3], yticks=ranks[::3])
    axes.spines[["top", "right"]].set_visible(False)


if __name__ == "__main__":
    mpl.rcParams.update({"font.size": 9, "svg.hashsalt": "yoto"})
    figure = Figure((9, 2.8), layout="constrained")
    for axes, (name, panel) in zip(figure.subplots(1, len(PANELS)), PANELS.items()):
        draw(axes, name, *panel)
    figure.axes[0].set_ylabel("rank in one run")
    figure.savefig(records.HERE.parent / "docs" / "fidelity.svg", metadata={"Date": None})
