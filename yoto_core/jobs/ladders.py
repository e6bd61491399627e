"""Choosing the sizes of a run that has a target: as high as its budget reaches."""

from statistics import fmean
from typing import Any

from attrs import asdict, evolve

from yoto_core.config.ladder import larger_sizes, smaller_sizes
from yoto_core.config.scaling import resized
from yoto_core.config.shapes import SIZE_SETTINGS
from yoto_core.config.target import size_settings
from yoto_core.data.study import Study
from yoto_core.errors import InputError
from yoto_core.jobs.budgets import new_run, run_with
from yoto_core.jobs.devices import resolve_auto
from yoto_core.jobs.planning import plan_job
from yoto_core.selection.results import has_sizes
from yoto_core.selection.run import Run

_MOST_SIZES = 3
# A larger size is worth it only if the budget takes this many candidates there.
_FEWEST_AT_THE_TOP = 4


def needs_ladder(study: Study) -> bool:
    return bool(study.config.target and study.config.finals) and has_sizes(study)


def new_ladder(study: Study, jobs: int | None) -> Run:
    config = study.config
    below = [size_settings(size) for size in smaller_sizes(config)]
    run = new_run(study, jobs, below[1 - _MOST_SIZES :])
    own = {key: value for key, value in asdict(config.model).items() if key in ("size", *SIZE_SETTINGS)}
    below.append(own)
    for size in map(size_settings, larger_sizes(config)):
        taller = _up_to(size, below[1 - _MOST_SIZES :], run, jobs)
        # One size shows no trend, so without a budget there is always a second.
        if not config.budget and len(below) == 1:
            return new_run(taller.study, jobs, below)
        if not config.budget or not _is_within_reach(taller):
            break
        run = taller
        below.append(size)
    return run


def _up_to(size: dict[str, Any], below: list[dict[str, Any]], run: Run, jobs: int | None) -> Run:
    """With the same FLOPs, and `size` as the job's model."""
    config = resized(run.study.config, size)
    if not config.is_set("threads"):
        config = evolve(config, threads=0)
    study = evolve(run.study, config=resolve_auto(config, jobs))
    return run_with(study, evolve(run.allowance, smaller_sizes=below))


def _is_within_reach(run: Run) -> bool:
    names = run.study.config.tokenizers
    climb = fmean(map(run.final_flops, names))
    at_the_top = min(_FEWEST_AT_THE_TOP, len(names))
    climbs = at_the_top + (len(names) - at_the_top) * run.rungs[0]
    if sum(map(run.flops_of, run.first_trials())) + climbs * climb > run.allowance.flops:
        return False
    try:
        plan_job(run)
    except InputError:
        # It does not fit in memory.
        return False
    return True
