"""Making a run's budget from what its user asks for: its FLOPs, the length of its screen, and its ladder of sizes."""

from bisect import bisect
from statistics import fmean

from attrs import asdict, evolve

from yoto_core.config.scaling import larger_sizes, resized, smaller_sizes
from yoto_core.config.schema import MOST_STEPS, parse_budget
from yoto_core.config.target import SIZE_SETTINGS, size_settings
from yoto_core.data.study import Study
from yoto_core.errors import InputError
from yoto_core.jobs.devices import has_remote_gpus, resolve_auto
from yoto_core.jobs.job import default_jobs
from yoto_core.jobs.planning import plan_job
from yoto_core.jobs.timing import FIXED_SECONDS, measure_pace, overhead_for
from yoto_core.present.words import counted
from yoto_core.results.trials import Trial
from yoto_core.search.budget import Budget, quick_screen_models
from yoto_core.search.fidelities import Fidelity, SizeSettings, fidelity_for
from yoto_core.search.planner import Planner
from yoto_core.search.run import Run, widest_round
from yoto_core.search.unjudged import has_sizes

_MOST_SCREEN_SHARE = 0.2
_MOST_SMALLER_SIZES = 2
# A larger size is worth it only if the budget takes this many candidates there.
_FEWEST_AT_THE_TOP = 4


def new_run(study: Study, jobs: int | None) -> Run:
    """With a target, it climbs as high as its budget reaches."""
    config = study.config
    if not (config.target and config.finals and has_sizes(study)):
        return Run(study, _new_budget(study, jobs, None))
    below = [size_settings(size) for size in smaller_sizes(config)]
    run = Run(study, _new_budget(study, jobs, below[-_MOST_SMALLER_SIZES:]))
    below.append({key: value for key, value in asdict(config.model).items() if key in ("size", *SIZE_SETTINGS)})
    for size in map(size_settings, larger_sizes(config)):
        larger = _at_size(study, size, jobs)
        # One size shows no trend, so without a budget there is always a second.
        if not config.budget:
            return run if len(below) > 1 else Run(larger, _new_budget(larger, jobs, below))
        taller = Run(larger, evolve(run.budget, smaller_sizes=below[-_MOST_SMALLER_SIZES:]))
        if not _is_within_reach(taller):
            break
        run = taller
        below.append(size)
    return run


def _new_budget(study: Study, jobs: int | None, smaller: list[SizeSettings] | None) -> Budget:
    config, steps = study.config, study.config.train.steps
    planner = Planner(study, overhead=overhead_for(config, config.budget))
    if config.has_quick_screen:
        steps = max(1, int(quick_screen_models(len(config.tokenizers)) * config.train.alone_steps))
    flops = 0.0
    if config.budget:
        flops, planner = budget_flops(planner, config.budget, jobs, planner.screens(steps))
        if config.has_quick_screen:
            steps = min(steps, _screen_steps_within(planner, steps, _MOST_SCREEN_SHARE * flops))
        elif not config.finals and not config.is_set("train.steps"):
            steps = _screen_steps_within(planner, steps, flops)
        _refuse_too_little(fidelity_for(planner, smaller), planner.screens(steps), flops)
    return Budget(
        round(flops), steps, screened=len(config.tokenizers), smaller_sizes=smaller, overhead=planner.overhead
    )


def budget_flops(planner: Planner, text: str, jobs: int | None, screens: list[Trial]) -> tuple[float, Planner]:
    """A budget that also has to cover `screens`, as `Budget.flops`, and the planner that charges trials to it."""
    config, (amount, unit) = planner.study.config, parse_budget(text)
    if unit != "seconds":
        return amount * planner.model_flops if unit == "models" else amount, planner
    if has_remote_gpus(config):
        raise InputError("a budget in time is measured here, and the GPUs are elsewhere. Give it in models or FLOPs")
    pace = measure_pace(planner, screens)
    screening = planner.time(*screens) * pace.screen + len(screens) * pace.a_trial
    workers = min(jobs or default_jobs(planner), widest_round(config))
    overhead = evolve(planner.overhead, per_trial=pace.a_trial / pace.alone, workers=workers)
    planner = Planner(planner.study, len(planner.reference_field), overhead)
    seconds = max(0.0, amount - FIXED_SECONDS)
    if not config.finals or seconds < screening:
        return seconds / pace.screen, planner
    return planner.time(*screens) + (seconds - screening) * workers / pace.alone, planner


def _screen_steps_within(planner: Planner, usual_steps: int, flops: float) -> int:
    """Of the longest screen that costs no more."""
    screens = planner.screens(usual_steps)

    def cost(steps: int) -> float:
        return planner.charge(*(evolve(screen, steps=steps) for screen in screens))

    return max(1, bisect(range(1, MOST_STEPS), flops, key=cost))


def _refuse_too_little(fidelity: Fidelity, screens: list[Trial], flops: float) -> None:
    planner, config = fidelity.planner, fidelity.planner.study.config
    needed, what = planner.charge(*screens), "the screen"
    if config.finals:
        needed += fmean(map(fidelity.charge, [config.baseline] if config.baseline else config.tokenizers))
        what = "the screen and one model alone"
    if flops < needed:
        paid_for = counted(float(f"{flops / planner.model_charge:.2g}"), "model")
        raise InputError(
            f"a budget of {config.budget} pays for {paid_for} here, and {what} "
            f"would take {needed / planner.model_charge:.2g}. Raise it, or lower --steps or the model's size"
        )


def _at_size(study: Study, size: SizeSettings, jobs: int | None) -> Study:
    config = resized(study.config, size)
    if not config.is_set("threads"):
        config = evolve(config, threads=0)
    return evolve(study, config=resolve_auto(config, jobs))


def _is_within_reach(run: Run) -> bool:
    names = run.study.config.tokenizers
    at_the_top = min(_FEWEST_AT_THE_TOP, len(names))
    climbs = at_the_top + (len(names) - at_the_top) * run.fidelity.rungs[0]
    if run.planner.charge(*run.first_trials()) + climbs * fmean(map(run.fidelity.charge, names)) > run.budget.flops:
        return False
    try:
        plan_job(run)
    except InputError:
        # It does not fit in memory.
        return False
    return True
