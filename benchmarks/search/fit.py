"""The priors of the forecast and of the seeds' spread, by maximum marginal likelihood on tables of learning curves."""

import json
from itertools import pairwise

import cattrs
import click
import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp
from torch.nn.functional import softplus

import suite
from search.replay import LEFT_OUT_PRIORS, entrants_of
from tables import drawn_field, kept_table
from yoto_core.search.budget import FEWEST_TO_SCREEN
from yoto_core.stats.curves import TASK_GRID, lacking_nats, paths_of, screen_losses, step_of_field
from yoto_core.stats.losses import Losses
from yoto_core.stats.posterior import SeedSpreads
from yoto_core.stats.priors import PRIORS_PATH, Priors, SeedPrior, StepPrior
from yoto_core.stats.scales import errors_of, scale_for
from yoto_core.stats.traits import likeness_of

# A sample has about as many models as a search takes through a step. A large table counts twice as much as a small.
_SAMPLE_SIZE, _SAMPLES, _LARGE_TABLE_WEIGHT = 13, 8, 2
_WEIGHT_DECAY, _JITTER = 1e-3, 1e-7
# Those with which the seeds' spread is about what its metric says.
_SEED_WEIGHTS = np.array([np.log(0.03), 1.0, 0.0, 0.0, 0.0, 0.0])


def _losses_of(table, models):
    points = [point for model in models for point in model.at(table.rungs).points]
    return Losses(table.metric, scale_for(table.metric, np.array([point.score for point in points])), points)


def _padded(values, axes=1):
    missing = _SAMPLE_SIZE - len(values)
    return np.pad(values, [(0, missing)] * axes + [(0, 0)] * (values.ndim - axes))


def _sample(table, number):
    """For each step, what its regression would see of some models. A search favours those that the screen does."""
    field = drawn_field(table, number)
    is_screened = len(field) >= FEWEST_TO_SCREEN
    screen = table.screens[number % len(table.screens)][1] if is_screened else {}
    entrants = list(entrants_of(table, field, screen).values())
    screened, lacks_nats = screen_losses(table.metric, entrants), lacking_nats(entrants)
    likeness = likeness_of([entrant.traits for entrant in entrants], screened)

    owners = np.array([owner for owner, models in enumerate(field.values()) for _ in models])
    kept = [model for models in field.values() for model in models]
    curves = [model.at(table.rungs).curve("", model.seed, len(table.rungs)) for model in kept]
    paths = paths_of(curves, _losses_of(table, kept).losses, table.rungs)
    is_first = np.diff(owners, prepend=-1) > 0
    chances = np.exp(-screened[owners] / (screened.std() or 1)) / np.bincount(owners)[owners]
    size = min(_SAMPLE_SIZE, len(owners))
    rows = np.random.default_rng(number).choice(len(owners), size, replace=False, p=chances / chances.sum())
    takers = owners[rows]

    paths = np.column_stack([np.zeros(len(paths)), paths - paths[rows, 0].mean()])
    steps = np.diff(paths)
    slopes = np.column_stack([np.zeros((len(paths), 2)), steps[:, 1:]])
    for rung, (start, end) in enumerate(pairwise([0.0, *table.rungs])):
        step = step_of_field(table.metric, start, end, paths[is_first, rung], slopes[is_first, rung])
        features = step.features(paths[rows, rung], slopes[rows, rung], screened[takers], lacks_nats[takers])
        inputs, spread_inputs = (np.column_stack(np.broadcast_arrays(*columns)) for columns in features)
        yield {
            "inputs": _padded(inputs),
            "spread_inputs": _padded(spread_inputs),
            "steps": _padded(steps[rows, rung]),
            "likeness": _padded(likeness[np.ix_(takers, takers)], axes=2),
            "present": _padded(np.ones(size)),
            "is_rate": np.array([float(table.metric.binary)]),
        }


def log_evidence(prior, inputs, spread_inputs, steps, likeness, present, is_rate):
    """`StepRegression.log_evidence` with gradients, for [samples, steps] at once, summed over the task's grid."""
    residuals = steps - (inputs * (prior["means"] + is_rate * prior["means_for_rates"])[..., None, :]).sum(-1)
    spreads, identity = (spread_inputs @ prior["spread_weights"]).exp() * present, torch.eye(_SAMPLE_SIZE)
    correlation = torch.expm1(prior["interplay"] * likeness) / torch.expm1(prior["interplay"])
    of_models = (prior["trait_share"] * correlation + (1 - prior["trait_share"]) * identity) * spreads[..., None]
    of_coefficients = (inputs * prior["deviations"] ** 2) @ inputs.mT + identity * (1 - present + _JITTER)[..., None]
    grid = torch.tensor(TASK_GRID)
    factors = (prior["task_deviation"] * grid).exp().reshape(-1, 1, 1, 1, 1)
    roots = torch.linalg.cholesky(factors**2 * of_models * spreads[..., None, :] + of_coefficients)
    whitened = torch.linalg.solve_triangular(roots, residuals[..., None], upper=False)[..., 0]
    evidence = -(whitened**2 / 2 + roots.diagonal(dim1=-2, dim2=-1).log()).sum((-2, -1))
    return torch.logsumexp(evidence + torch.log_softmax(-(grid**2) / 2, 0)[:, None], 0)


def _step_prior(samples, weights):
    """`samples` has, for each sample, the steps that share this prior."""
    data = {key: torch.tensor(np.array([[step[key] for step in steps] for steps in samples])) for key in samples[0][0]}
    inputs, spread_inputs = data["inputs"].shape[-1], data["spread_inputs"].shape[-1]
    sizes = {"means": inputs, "means_for_rates": inputs, "deviations": inputs, "spread_weights": spread_inputs}
    sizes |= {"task_deviation": (), "trait_share": (), "interplay": ()}
    free = {name: torch.zeros(size, dtype=torch.double, requires_grad=True) for name, size in sizes.items()}
    weights = torch.tensor(weights) / sum(weights) / data["present"].sum((1, 2))

    def constrained():
        positive = {name: softplus(free[name]) for name in ("deviations", "task_deviation", "interplay")}
        return free | positive | {"trait_share": free["trait_share"].sigmoid()}

    def loss():
        optimizer.zero_grad()
        decay = _WEIGHT_DECAY * sum((values**2).sum() for values in free.values())
        total = decay - (weights * log_evidence(constrained(), **data)).sum()
        total.backward()
        return total

    optimizer = torch.optim.LBFGS(free.values(), max_iter=100, line_search_fn="strong_wolfe")
    optimizer.step(loss)
    return StepPrior(**{name: values.detach().numpy().round(3).tolist() for name, values in constrained().items()})


def _seed_prior(tables):
    repeats = []
    for table in tables:
        by_seed = [np.array([model.score for model in models]) for models in table.models.values() if len(models) > 1]
        if by_seed:
            scale = scale_for(table.metric, np.concatenate(by_seed))
            errors = [errors_of(table.metric, scores) for scores in by_seed]
            telling = [values for values in errors if scale.shows_spread(values.mean())]
            squares = np.array([scale.forward(values).var() * len(values) for values in telling])
            repeats.append((table.metric, squares, np.array([len(values) - 1.0 for values in telling])))

    def loss(weights):
        prior = SeedPrior(*weights.reshape(3, 2))
        evidence = 0.0
        for metric, squares, freedom in repeats:
            spreads = SeedSpreads(prior.spread_for(metric), squares, freedom)
            evidence += logsumexp(spreads.log_evidence(freedom > 0))
        # A dozen tables say little about how tables differ, so each weight has a standard normal prior.
        return ((weights - _SEED_WEIGHTS) ** 2).sum() / 2 - evidence

    return SeedPrior(*minimize(loss, _SEED_WEIGHTS).x.round(3).reshape(3, 2).tolist())


def _error_slope(tables):
    points = [_losses_of(table, [models[0] for models in table.models.values()]) for table in tables]
    slopes = [np.polyfit(seen.losses, seen.errors, 1)[0] for seen in points if seen.has_nats]
    return round(float(np.median(slopes)), 3)


def fitted(tables):
    samples = [list(_sample(table, number)) for table in tables for number in range(_SAMPLES)]
    weights = [_LARGE_TABLE_WEIGHT if table.is_large else 1.0 for table in tables for _ in range(_SAMPLES)]
    first_step = _step_prior([steps[:1] for steps in samples], weights)
    later_steps = _step_prior([steps[1:] for steps in samples], weights)
    return Priors(first_step, later_steps, _error_slope(tables), _seed_prior(tables))


def _as_lines(by_name):
    return "{\n" + ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in by_name.items()) + "\n}\n"


@click.command()
def main():
    """Fit yoto's priors to the tables that are not held out, and again without each of them."""
    seen = [kept_table(setting) for setting in suite.FIELDS if setting not in suite.HELD_OUT]
    PRIORS_PATH.write_text(_as_lines(cattrs.unstructure(fitted(seen))))
    left_out = {table.name: fitted([other for other in seen if other is not table]) for table in seen}
    LEFT_OUT_PRIORS.write_text(_as_lines(cattrs.unstructure(left_out)))
