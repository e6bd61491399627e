"""Does `yoto run --target` order tokenizers as the target does, when that is really trained, and at what cost?

    python benchmarks/targets.py

The target has 16 times the parameters of `tiny`. Every candidate is trained there at equal FLOPs, and the best three
on a second seed. The runs are real, and share no seed with those.
All are kept in benchmarks/results, and only the missing ones are trained.
"""

import json
import tempfile
from itertools import combinations
from pathlib import Path
from statistics import fmean

import attrs
import click
import numpy as np

import model_free
import records
import yoto_core
from printing import count, table
from records import Job
from suite import SETTINGS, TARGETS, available
from truth import clear_pairs
from yoto_core import BITS_PER_BYTE
from yoto_core.config.target import size_settings

_RUNS = records.RESULTS / "target-runs.jsonl"
# The default model's steps, and what the rule makes of them at the other sizes. They are 28% of the preset's.
_STEPS = {"tiny": 95, "small": 166, "8x128": 400}
_TARGET, _SMALL_SEED, _REPEATED = "8x128", 100, 3


def _jobs(setting, size, seed):
    changes = (
        *((f"model.{key}", value) for key, value in size_settings(size).items()),
        ("train.alone_steps", _STEPS[size]),
    )
    return [Job(setting, seed, name, changes) for name in SETTINGS[setting]["tokenizers"]]


def _scores(setting, size, seed):
    return {job.candidate: records.find(job)["ranking"][job.candidate]["score"] for job in _jobs(setting, size, seed)}


def _run(setting, seed):
    kept = map(json.loads, _RUNS.read_text().splitlines() if _RUNS.exists() else [])
    if found := next((each for each in kept if (each["setting"], each["seed"]) == (setting, seed)), None):
        return found
    config = yoto_core.load_config({"preset": "cpu", "device": "cpu", "seed": seed} | SETTINGS[setting])
    # As a shorter preset would: a length that the user sets does not follow the size.
    config = attrs.evolve(config, train=attrs.evolve(config.train, alone_steps=_STEPS["small"]))
    with tempfile.TemporaryDirectory() as folder:
        result = yoto_core.run(Path(folder) / "run", config, jobs=1)
    found = {"setting": setting, "seed": seed, "verdict": result.verdict, "order": result.order}
    found |= {"tied_with": result.tied_with, "flops": result.total_flops.training + result.total_flops.evaluation}
    found["at_target"] = attrs.asdict(result.at_target)
    with _RUNS.open("a") as file:
        file.write(json.dumps(found) + "\n")
    return found


def _by_largest_size(run):
    """Those that reached the largest size first, and each size by its scores."""
    sizes = reversed(run["at_target"]["sizes"])
    order = [name for size in sizes for name in sorted(size["scores"], key=size["scores"].get)]
    return list(dict.fromkeys([*order, *run["order"]]))


def _repeats(setting):
    scores = _scores(setting, _TARGET, 0)
    best = sorted(scores, key=scores.get)[:_REPEATED]
    return [job for job in _jobs(setting, _TARGET, 1) if job.candidate in best]


def _clear_pairs(truth):
    """On the seeds that both have."""
    for pair in combinations(truth, 2):
        seeds = min(len(truth[name]) for name in pair)
        yield from clear_pairs(BITS_PER_BYTE, {name: -truth[name][:seeds] for name in pair})


def report(setting, runs):
    truth = {name: np.array([score]) for name, score in _scores(setting, _TARGET, 0).items()}
    for job in _repeats(setting):
        truth[job.candidate] = np.append(truth[job.candidate], records.find(job)["ranking"][job.candidate]["score"])
    pairs = list(_clear_pairs(truth))
    means = {name: own.mean() for name, own in truth.items()}
    best = min(means, key=means.get)
    table([setting, _TARGET], [[f"`{name}`", f"{means[name]:.3f}"] for name in sorted(means, key=means.get)])

    def right(*orders):
        return [order.index(better) < order.index(worse) for order in orders for better, worse, _ in pairs]

    def regret(orders):
        return f"{fmean(means[order[0]] - means[best] for order in orders):.3f}"

    figure, order = model_free.best_order(setting, lambda order: sum(right(order)))
    ways = {"the forecast": [run["order"] for run in runs], "the largest size reached": [*map(_by_largest_size, runs)]}
    for size in ("tiny", "small"):
        scores = _scores(setting, size, _SMALL_SEED)
        ways[f"a sweep at `{size}`"] = [sorted(scores, key=scores.get)]
    ways[f"no model: {figure}"] = [order]
    table(["", "clear pairs", "regret"], [[way, count(right(*own)), regret(own)] for way, own in ways.items()])

    sweep = sum(records.find(job)["flops"] for job in _jobs(setting, _TARGET, 0))
    leads = [run["order"][0] for run in runs if run["verdict"] == "lead"]
    held = [
        gap["low"] <= means[name] - means[run["order"][0]] <= gap["high"]
        for run in runs
        for name, gap in list(run["at_target"]["behind"].items())[1:]
    ]
    found = {
        "cost, of one sweep at the target": f"{fmean(run['flops'] for run in runs) / sweep:.0%}",
        "leads that the target reverses": count(name != best for name in leads),
        "the best is the winner or tied with it": count(best in (run["order"][0], *run["tied_with"]) for run in runs),
        "candidates named as tied": f"{fmean(len(run['tied_with']) for run in runs):.1f}",
        "true gaps inside their 95% intervals": count(held),
    }
    table([setting, "found"], found.items())


@click.command(help=__doc__)
@click.argument("settings", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--runs", default=2, show_default=True)
@click.option("--workers", default=1)
@click.option("--device", default="cpu")
def main(settings, runs, workers, device):
    models = [("tiny", _SMALL_SEED), ("small", _SMALL_SEED), (_TARGET, 0)]
    for setting in available(settings or TARGETS, None, None):
        records.compute_missing([job for model in models for job in _jobs(setting, *model)], workers, device)
        records.compute_missing(_repeats(setting), workers, device)
        report(setting, [_run(setting, seed) for seed in range(runs)])


if __name__ == "__main__":
    main()
