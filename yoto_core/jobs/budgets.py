"""Fixing what a run may spend, and how much of that goes to its screen."""

from bisect import bisect
from statistics import fmean
from typing import Any

from attrs import evolve

from yoto_core.config.budget import parse_budget
from yoto_core.config.schema import MOST_FINALS, MOST_STEPS
from yoto_core.data.study import Study
from yoto_core.errors import InputError
from yoto_core.jobs.devices import has_remote_gpus
from yoto_core.jobs.job import workers_of
from yoto_core.jobs.timing import FIXED_SECONDS, measure_pace
from yoto_core.selection.ladder import Ladder
from yoto_core.selection.run import FEWEST_TO_SCREEN, Allowance, Run, default_models

# A quick screen's length in models: for each candidate, at the least, and where the search does not use it.
_SCREEN_A_CANDIDATE = 1 / 230
_SHORTEST_SCREEN, _UNUSED_SCREEN = 0.25, 0.05
_MOST_SCREEN_SHARE = 0.2


def quick_screen_models(candidates: int) -> float:
    """In a small field it only finds the candidates that fail."""
    if candidates < FEWEST_TO_SCREEN:
        return _UNUSED_SCREEN
    return max(_SHORTEST_SCREEN, _SCREEN_A_CANDIDATE * candidates)


def run_with(study: Study, allowance: Allowance) -> Run:
    return Run(study, allowance) if allowance.smaller_sizes is None else Ladder(study, allowance)


def new_run(study: Study, jobs: int | None, smaller_sizes: list[dict[str, Any]] | None = None) -> Run:
    config = study.config
    run = run_with(study, Allowance(0, config.train.steps, len(config.tokenizers), smaller_sizes=smaller_sizes))
    if config.has_quick_screen:
        _set_screen(run, quick_screen_models(len(config.tokenizers)) * config.train.alone_steps)
    if not config.budget:
        run.allowance = evolve(run.allowance, flops=round(_screen_flops(run) + default_flops(run, config.finals)))
        return run

    flops = budget_flops(run, config.budget, jobs, _screen_flops(run))
    if config.has_quick_screen:
        _set_screen(run, min(run.allowance.screen_steps, _steps_within(run, _MOST_SCREEN_SHARE * flops)))
    elif not config.finals and not config.is_set("train.steps"):
        _set_screen(run, _steps_within(run, flops))
    run.allowance = evolve(run.allowance, flops=round(flops))
    _refuse_too_little(run)
    return run


def default_flops(run: Run, finals: int) -> float:
    """For the models alone. Whoever limits their number has set the limit that counts."""
    if finals < MOST_FINALS:
        costliest = max(run.final_flops(name) for name in run.study.config.tokenizers)
        return finals * (costliest + run.closing_flops)
    return default_models(len(run.study.config.tokenizers)) * run.model_flops


def budget_flops(run: Run, text: str, jobs: int | None, screen_flops: float) -> float:
    """A budget that also has to cover `screen_flops`, in FLOPs."""
    amount, unit = parse_budget(text)
    if unit != "seconds":
        return amount * run.model_flops if unit == "models" else amount
    if has_remote_gpus(run.study.config):
        raise InputError("a budget in time is measured here, and the GPUs are elsewhere. Give it in models or FLOPs")
    pace = measure_pace(run, run.first_trials() if screen_flops else [run.alone_trial(run.reference_field[0], 0)])
    seconds = max(0.0, amount - FIXED_SECONDS)
    if not run.study.config.finals or seconds < screen_flops * pace.screen:
        return seconds / pace.screen
    return screen_flops + (seconds - screen_flops * pace.screen) * workers_of(run, jobs) / pace.alone


def _set_screen(run: Run, steps: float) -> None:
    run.allowance = evolve(run.allowance, screen_steps=max(1, int(steps)))


def _steps_within(run: Run, flops: float) -> int:
    """Of the longest screen that costs no more."""
    screens = run.first_trials()
    lengths = range(1, MOST_STEPS)
    return bisect(lengths, flops, key=lambda steps: sum(run.flops_of(evolve(each, steps=steps)) for each in screens))


def _screen_flops(run: Run) -> float:
    return sum(run.flops_of(trial) for trial in run.first_trials())


def _refuse_too_little(run: Run) -> None:
    config, needed, what = run.study.config, _screen_flops(run), "the screen"
    if config.finals:
        needed += fmean(map(run.final_flops, [config.baseline] if config.baseline else config.tokenizers))
        needed, what = needed + config.round_size * run.closing_flops, "the screen and one model alone"
    if run.allowance.flops < needed:
        raise InputError(
            f"a budget of {config.budget} pays for {run.allowance.flops / run.model_flops:.2g} models here, and {what} "
            f"would take {needed / run.model_flops:.2g}. Raise it, or lower --steps or the model's size"
        )
