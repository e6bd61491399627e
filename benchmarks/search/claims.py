"""Whether what a search says is true: its leads, its intervals and its chances."""

from statistics import fmean

import click

import printing
import suite
from printing import count, mean
from search.replay import replayed
from tables import SEEDS, kept_table

# Fields of these sizes are drawn too, and this many times as often: few end in a lead, and they are quick.
_SMALLER_FIELDS, _MORE_OFTEN = (2, 4), 10
# Scores are shown with three decimals.
_ROUNDING = 5e-4
_WRITTEN_OFF = 0.01


def _is_reversed(table, run):
    """By any rival's mean over all its seeds, with no margin."""
    return table.best_first(run.field)[0] != run.verdict.winner


def _intervals_hold(table, runs, are_started):
    for run in runs:
        for name, reached in run.rungs_reached.items():
            # A result shows no score for one that was neither started nor screened.
            if reached < len(table.rungs) and bool(reached) == are_started and (reached or run.has_screen):
                _, low, high = run.verdict.posterior.score(name)
                yield low - _ROUNDING <= table.truth(name) <= high + _ROUNDING


def _figures(table, whole, smaller):
    """For each column, a flag or a figure for each case."""
    runs = whole + smaller
    clear = {id(run): table.clear_best(run.field) for run in runs}
    return {
        "leads reversed": [_is_reversed(table, run) for run in runs if run.verdict.is_lead],
        "intervals that hold: stopped": list(_intervals_hold(table, runs, are_started=True)),
        "not started": list(_intervals_hold(table, runs, are_started=False)),
        "a clear best under 1%": [
            run.verdict.posterior.chance_best[best] < _WRITTEN_OFF for run in runs if (best := clear[id(run)])
        ],
        "any best under 1%": [
            run.verdict.posterior.chance_best[table.best_first(run.field)[0]] < _WRITTEN_OFF for run in whole
        ],
        "a clear best declared": [
            run.verdict.is_lead and run.verdict.winner == best for run in whole if (best := clear[id(run)])
        ],
        "regret": [run.regret for run in whole],
        "cost, of three seeds": [run.spent / len(run.field) / len(SEEDS) for run in whole],
        "cut short": [bool(run.lacking) for run in runs],
    }


def _cell(column, values):
    if not values:
        return "–"
    if column == "regret":
        return f"{fmean(values):z.3f}"
    return mean(values, ".0%") if column.startswith(("intervals", "not started", "cost")) else count(values)


@click.command()
@click.argument("settings", nargs=-1, type=click.Choice(list(suite.FIELDS)))
@click.option("--runs", default=24, show_default=True, help="Replays of each table's whole field.")
@click.option(
    "--first", default=100, help="The number of the first replay. Those under 100 and from 1000 on were tuned on."
)
def main(settings, runs, first):
    """Replay the default run, and hold its claims to the truth."""
    found, numbers, more_numbers = {}, range(first, first + runs), range(first, first + _MORE_OFTEN * runs)
    for setting in settings or suite.FIELDS:
        table = kept_table(setting)
        whole = [replayed(table, number) for number in numbers]
        smaller = [replayed(table, number, size=size) for size in _SMALLER_FIELDS for number in more_numbers]
        found[suite.marked(setting)] = _figures(table, whole, smaller)
    columns = list(next(iter(found.values())))
    total = {column: [value for figures in found.values() for value in figures[column]] for column in columns}
    found["all"] = total | {"regret": [], "cost, of three seeds": []}
    rows = [[name, *(_cell(column, figures[column]) for column in columns)] for name, figures in found.items()]
    printing.table(["table", *columns], rows)
