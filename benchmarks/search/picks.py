"""What a search's pick is worth for its cost in a large field, beside tuners that get the same fields and seeds."""

from pathlib import Path
from statistics import fmean

import click

import printing
import suite
from search import tuners
from search.replay import replayed
from tables import kept_table

# In average models.
COSTS = (5, 10, 20)
YOTO, OPTUNA, SWEEP = "yoto", "Optuna's TPE", "a one-seed sweep"
PICTURE = Path(__file__).parents[2] / "docs" / "search.svg"
_COLOURS = ("#1558b0", "#d9730d", "#2e8b57", "#9b59b6", "#7f8c8d")


def _sweep_regret(table, field):
    pick = max(field, key=lambda name: table.metric.sign * field[name][0].score)
    return table.regret(field, pick, {field[pick][0].seed})


def _peer_regrets(table, fields, peer, most_new):
    """At each cost, with the first rung that does best over all costs, and the number of its searches."""
    curves = []
    for first_rung in tuners.PEERS[peer][1]:
        searches = [
            (found, field)
            for number, field in fields.items()
            if (found := tuners.picks(table, field, number, peer, first_rung, number < most_new)) is not None
        ]
        by_cost = [[tuners.regret_at(cost, found, table, field) for found, field in searches] for cost in COSTS]
        if searches:
            curves.append(list(map(fmean, by_cost)))
    return min(curves, key=sum, default=None)


def replays_by_cost(table, runs, size=None):
    has_screen = bool(table.screens)
    return [[replayed(table, number, cost, size, with_screen=has_screen) for number in range(runs)] for cost in COSTS]


def regrets(table, replays, new_searches):
    """For each way, at each cost. `new_searches` has, for each peer, how many searches may be run if not kept."""
    fields = {number: run.field for number, run in enumerate(replays[0])}
    found = {YOTO: [fmean(run.regret for run in at_cost) for at_cost in replays]}
    for peer, most_new in new_searches.items():
        if curve := _peer_regrets(table, fields, peer, most_new):
            found[peer] = curve
    return found | {SWEEP: [fmean(_sweep_regret(table, field) for field in fields.values())] * len(COSTS)}


def _draw(found):
    import matplotlib as mpl
    from matplotlib.figure import Figure

    figure = Figure((11, 3.3), layout="constrained")
    grid = figure.subplots(1, len(found))
    for axes, (setting, curves) in zip(grid, found.items()):
        for way, colour in zip((YOTO, *tuners.PEERS), _COLOURS):
            if way in curves:
                width = 2.4 if way == YOTO else 1.2
                axes.plot(COSTS, curves[way], marker="o", markersize=3, label=way, color=colour, linewidth=width)
        axes.axhline(curves[SWEEP][0], color="black", linestyle=":", linewidth=1, label=f"{SWEEP} of all")
        unit = "bits a byte" if setting in suite.CORPORA else "exact match"
        title = f"{setting} (held out)" if setting in suite.HELD_OUT else setting
        axes.set(title=title, xscale="log", ylabel=f"regret, {unit}")
        axes.set_xticks(COSTS, map(str, COSTS))
        axes.minorticks_off()
        axes.set_ylim(bottom=min(0, axes.get_ylim()[0]))
        axes.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("cost, in average models trained alone", size="medium")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside upper center", ncols=6, frameon=False)
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "yoto"}):
        figure.savefig(PICTURE, metadata={"Date": None})


@click.command()
@click.option("--runs", default=16, show_default=True, help="Searches for each table and way.")
@click.option("--syne-tune", default=0, help="How many of Syne Tune's to run if they are not kept. Each takes minutes.")
def main(runs, syne_tune):
    """Regret against cost on the large tables. It also draws docs/search.svg."""
    new_searches = {peer: syne_tune if peer.startswith("Syne") else runs for peer in tuners.PEERS}
    tables = map(kept_table, suite.LARGE_FIELDS)
    found = {table.name: regrets(table, replays_by_cost(table, runs), new_searches) for table in tables}
    rows = [
        [way, *(", ".join(f"{regret:z.3f}" for regret in curves.get(way, ())) for curves in found.values())]
        for way in (YOTO, *tuners.PEERS, SWEEP)
    ]
    printing.table([f"regret at a cost of {COSTS}", *map(suite.marked, found)], rows)
    _draw(found)
