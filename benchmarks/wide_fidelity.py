"""Every number tokenizer at once, against a sweep of one seed."""

from statistics import fmean

import click

import measures
import records
import yoto_core

STEPS = 3000
WEAK_COPIES = "3digit*"


def wide_sweep(name, settings, narrow_sweep, jobs):
    """The default candidates' models of seed 0 are in the narrow sweep already."""
    every = yoto_core.load_config({"preset": "cpu", "tokenizers": ["*"]}).tokenizers
    others = [each for each in every if each not in measures.order(narrow_sweep)]
    ranked = list(narrow_sweep["ranking"])
    # A record for each chunk size, so that a stop loses less.
    for chunk in sorted({each[0] for each in others}):
        group = {"tokenizers": [each for each in others if each[0] == chunk], "eval.times": 1}
        ranked += records.job(f"wide-{name}/sweep-{chunk}", "sweep", settings | group, jobs)["ranking"]
    entries = [entry | {"score": entry["seed_scores"][0]} for entry in ranked]
    return {"higher_is_better": True, "ranking": sorted(entries, key=lambda entry: -entry["score"])}


def report(name, settings, narrow_sweep, jobs):
    sweep = wide_sweep(name, settings, narrow_sweep, jobs)
    single = fmean(measures.scores(sweep, "training_flops").values())
    default = narrow_sweep["settings"]["tokenizers"]
    ways = {
        selector: {"selector": selector, "tokenizers": ["*"], "train.steps": STEPS}
        for selector in ("gumbel", "bo", "uniform")
    }
    ways["weak-copies"] = {"tokenizers": [*default, WEAK_COPIES]}
    rows = []
    for label, changes in ways.items():
        run = records.job(f"wide-{name}/{label}", "run", settings | changes)
        names = measures.order(run)
        truth = {"ranking": [entry for entry in sweep["ranking"] if entry["name"] in names], "higher_is_better": True}
        costs = (f"{run['flops'][kind] / single:.2f}" for kind in ("training", "evaluation"))
        rows.append(
            [
                label,
                str(len(names)),
                "none: nothing learned" if run["verdict"] == "nothing_learned" else names[0],
                f"{measures.regret(run, truth):.3f}",
                f"{measures.spearman(names, truth):.3f}",
                *costs,
            ]
        )
    best = sweep["ranking"][0]
    near = sum(entry["score"] >= best["score"] - 0.01 for entry in sweep["ranking"])
    click.echo(f"\n## wide {name}\n\nBest alone: {best['name']}, {best['score']:.3f}; {near} are within 0.01 of it.\n")
    measures.print_table(
        ["run", "candidates", "winner", "regret", "Spearman", "training, in single runs", "evaluation"], rows
    )
