"""What people would use without yoto, replayed on a table of curves: Optuna, Syne Tune and random search, with halving.

Each searches the traits, and is told the likelihood where the task has one. A point that is no candidate, or that was
tried already, becomes the nearest untried candidate at no cost. For a candidate with no likelihood, a peer is told
the negative logarithm of its exact match, which is about what the others' nats are. Its pick is its best finished
model.
"""

import json
import math
import warnings
import zlib
from datetime import datetime
from functools import cache, partial
from random import Random
from statistics import fmean

import records

# Each is run to this cost, in average models.
LONGEST = 20
_KEPT = records.RESULTS / "tuners.jsonl"
_FACTOR = 3
_NONE = "none"
_LEAST_RATE = 1e-4


def _in_order(value):
    """Numbers first, so that a numeric trait stays ordered where a few candidates lack it."""
    return isinstance(value, str), value


class Trials:
    """Each candidate's first model in a drawn field, and what has been spent on them."""

    def __init__(self, table, field, seed):
        self._metric, self._random = table.metric, Random(seed)
        self._models = {name: models[0] for name, models in field.items()}
        self._by_likelihood = any(model.curve[0].nats for model in self._models.values())
        self._unit = fmean(model.cost for model in self._models.values())
        # `format` only repeats the other traits as one word.
        keys = sorted({key for name in field for key in table.traits[name]} - {"format"})
        self.untried = {name: {key: table.traits[name].get(key, _NONE) for key in keys} for name in field}
        self.choices = {key: sorted({traits[key] for traits in self.untried.values()}, key=_in_order) for key in keys}
        self.evaluations, self.spent = len(next(iter(self._models.values())).curve), 0.0
        # Each pick with the cost at which it became the best.
        self.picks, self._best_merit = [], -math.inf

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

    def curve(self, name):
        return self._models[name].curve

    def losses(self, name):
        """One for each evaluation, paid for as it is read."""
        sign = self._metric.sign
        for count, (score, nats) in enumerate(self.curve(name), 1):
            self.spent += self._models[name].cost / self._unit / self.evaluations
            if count == self.evaluations and sign * score > self._best_merit:
                self._best_merit = sign * score
                self.picks.append((round(self.spent, 2), name))
            yield count, (nats or -math.log(max(score, _LEAST_RATE))) if self._by_likelihood else -sign * score


def optuna_study(seed, first_rung, tpe=True):
    import optuna

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True) if tpe else optuna.samplers.RandomSampler(seed)
    pruner = optuna.pruners.SuccessiveHalvingPruner(min_resource=first_rung, reduction_factor=_FACTOR)
    return optuna.create_study(sampler=sampler, pruner=pruner)


def run_optuna(search, trials):
    import optuna

    while trials.is_open:
        trial, point = search.ask(), {}
        for key, choices in trials.choices.items():
            if isinstance(choices[0], str):
                point[key] = trial.suggest_categorical(key, choices)
            else:
                point[key] = choices[trial.suggest_int(key, 0, len(choices) - 1)]
        for count, loss in trials.losses(trials.take_nearest(point)[0]):
            trial.report(loss, count)
            if count == trials.evaluations:
                search.tell(trial, loss)
            elif trial.should_prune():
                search.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break


def _optuna(trials, seed, first_rung, tpe):
    run_optuna(optuna_study(seed, first_rung, tpe), trials)


def _syne_tune(trials, seed, first_rung, searcher, **options):
    from syne_tune.backend.trial_status import Trial
    from syne_tune.config_space import choice, randint
    from syne_tune.optimizer.schedulers.asha import AsynchronousSuccessiveHalving

    ordered = {key: choices for key, choices in trials.choices.items() if not isinstance(choices[0], str)}
    space = {
        key: randint(0, len(choices) - 1) if key in ordered else choice(choices)
        for key, choices in trials.choices.items()
    }
    scheduler = AsynchronousSuccessiveHalving(
        space,
        "loss",
        True,
        searcher,
        "count",
        trials.evaluations,
        first_rung,
        _FACTOR,
        random_seed=seed,
        searcher_kwargs=options,
    )
    number = 0
    while trials.is_open:
        asked = scheduler.suggest().config
        name, traits = trials.take_nearest(asked | {key: choices[asked[key]] for key, choices in ordered.items()})
        trial = Trial(
            number, traits | {key: choices.index(traits[key]) for key, choices in ordered.items()}, datetime.min
        )
        scheduler.on_trial_add(trial)
        for count, loss in trials.losses(name):
            if scheduler.on_trial_result(trial, {"loss": loss, "count": count}) == "STOP":
                break
        number += 1


# Each with the first rungs that are tried, in evaluations. A report takes the one that did better, in hindsight.
# Syne Tune refits for each suggestion, and so takes minutes a search. BORE's default sampling fails on a small grid.
PEERS = {
    "Optuna's TPE": (partial(_optuna, tpe=True), (1, 2, 4)),
    "Syne Tune's CQR": (partial(_syne_tune, searcher="cqr"), (3,)),
    "Syne Tune's BORE": (partial(_syne_tune, searcher="bore", acq_optimizer="rs_with_replacement"), (3,)),
    "random search": (partial(_optuna, tpe=False), (1, 2, 4)),
}


@cache
def _kept():
    kept = map(json.loads, _KEPT.read_text().splitlines() if _KEPT.exists() else [])
    return {tuple(search["run"]): search["picks"] for search in kept}


def picks(table, field, number, peer, first_rung, may_run=True):
    """Each pick with the cost at which it became the peer's best. None if that is not kept, and may not be run."""
    drawn = zlib.crc32(repr([(name, models[0].score) for name, models in field.items()]).encode())
    run = table.name, peer, first_rung, number, drawn
    if run not in _kept() and may_run:
        trials = Trials(table, field, number)
        with warnings.catch_warnings(action="ignore"):
            PEERS[peer][0](trials, number, first_rung)
        _kept()[run] = trials.picks
        with _KEPT.open("a") as file:
            file.write(json.dumps({"run": run, "picks": trials.picks}, separators=(",", ":")) + "\n")
    return _kept().get(run)


def pick_at(cost, found):
    return next((name for spent, name in reversed(found) if spent <= cost), None)


def regret_at(cost, found, table, field):
    """With no pick yet, a peer takes one at random."""
    pick = pick_at(cost, found)
    return fmean(table.regret(field, name, {field[name][0].seed}) for name in ([pick] if pick else field))
