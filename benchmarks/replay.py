"""yoto's own searcher and verdict, on a kept screen and kept models instead of new ones."""

from itertools import count, takewhile
from random import Random
from typing import NamedTuple

import numpy as np

import records
from records import QUICK_SCREEN, Job
from yoto_core import Entrant, Observation, create
from yoto_core.config.schema import VerdictSettings
from yoto_core.jobs.budgets import default_models, quick_screen_models
from yoto_core.result import NATS
from yoto_core.selection.replay import KnownModel, replay
from yoto_core.selection.run import FEWEST_TO_SCREEN
from yoto_core.selection.search import Field, rungs_for
from yoto_core.selection.verdict import Judgement

FIRST_SCREEN_SEED = 100
# A candidate's first model is one of the truth's, and its repeats count up from here.
_FIRST_REPEAT_SEED = 101_000


class Replayed(NamedTuple):
    """`spent` is in average models. `missing` are the repeats that were not kept: the first model stood in for them.

    `rounds` has, for each round, the candidate of each trial with the share of a whole training that it took.
    """

    judgement: Judgement
    first_seed: int
    spent: float
    missing: list[Job]
    rounds: list[list[tuple[str, float]]]


def curve_of(record):
    return record["ranking"][record["candidate"]].get("curve")


def _known(record, rungs):
    own, curve = record["ranking"][record["candidate"]], curve_of(record)
    points = [Observation(*curve[round(rung * len(curve)) - 1][1:]) for rung in rungs[:-1]]
    return KnownModel([*points, Observation(own["score"], own[NATS])], np.array(own["blocks"]))


def _screens(setting):
    found = (records.find(Job(setting, seed, None, QUICK_SCREEN)) for seed in count(FIRST_SCREEN_SEED))
    return list(takewhile(bool, found))


def replayed(truth, number, budget=None, with_screen=True, round_size=2):
    """Runs take the kept screens and first seeds in turn, and the candidates in an order of their own.

    `budget` covers the screen. With None it is the default's.
    """
    setting, field = truth.setting, records.field_of(truth.setting)
    first_seeds = [seed for seed, sweep in truth.sweeps.items() if all(map(curve_of, sweep.values()))]
    first_seed = first_seeds[number % len(first_seeds)]
    firsts, screens = truth.sweeps[first_seed], _screens(setting)
    screen = screens[number % len(screens)] if with_screen else None

    def entrant(name):
        seen = screen and Observation(screen["ranking"][name]["score"], screen["ranking"][name][NATS])
        cost, has_likelihood = firsts[name]["flops"] / truth.model_flops, curve_of(firsts[name])[0][2] is not None
        return Entrant(field["traits"][name], cost, has_likelihood, seen, starts_late=name in field["late"])

    rungs, missing = rungs_for(len(curve_of(firsts[truth.best]))), {}

    def model_of(name, seed):
        job = Job(setting, _FIRST_REPEAT_SEED + seed - 1 if seed else first_seed, name)
        if not records.find(job):
            missing[job] = None
        return _known(records.find(job) or firsts[name], rungs)

    entrants = {name: entrant(name) for name in Random(number).sample(truth.names, len(truth.names))}
    screening = screen["flops"] / truth.model_flops if screen else 0.0
    if not screen and len(entrants) < FEWEST_TO_SCREEN:
        screening = quick_screen_models(len(entrants))
    left = default_models(len(entrants)) if budget is None else budget - screening
    searcher, field_of_search = create("searcher", "racing"), Field(truth.metric, VerdictSettings(), entrants, rungs)
    found = replay(searcher, field_of_search, model_of, left, round_size)
    return Replayed(found.judgement, first_seed, screening + found.spent, list(missing), _shares(found.rounds, rungs))


def _shares(rounds, rungs):
    trained, shares = {}, []
    for requests in rounds:
        shares.append([(name, rungs[rung] - trained.get((name, seed), 0.0)) for name, seed, rung in requests])
        trained |= {(name, seed): rungs[rung] for name, seed, rung in requests}
    return shares
