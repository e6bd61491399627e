"""How the time to a verdict falls with more workers, by replay on the tables of 230 candidates.

Time is counted as cost is: one worker trains an average model in one unit. The screen has one worker, and a round
ends when its last trial does. Start-up and the driver's own work are left out.
"""

import heapq
from statistics import fmean

import click

import suite
import truth
from printing import count, mean, table
from replay import replayed

TABLES = [name for name in suite.LARGE_FIELDS if name.endswith("-230")]
# Workers, and `round_size`. The first is the default run on one worker.
WIDTHS = ((1, 2), (8, 8), (64, 64))


def round_time(costs, workers):
    """Each trial goes to the worker that is free first."""
    free_at = [0.0] * workers
    for cost in costs:
        heapq.heapreplace(free_at, free_at[0] + cost)
    return max(free_at)


def times_of(own, run, workers):
    """The screen's, the rounds', and what the rounds would take if no worker ever waited."""
    records = own.sweeps[run.first_seed]
    rounds = [[share * records[name]["flops"] / own.model_flops for name, share in each] for each in run.rounds]
    finals = sum(map(sum, rounds))
    return run.spent - finals, sum(round_time(costs, workers) for costs in rounds), finals / workers


def rows_for(own, runs, budget):
    one_worker = None
    for workers, round_size in WIDTHS:
        replays = [replayed(own, number, budget, round_size=round_size) for number in range(runs)]
        screen, finals, packed = map(fmean, zip(*(times_of(own, run, workers) for run in replays)))
        regrets = [own.regret(run.judgement.winner, run.first_seed) for run in replays]
        one_worker = one_worker or screen + finals
        yield [
            own.setting,
            workers,
            f"{screen + finals:.2f}",
            f"{one_worker / (screen + finals):.1f}",
            f"{one_worker / (screen + packed):.1f}",
            f"{one_worker / (screen / workers + finals):.1f}",
            mean((len(run.rounds) for run in replays), ".0f"),
            mean((run.spent for run in replays), ".1f"),
            mean(regrets),
            count(regret <= own.margin for regret in regrets),
        ]


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(TABLES))
@click.option("--runs", default=4, show_default=True, help="Replays for each table and width.")
@click.option("--budget", type=float, help="In average models. By default, a run's own.")
def main(names, runs, budget):
    head = ["table", "workers", "time", "times sooner", "if none waited", "if all shared the screen"]
    head += ["rounds", "cost", "regret", "right"]
    table(head, [row for name in names or TABLES for row in rows_for(truth.Truth(name), runs, budget)])


if __name__ == "__main__":
    main()
