"""Regret against cost on TaskSet, whose curves are of optimizers and played no part in any tuning."""

from pathlib import Path

import click

import printing
from printing import mean
from search.picks import COSTS, OPTUNA, YOTO, regrets
from search.replay import replayed
from tables import taskset_table

_TASKSET_FIELD = 230


def _starts(table, number, cost):
    """How many candidates yoto starts, and the regret of the best of those."""
    run = replayed(table, number, cost, _TASKSET_FIELD, with_screen=False)
    started = [name for name, reached in run.rungs_reached.items() if reached]
    return len(started), table.regret(list(run.field), table.best_first(started)[0])


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--runs", default=2, show_default=True, help="Searches for each table and way.")
def main(folder, runs):
    """Regret against cost on TaskSet. FOLDER is data/taskset of machinelearningnuremberg/DPL."""
    tables = [taskset_table(path) for path in sorted(folder.glob("*.json"))]
    found = [regrets(table, runs, {OPTUNA: runs}, _TASKSET_FIELD) for table in tables]
    rows = [[way, *map(mean, zip(*(curves[way] for curves in found)))] for way in (YOTO, OPTUNA)]
    starts = [[_starts(table, number, cost) for table in tables for number in range(runs)] for cost in COSTS]
    rows.append(["the best that yoto starts", *(mean([regret for _, regret in at_cost]) for at_cost in starts)])
    rows.append(["how many it starts", *(mean([count for count, _ in at_cost], ".0f") for at_cost in starts)])
    printing.table([f"mean regret over {len(found)} tables, at a cost of", *COSTS], rows)
