"""Whether the default text model orders 18 published tokenizer designs as models of 350M parameters did."""

import json
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

import click
import numpy as np
from scipy.stats import spearmanr

import model_free
import records
import schmidt
import suite
import yoto_core
from printing import count, mean, table
from records import Job
from search.replay import replayed
from tables import kept_table

_SETTING = "designs"
_RUNS = records.RESULTS / "designs-runs.jsonl"
_ENGLISH = ("abc", "gutenberg", "reuters", "state_union", "webtext")
_GROUP_BYTES = 2_000_000
_RESAMPLES, _REPLAYS = 2_000, 16
_SHARE_OF_A_SWEEP = 0.25
_AMONG_THE_BEST = 5


def _write_corpus(corpora):
    sources = {name: suite.files_in(corpora / name) for name in _ENGLISH}
    for name, paths in (sources | {"python": suite.files_in(suite.DATA / "python")}).items():
        suite.write_group(suite.SETTINGS[_SETTING]["data"] / f"{name}.txt", paths, _GROUP_BYTES)


def _agreement(losses, accuracies):
    """Spearman, with a 95% interval from resampling the designs."""
    merits, accuracies = -np.array(losses), np.array(accuracies)
    samples = np.random.default_rng(0).integers(len(merits), size=(_RESAMPLES, len(merits)))
    resampled = [spearmanr(merits[sample], accuracies[sample]).statistic for sample in samples]
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return f"{spearmanr(merits, accuracies).statistic:.2f} ({low:.2f} to {high:.2f})"


def _print_agreement(scores):
    figures = model_free.figures_of(_SETTING)
    ways = {way: [figures[name][way] for name in scores] for way in ("tokens a byte", "unigram bits", "bigram bits")}
    ways["yoto's model"] = list(scores.values())
    accuracies = list(zip(*(schmidt.ACCURACIES[suite.DESIGNS[name]] for name in scores)))
    rows = zip(map(suite.DESIGNS.get, scores), *accuracies, *ways.values())
    table(["design", "accuracy", "at 32,768", *ways], rows)
    rows = [[way, *(_agreement(losses, column) for column in accuracies)] for way, losses in ways.items()]
    table([f"Spearman over {len(scores)} designs", "mean accuracy", "accuracy at 32,768"], rows)


def _kept_runs():
    return [*map(json.loads, _RUNS.read_text().splitlines() if _RUNS.exists() else [])]


def _run(seed, device):
    settings = {"preset": "cpu", "device": device, "seed": seed} | suite.SETTINGS[_SETTING]
    config = yoto_core.load_config(settings | {"budget": f"{_SHARE_OF_A_SWEEP * len(suite.DESIGNS)}models"})
    with tempfile.TemporaryDirectory() as folder:
        result = yoto_core.run(Path(folder) / "run", config, jobs=1)
    found = {"seed": seed, "verdict": result.verdict, "order": result.order}
    with _RUNS.open("a") as file:
        print(json.dumps(found | {"flops": result.total_flops.training + result.total_flops.evaluation}), file=file)


def _print_runs():
    sweep, rows = sum(record["flops"] for record in records.models_of(_SETTING)), []
    for run in _kept_runs():
        pick = run["order"][0]
        rank = list(suite.DESIGNS).index(pick) + 1
        rows.append([run["seed"], suite.DESIGNS[pick], rank, run["verdict"], f"{run['flops'] / sweep:.0%}"])
    table(["a real run's seed", "its pick", "rank in the paper", "verdict", "cost, of a sweep"], rows)


def _print_replays():
    ranks, curves = {name: rank for rank, name in enumerate(suite.DESIGNS, 1)}, kept_table(_SETTING)
    runs = [replayed(curves, number, _SHARE_OF_A_SWEEP * len(ranks)) for number in range(_REPLAYS)]
    picks = Counter(run.verdict.winner for run in runs)
    rows = [[suite.DESIGNS[name], ranks[name], times] for name, times in picks.most_common()]
    table(["a replayed run's pick", "rank in the paper", "runs"], rows)
    found = {
        "picks among the paper's best five": count(ranks[run.verdict.winner] <= _AMONG_THE_BEST for run in runs),
        "cost, of a sweep": mean((run.spent / len(ranks) for run in runs), ".0%"),
        "ended early, for want of a second seed": count(run.lacking is not None for run in runs),
    }
    table(["replays, each with the designs in another order", "found"], found.items())


@click.command()
@click.option("--vocabularies", type=suite.FOLDER, help="That folder of kensho-technologies/timtc_vocabs_models.")
@suite.nltk_option
@click.option("--equal", type=click.Choice(["rows", "flops"]), default="rows", help="As train.equal.")
@click.option("--runs", default=0, help="Real runs, each for a quarter of the sweep's cost.")
@click.option("--workers", default=1)
@click.option("--device", default="cpu")
def main(vocabularies, nltk, equal, runs, workers, device):
    """Whether the default text model orders 18 published tokenizer designs as models of 350M parameters did.

    With both folders it trains the models that are not kept yet, and can be stopped and continued. Without them it
    reports on those that are. Run it in the repository's root.
    """
    if bool(vocabularies) != bool(nltk):
        raise click.UsageError("to train, give both --vocabularies and --nltk")
    changes = () if equal == "rows" else (("train.equal", equal),)
    jobs = {name: Job(_SETTING, 0, name, changes) for name in suite.DESIGNS}
    if vocabularies:
        suite.available([_SETTING], None, None)
        _write_corpus(nltk)
        schmidt.rebuild(vocabularies, suite.DESIGNS_FOLDER)
        model_free.figures_of(_SETTING)
        # Shuffled, so that a table that is not finished holds a fair sample.
        records.compute_missing(Random(0).sample(list(jobs.values()), len(jobs)), workers, device)
        for seed in range(len(_kept_runs()), runs):
            _run(seed, device)
    scores = {name: record["ranking"][name]["score"] for name, job in jobs.items() if (record := records.find(job))}
    if len(scores) < _AMONG_THE_BEST:
        raise click.ClickException(f"only {len(scores)} designs are trained. Give --vocabularies and --nltk")
    _print_agreement(scores)
    if len(scores) == len(jobs) and not changes:
        _print_replays()
        _print_runs()
