"""What people would use without yoto, replayed on a table of curves: Optuna, Syne Tune and random search, with halving.

Each searches the traits, and is told the likelihood where the task has one. A point that is no candidate, or that was
tried already, becomes the nearest untried candidate at no cost. For a candidate with no likelihood, a peer is told
the negative logarithm of its exact match, which is about what the others' nats are. Its pick is its best finished
model.
"""

import json
import math
import warnings
from datetime import datetime
from functools import cache, partial
from random import Random

import records
from replay import curve_of

# Each is run to this cost, in average models.
LONGEST = 30
_FACTOR = 3
_NONE = "none"
_LEAST_RATE = 1e-4


def _in_order(value):
    """Numbers first, so that a numeric trait stays ordered where a few candidates lack it."""
    return isinstance(value, str), value


class Table:
    """The first seed's curves, and what has been spent on them."""

    def __init__(self, truth, seed):
        self._truth, self._random = truth, Random(seed)
        self._curves = {name: curve_of(record) for name, record in truth.sweeps[0].items()}
        self._by_likelihood = any(own[0][2] for own in self._curves.values())
        traits = records.field_of(truth.setting)["traits"]
        names = truth.names
        # `format` only repeats the other traits as one word.
        keys = sorted({key for name in names for key in traits[name]} - {"format"})
        self.untried = {name: {key: traits[name].get(key, _NONE) for key in keys} for name in names}
        self.choices = {key: sorted({own[key] for own in self.untried.values()}, key=_in_order) for key in keys}
        self.evaluations, self.spent = len(self._curves[names[0]]), 0.0
        # Each pick with the cost at which it became the best.
        self.picks = []

    @property
    def is_open(self):
        return bool(self.untried) and self.spent < LONGEST

    def take_nearest(self, point):
        def distance(name):
            gaps = [self._gap(key, point[key], value) for key, value in self.untried[name].items()]
            return sum(gaps), self._random.random()

        name = min(self.untried, key=distance)
        return name, self.untried.pop(name)

    def _gap(self, key, asked, value):
        if isinstance(self.choices[key][0], str):
            return asked != value
        return abs(self.choices[key].index(asked) - self.choices[key].index(value))

    def losses(self, name):
        """One for each evaluation, paid for as it is read."""
        truth = self._truth
        for count, (_, score, nats) in enumerate(self._curves[name], 1):
            self.spent += truth.sweeps[0][name]["flops"] / truth.model_flops / self.evaluations
            if count == self.evaluations and (
                not self.picks or truth.by_seed[name][0] > truth.by_seed[self.picks[-1][1]][0]
            ):
                self.picks.append((round(self.spent, 2), name))
            if self._by_likelihood:
                yield count, nats or -math.log(max(score, _LEAST_RATE))
            else:
                yield count, -truth.metric.sign * score


def _optuna(table, seed, first_rung, tpe):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True) if tpe else optuna.samplers.RandomSampler(seed)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=first_rung, reduction_factor=_FACTOR)
    search = optuna.create_study(sampler=sampler, pruner=pruner)
    while table.is_open:
        trial, point = search.ask(), {}
        for key, choices in table.choices.items():
            if isinstance(choices[0], str):
                point[key] = trial.suggest_categorical(key, choices)
            else:
                point[key] = choices[trial.suggest_int(key, 0, len(choices) - 1)]
        for count, loss in table.losses(table.take_nearest(point)[0]):
            trial.report(loss, count)
            if count == table.evaluations:
                search.tell(trial, loss)
            elif trial.should_prune():
                search.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break


def _syne_tune(table, seed, first_rung, searcher, **options):
    from syne_tune.backend.trial_status import Trial
    from syne_tune.config_space import choice, randint
    from syne_tune.optimizer.schedulers.asha import AsynchronousSuccessiveHalving

    ordered = {key: own for key, own in table.choices.items() if not isinstance(own[0], str)}
    space = {key: randint(0, len(own) - 1) if key in ordered else choice(own) for key, own in table.choices.items()}
    scheduler = AsynchronousSuccessiveHalving(
        space,
        "loss",
        True,
        searcher,
        "count",
        table.evaluations,
        first_rung,
        _FACTOR,
        random_seed=seed,
        searcher_kwargs=options,
    )
    number = 0
    while table.is_open:
        asked = scheduler.suggest().config
        name, traits = table.take_nearest(asked | {key: own[asked[key]] for key, own in ordered.items()})
        trial = Trial(number, traits | {key: own.index(traits[key]) for key, own in ordered.items()}, datetime.min)
        scheduler.on_trial_add(trial)
        for count, loss in table.losses(name):
            if scheduler.on_trial_result(trial, {"loss": loss, "count": count}) == "STOP":
                break
        number += 1


# Each with the first rungs that are tried, in evaluations. A report takes the one that did better, in hindsight.
# Syne Tune refits for each suggestion, and so takes minutes a search. BORE's default sampling fails on a small grid.
PEERS = {
    "Optuna's TPE": (partial(_optuna, tpe=True), (1, 2, 3, 4)),
    "Syne Tune's CQR": (partial(_syne_tune, searcher="cqr"), (3,)),
    "Syne Tune's BORE": (partial(_syne_tune, searcher="bore", acq_optimizer="rs_with_replacement"), (3,)),
    "random search": (partial(_optuna, tpe=False), (1, 2, 3, 4)),
}


@cache
def _kept():
    path = records.RESULTS / "tuners.jsonl"
    kept = map(json.loads, path.read_text().splitlines() if path.exists() else [])
    return {tuple(each["run"]): each["picks"] for each in kept}


def picks(truth, peer, first_rung, seed, kept_only):
    """Each pick with the cost at which it became the peer's best. None if that is not kept, and may not be run."""
    run = truth.setting, peer, first_rung, seed
    if run not in _kept() and not kept_only:
        table = Table(truth, seed)
        with warnings.catch_warnings(action="ignore"):
            PEERS[peer][0](table, seed, first_rung)
        _kept()[run] = table.picks
        with (records.RESULTS / "tuners.jsonl").open("a") as file:
            file.write(json.dumps({"run": run, "picks": table.picks}, separators=(",", ":")) + "\n")
    return _kept().get(run)
