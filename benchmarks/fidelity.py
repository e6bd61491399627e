"""How well each way of ranking matches the sweep. It takes hours, but can be stopped and continued.

    python benchmarks/fidelity.py [SETTING]...

Scores are kept in benchmarks/results with their settings, and only what is missing or outdated is computed.
"""

from itertools import combinations, product
from pathlib import Path
from statistics import fmean

import click

import measures
import peers
import records
import text_fidelity
import wide_fidelity
import yoto_core
from measures import figure, order, share, spearman

SEEDS = (0, 1, 2)
PEER_SEEDS = (0, 1)
SETTINGS = {
    "addition": {"task": "addition"},
    "multiplication": {"task": "multiplication"},
    # One layer, since with two the padded digits pass 0.95 even at width 16.
    "harder": {"task": "addition", "addition.max_digits": 8, "model.width": 32, "model.layers": 1},
}


def sweep_of(name, jobs):
    return records.job(f"{name}/sweep", "sweep", SETTINGS[name] | {"seeds": len(SEEDS)}, jobs)


def ways_of_ranking(name, sweep):
    settings, steps = SETTINGS[name], yoto_core.load_config({"preset": "cpu"}).train.steps

    def run(label, seed, changes):
        return records.job(f"{name}/{label}-{seed}", "run", settings | {"seed": seed} | changes)

    ways = {"**gumbel + sha**": [run("gumbel-sha", seed, {}) for seed in SEEDS]}
    budget = share(ways["**gumbel + sha**"], sweep)
    # At equal shares, a joint run's step costs what the sweep's mean step does.
    matched = round(budget * len(sweep["ranking"]) * sweep["settings"]["train"]["alone_steps"], -1)
    plain = {"selector": "uniform", "scheduler": "none", "train.steps": matched}
    ways["uniform + none, same FLOPs"] = [run("uniform-none", seed, plain) for seed in PEER_SEEDS]
    for pair in product(("gumbel", "bo", "uniform"), ("sha", "none")):
        if pair not in (("gumbel", "sha"), ("uniform", "none")):
            ways[" + ".join(pair)] = [run("-".join(pair), 0, dict(zip(("selector", "scheduler"), pair)))]
    ways["13 short runs"] = [peers.short_runs(f"{name}/short-{seed}", settings, seed, budget) for seed in PEER_SEEDS]
    ways["Optuna's halving"] = [
        peers.optuna_halving(f"{name}/optuna-{seed}", settings, seed, budget) for seed in PEER_SEEDS
    ]
    ways["the paper's settings"] = [run("paper", 0, peers.literal_paper(steps))]
    return ways


def within_chunks(names, sweep):
    """The share of pairs with one chunk size that are in the sweep's order. Chance gives 0.5."""
    truth = order(sweep)
    pairs = [(first, second) for first, second in combinations(names, 2) if first[0] == second[0]]
    return fmean(truth.index(first) < truth.index(second) for first, second in pairs)


def report(name, jobs):
    sweep = sweep_of(name, jobs)
    ways = ways_of_ranking(name, sweep)
    best = sweep["ranking"][0]
    click.echo(f"\n## {name}\n\nBest alone: {best['name']}, {best['score']:.3f}. Tied with it: {sweep['tied_with']}.")
    click.echo(f"The sweep's seeds agree at {measures.seed_agreement(sweep):.3f}.\n")
    rows = [
        [
            label,
            figure([spearman(order(each), sweep) for each in runs]),
            f"{share(runs, sweep):.1%}",
            ", ".join(f"{measures.regret(each, sweep):.3f}" for each in runs),
            f"{sum(measures.best_in_top_two(each, sweep) for each in runs)} of {len(runs)}",
            f"{fmean(within_chunks(order(each), sweep) for each in runs):.2f}",
        ]
        for label, runs in ways.items()
    ]
    guesses = peers.free_guesses(order(sweep))
    rows.append(["the free guess", f"{fmean(spearman(each, sweep) for each in guesses):.3f}", "0", "", "", "0.50"])
    measures.print_table(
        ["way of ranking", "Spearman", "FLOPs", "regret", "best in top two", "within a chunk size"], rows
    )

    default = next(iter(ways.values()))
    click.echo(f"the default's verdicts: {[each['verdict'] for each in default]}")
    for metric in ("score", "mre", "mae"):
        found = [measures.by_metric(each, sweep, metric) for each in default]
        click.echo(
            f"default by {metric}, Pearson, Spearman, Kendall: {[round(fmean(each), 3) for each in zip(*found)]}"
        )
    for label, runs in list(ways.items())[:2]:
        click.echo(
            f"{label}, winner and its test score: "
            f"{[(order(each)[0], round(each['ranking'][0]['test'], 4)) for each in runs]}"
        )
    leads = [each for runs in list(ways.values())[:6] for each in runs if each["verdict"] == "lead"]
    reversed_leads = sum(order(each)[0] not in (best["name"], *sweep["tied_with"]) for each in leads)
    click.echo(
        f"declared leads: {len(leads)}, reversed by the sweep: {reversed_leads}; by its means alone: "
        f"{sum(order(each)[0] != best['name'] for each in leads)}"
    )
    click.echo(
        "evaluation over training FLOPs: "
        f"{max(each['flops']['evaluation'] / each['flops']['training'] for each in default):.1%} at most"
    )


CHOICES = [*SETTINGS, "wide-addition", "wide-harder", "python", "shakespeare"]


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(CHOICES))
@click.option("--shakespeare", type=click.Path(exists=True, path_type=Path), help="The Tiny Shakespeare text file.")
@click.option("--jobs", default=1, help="Models of a sweep to train at once.")
def main(names, shakespeare, jobs):
    for name in names or CHOICES[: None if shakespeare else -1]:
        if name in SETTINGS:
            report(name, jobs)
        elif (narrow := name.removeprefix("wide-")) in SETTINGS:
            wide_fidelity.report(narrow, SETTINGS[narrow], sweep_of(narrow, jobs), jobs)
        elif name == "python":
            text_fidelity.report(name, text_fidelity.python_corpus(), jobs)
        elif shakespeare:
            text_fidelity.report(name, shakespeare, jobs)
        else:
            raise click.UsageError("give the text's path with --shakespeare")


if __name__ == "__main__":
    main()
