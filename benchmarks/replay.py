"""yoto's own finals and verdict, on a kept screen and kept models instead of new ones."""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from yoto_core.selection.finals import has_lead, next_finalists

import records
from records import Job
from yoto_core import Entry
from yoto_core.selection.ranking import standing
from yoto_core.selection.results import field_in_order
from yoto_core.selection.verdict import Judgement

FIRST_SCREEN_SEED = 100


class Replayed(NamedTuple):
    screen_order: list[str]
    finalists: list[str]
    models: int
    # None if nothing was learned.
    winner: str | None
    is_lead: bool
    flops: int


def _judgement(study, finals):
    """As selection.results.AloneResults makes it."""
    if not any(each["learned"] for own in finals.values() for each in own):
        return None
    kept = {name: [each["ranking"][name] for each in own] for name, own in finals.items()}

    def entry(name):
        score = fmean(each["score"] for each in kept[name])
        to_ceiling = fmean(own["flops_to_ceiling"] or each["flops"] for own, each in zip(kept[name], finals[name]))
        return Entry(name, score=score, flops_to_ceiling=to_ceiling if study.metric.at_ceiling(score) else None)

    order = sorted(kept, key=lambda name: standing(study.metric, entry(name)))
    scores = {name: np.array([each["blocks"] for each in kept[name]]) for name in order}
    return Judgement(study.metric, study.config.verdict, scores)


def replay(setting, number, pools):
    """Run `number`, or else the jobs that it waits for. Runs take their finals' seeds from `pools` sets in turn.

    With as many pools as runs, this is `yoto run --seed 100+number`.
    """
    study, job = records.study_of(setting), Job(setting, FIRST_SCREEN_SEED + number)
    if not (screen := records.find(job)):
        return [job]
    order, first_seed = list(screen["ranking"]), 1000 * (FIRST_SCREEN_SEED + number % pools + 1)
    field, finals, judgement, models = field_in_order(study, order), {}, None, 0
    while True:
        seeds = {name: len(own) for name, own in finals.items()}
        names = next_finalists(field, seeds, judgement, False)[: study.config.finals - models]
        if not names:
            flops = screen["flops"] + sum(each["flops"] for own in finals.values() for each in own)
            return Replayed(
                order, list(finals), models, judgement and judgement.winner, has_lead(field, seeds, judgement), flops
            )
        jobs = [Job(setting, first_seed + seeds.get(name, 0), name) for name in names]
        if not all(map(records.find, jobs)):
            return jobs
        for each in jobs:
            finals.setdefault(each.candidate, []).append(records.find(each))
        judgement, models = _judgement(study, finals), models + len(jobs)
