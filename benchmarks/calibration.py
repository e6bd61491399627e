"""The finals on made-up scores whose truth is known: how often a lead is wrong, and how often a true one is found."""

from statistics import fmean

import click
import numpy as np
from yoto_core.selection.finals import Field, has_lead, next_finalists

from yoto_core import ANSWER_METRICS
from yoto_core.config.schema import Config
from yoto_core.selection.verdict import Judgement

EXACT_MATCH = ANSWER_METRICS[0]
PROBLEMS, BLOCKS = 1000, 20
# The true scores of the best few, and the seeds' spread. The other candidates are far behind.
CASES = {
    "two equals, steady": ([0.7, 0.7], 0.02),
    "two equals, erratic": ([0.6, 0.6], 0.2),
    "four equals": ([0.7] * 4, 0.08),
    "a gap of one spread": ([0.75, 0.67], 0.08),
    "three spreads, steady": ([0.76, 0.7], 0.02),
    "three spreads": ([0.8, 0.56], 0.08),
}


def finals(best, spread, random):
    """The screen has the best few first, in a random order."""
    truth, config = dict(enumerate([*best, *[0.2] * (13 - len(best))])), Config()
    order = [*random.permutation(len(best)).tolist(), *range(len(best), 13)]
    field, scores, judgement, left = Field(order, dict.fromkeys(order, 10)), {}, None, config.finals
    while names := next_finalists(field, {name: len(own) for name, own in scores.items()}, judgement, False)[:left]:
        for name in names:
            level = np.clip(random.normal(truth[name], spread), 0, 1)
            scores.setdefault(name, []).append(random.binomial(PROBLEMS // BLOCKS, level, BLOCKS) * BLOCKS / PROBLEMS)
        ranked = {name: np.array(scores[name]) for name in sorted(scores, key=lambda name: -np.mean(scores[name]))}
        judgement, left = Judgement(EXACT_MATCH, config.verdict, ranked), left - len(names)
    is_true = truth[judgement.winner] == max(best) > sorted(best)[-2]
    is_lead = has_lead(field, scores, judgement)
    return is_lead and is_true, is_lead and not is_true, config.finals - left


@click.command()
@click.option("--runs", default=200, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(runs, seed):
    click.echo("| truth | right leads | wrong leads | finals |\n|---|---|---|---|")
    for name, (best, spread) in CASES.items():
        random = np.random.default_rng(seed)
        right, wrong, models = map(fmean, zip(*(finals(best, spread, random) for _ in range(runs))))
        click.echo(f"| {name}: {', '.join(map(str, best))} ± {spread} | {right:.0%} | {wrong:.1%} | {models:.1f} |")


if __name__ == "__main__":
    main()
