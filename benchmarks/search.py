"""What a run's pick is worth for its cost, and how true its verdict is, by replay on tables of models trained alone.

Trials and the peers' searches are kept in benchmarks/results, and only the missing ones are computed.
"""

import json
from pathlib import Path
from statistics import fmean

import click

import model_free
import records
import suite
import truth
import tuners
from printing import count, mean, table
from records import QUICK_SCREEN, Job
from replay import FIRST_SCREEN_SEED, replayed

# In average models.
COSTS = (5, 10, 20)
YOTO, WITHOUT_SCREEN = "yoto", "yoto with no screen"
SUMMARY = records.RESULTS / "search.json"
_SCREENS = 2
# In a large field, so many of the first seed's best get the truth's other seeds.
_LEADERS = 16
_FAR_BEHIND = 0.25


def train_tables(names, workers, device):
    jobs = [Job(name, FIRST_SCREEN_SEED + each, None, QUICK_SCREEN) for name in names for each in range(_SCREENS)]
    jobs += [job for name in names for job in truth.jobs(name, truth.SEEDS if name in suite.SMALL_FIELDS else [0])]
    records.compute_missing(jobs, workers, device)
    for own in (truth.Truth(name) for name in names if name in suite.LARGE_FIELDS):
        leaders = sorted(own.names, key=lambda name: -own.by_seed[name][0])[:_LEADERS]
        records.compute_missing(
            [Job(own.setting, seed, name) for seed in truth.SEEDS for name in leaders], workers, device
        )


def regret_of(own, run):
    return own.regret(run.judgement.winner, run.first_seed)


def peer_regrets(own, peer, runs, kept_only):
    """At each cost, with the first rung that does better over all costs. With no pick yet, it takes one at random."""
    at_random = fmean(own.regret(name, 0) for name in own.names)

    def regret(picks, cost):
        found = [name for spent, name in picks if spent <= cost]
        return own.regret(found[-1], 0) if found else at_random

    curves = []
    for first_rung in tuners.PEERS[peer][1]:
        if searches := list(
            filter(None, (tuners.picks(own, peer, first_rung, seed, kept_only) for seed in range(runs)))
        ):
            curves.append({cost: fmean(regret(picks, cost) for picks in searches) for cost in (*COSTS, tuners.LONGEST)})
    return min(curves, key=lambda curve: sum(curve.values()), default=None)


def report_large_field(own, runs, kept_only):
    """Gives each way's mean regret by cost, and yoto's runs at 10 models."""
    found = {
        way: {cost: [replayed(own, number, cost, way == YOTO) for number in range(runs)] for cost in COSTS}
        for way in (YOTO, WITHOUT_SCREEN)
    }
    curves = {
        way: {cost: fmean(regret_of(own, run) for run in replays) for cost, replays in by_cost.items()}
        for way, by_cost in found.items()
    }
    curves |= {peer: curve for peer in tuners.PEERS if (curve := peer_regrets(own, peer, 2 * runs, kept_only))}
    costs = (*COSTS, tuners.LONGEST)
    rows = [[way, *(mean([curve.get(cost)]) for cost in costs)] for way, curve in curves.items()]
    if own.setting in suite.CORPORA:
        figure, order = model_free.best_order(own.setting, own.spearman)
        rows.append([f"no model: {figure}", *[mean([own.regret(order[0])])] * len(costs)])
    table([f"{own.setting}: regret at a cost of", *costs], rows)
    return curves, [run for replays in found[YOTO].values() for run in replays]


def report_small_fields(truths, runs):
    rows, pairs = [], []
    for own in truths:
        replays = [replayed(own, number, with_screen=False) for number in range(runs)]
        screened = [replayed(own, number) for number in range(runs)]
        verdicts = sorted({"draw" if run.judgement.is_draw else run.judgement.verdict for run in replays})
        cells = [
            cell
            for each in (replays, screened)
            for cell in (mean(regret_of(own, run) for run in each), mean((_share(own, run) for run in each), ".0%"))
        ]
        rows.append([own.setting, f"`{own.best}`", ", ".join(verdicts), *cells])
        pairs += [(own, run) for run in replays]
    table(["setting", "best", "verdicts", "regret", "cost, of three seeds", "with a screen: regret", "cost"], rows)
    click.echo(f"Mean cost: {mean((_share(own, run) for own, run in pairs), '.1%')} of a three-seed sweep.\n")
    return pairs


def _share(own, run):
    return run.spent / len(own.names) / 3


def report_verdicts(title, pairs):
    leads = [(own, run) for own, run in pairs if run.judgement.is_lead]
    named = [(own, run, name) for own, run in pairs for name in run.judgement.tied_with if own.metric.binary]
    found = {
        "leads that the truth reverses": count(regret_of(own, run) > own.margin for own, run in leads),
        "clear bests that are declared": count(
            run.judgement.is_lead and run.judgement.winner == own.best for own, run in pairs if own.has_clear_best
        ),
        f"named as tied, yet truly over {_FAR_BEHIND} behind": count(
            own.mean(run.judgement.winner, run.first_seed) - own.mean(name, run.first_seed) > _FAR_BEHIND
            for own, run, name in named
        ),
        "the winner's mean chance of being best": mean(
            (run.judgement.chance_best[run.judgement.winner] for _, run in pairs), ".0%"
        ),
        "winners that are the best, or within the margin": count(
            regret_of(own, run) <= own.margin for own, run in pairs
        ),
        "runs that lacked a kept repeat": count(bool(run.missing) for _, run in pairs),
    }
    table([title, "found"], found.items())


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(suite.FIELDS)))
@suite.sums_option
@suite.shakespeare_option
@click.option(
    "--runs", default=6, show_default=True, help="Replays for each setting and cost. Peers get twice as many."
)
@click.option("--jobs", default=1, help="Trials to train at once.")
@click.option("--device", default="cpu", show_default=True)
@click.option("--kept-only", is_flag=True, help="Train nothing and run no peer, and report on what is kept.")
@click.option("--missing", type=Path, help="Write the repeats that the replays lacked to this file.")
def main(names, sums, shakespeare, runs, jobs, device, kept_only, missing):
    names = list(names or suite.FIELDS)
    if not kept_only:
        names = suite.available(names, sums, shakespeare)
        train_tables(names, jobs, device)
    truths, lacking = [truth.Truth(name) for name in names], []
    if small := [own for own in truths if own.setting in suite.SMALL_FIELDS]:
        pairs = report_small_fields(small, runs)
        report_verdicts("8 or 13 candidates", pairs)
        lacking += [job for _, run in pairs for job in run.missing]
    summary = json.loads(SUMMARY.read_text()) if SUMMARY.exists() else {}
    for own in (own for own in truths if own.setting in suite.LARGE_FIELDS):
        summary[own.setting], replays = report_large_field(own, runs, kept_only)
        report_verdicts(own.setting, [(own, run) for run in replays])
        lacking += [job for run in replays for job in run.missing]
        SUMMARY.write_text(json.dumps(summary, indent=1) + "\n")
    if lacking and not kept_only:
        records.compute_missing(lacking, jobs, device)
        click.echo("The repeats that were lacking are trained now. Run this again for figures that use them.")
    if missing:
        missing.write_text(json.dumps([job[:3] for job in lacking]))


if __name__ == "__main__":
    main()
