"""Regret against cost on TaskSet, whose curves are of optimizers and played no part in any tuning."""

from pathlib import Path
from statistics import fmean

import click

import printing
from printing import mean
from search.picks import COSTS, OPTUNA, YOTO, regrets, replays_by_cost
from tables import taskset_table

_TASKSET_FIELD = 230
_BEST_STARTED, _STARTED = "the best that yoto starts", "how many it starts"
_FORMS = {YOTO: ".3f", OPTUNA: ".3f", _BEST_STARTED: ".3f", _STARTED: ".0f"}


def _figures(table, runs):
    """For each row, at each cost."""
    replays = replays_by_cost(table, runs, _TASKSET_FIELD)
    best, counts = [], []
    for at_cost in replays:
        started = [[name for name, reached in run.rungs_reached.items() if reached] for run in at_cost]
        best.append(fmean(table.regret(run.field, table.best_first(names)[0]) for run, names in zip(at_cost, started)))
        counts.append(fmean(map(len, started)))
    return regrets(table, replays, {OPTUNA: runs}) | {_BEST_STARTED: best, _STARTED: counts}


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--runs", default=2, show_default=True, help="Searches for each table and way.")
def main(folder, runs):
    """Regret against cost on TaskSet. FOLDER is data/taskset of machinelearningnuremberg/DPL."""
    found = [_figures(taskset_table(path), runs) for path in sorted(folder.glob("*.json"))]
    rows = [
        [row, *(mean(at_cost, form) for at_cost in zip(*(figures[row] for figures in found)))]
        for row, form in _FORMS.items()
    ]
    printing.table([f"mean regret over {len(found)} tables, at a cost of", *COSTS], rows)
