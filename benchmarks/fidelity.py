"""How good a full screen's order is, against every candidate trained alone. This is the answer of `--finals 0`.

Trials are kept in benchmarks/results, and only the missing ones are computed, so it can be stopped and continued.
"""

from statistics import fmean

import click

import model_free
import peers
import records
import suite
import truth
from printing import mean, table
from records import Job
from replay import FIRST_SCREEN_SEED

STEERING = {
    "`uniform`": (),
    "`progress`": (("selector", "progress"),),
    "`gumbel` + `sha`": (("selector", "gumbel"), ("scheduler", "sha")),
}
STEERED = ("addition", "multiplication", "harder", "sums")
RELATIVES = ("bpe:1024,unigram:1024,bpe:512,bpe:2048", "bpe:1024,unigram:1024,unigram:512,unigram:2048")


def relatives_jobs(shared):
    changes = [(("tokenizers", field), ("model.shared_tokens", shared)) for field in RELATIVES]
    return [Job("shakespeare", FIRST_SCREEN_SEED, None, each) for each in changes]


def all_jobs(names, runs):
    jobs = [job for name in names for job in (*truth.jobs(name), *peers.short_jobs(name))]
    for seed in range(FIRST_SCREEN_SEED, FIRST_SCREEN_SEED + runs):
        jobs += [Job(name, seed) for name in names]
        jobs += [Job(name, seed, None, each) for name in STEERED if name in names for each in STEERING.values()]
    if "shakespeare" in names:
        jobs += [*relatives_jobs(False), *relatives_jobs(True)]
    return jobs


def _free_guesses(own):
    if own.setting in suite.CORPORA:
        return [model_free.best_order(own.setting, own.spearman)[1]]
    return peers.free_guesses(own.setting)


def report_screens(truths, count_of_runs):
    seeds = range(FIRST_SCREEN_SEED, FIRST_SCREEN_SEED + count_of_runs)

    def screens(name, changes=()):
        return list(filter(None, (records.find(Job(name, seed, None, changes)) for seed in seeds)))

    rows, pairs = [], {}
    for name, own in truths.items():
        halved = [peers.halving(own, sweep, 0.16) or {} for sweep in own.sweeps.values()]
        by_signal = [[order for each in halved for order in each.get(signal, [])] for signal in ("score", "likelihood")]
        ways = {
            "screen": [list(each["ranking"]) for each in screens(name)],
            "short runs": list(filter(None, [peers.short_runs(own)])),
            "Optuna": max(filter(None, by_signal), key=lambda orders: fmean(map(own.spearman, orders)), default=[]),
            "free guess": _free_guesses(own),
        }
        cells = []
        for way, orders in ways.items():
            right = [fmean(own.clear_pairs_right(order)) for order in orders]
            pairs.setdefault(way, []).append(fmean(right) if right else None)
            cells.append(f"{mean(map(own.spearman, orders), '.2f')}, {mean(right, '.0%')}" if orders else "–")
        rows.append(
            [
                name,
                len(ways["screen"]),
                mean((each["flops"] / own.sweep_flops for each in screens(name)), ".0%"),
                *cells,
            ]
        )
    last = ["mean of clear pairs", "", "", *("–" if None in own else mean(own, ".0%") for own in pairs.values())]
    table(["Spearman, clear pairs", "seeds", "cost, of a sweep", *pairs], [*rows, last])

    steered = [name for name in STEERED if name in truths]
    rows = []
    for label, changes in STEERING.items():
        cells = [[truths[name].spearman(list(each["ranking"])) for each in screens(name, changes)] for name in steered]
        rows.append([label, *(f"{mean(own, '.2f')} ({len(own)})" for own in cells)])
    table(["Spearman (seeds)", *steered], rows)


def report_relatives():
    for shared in (False, True):
        if all(found := [records.find(job) for job in relatives_jobs(shared)]):
            gaps = [each["ranking"]["bpe:1024"]["score"] - each["ranking"]["unigram:1024"]["score"] for each in found]
            click.echo(
                f"shared_tokens={shared}: bpe less unigram is {gaps[0]:+.3f} among BPEs, {gaps[1]:+.3f} among Unigrams"
            )


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(list(suite.SMALL_FIELDS)))
@suite.sums_option
@suite.shakespeare_option
@click.option("--runs", default=3, show_default=True, help="Screens for each setting.")
@click.option("--jobs", default=1, help="Trials to train at once.")
@click.option("--device", default="cpu", show_default=True)
@click.option("--kept-only", is_flag=True, help="Train nothing, and report on what is kept.")
def main(names, sums, shakespeare, runs, jobs, device, kept_only):
    names = suite.available(names or suite.SMALL_FIELDS, sums, shakespeare)
    if not kept_only:
        records.compute_missing(all_jobs(names, runs), jobs, device)
    report_screens({name: own for name in names if len((own := truth.Truth(name)).sweeps) > 1}, runs)
    if "shakespeare" in names:
        report_relatives()


if __name__ == "__main__":
    main()
