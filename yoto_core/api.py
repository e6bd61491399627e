"""Starting and continuing jobs from Python. The commands of the same names call these.

`jobs` is how many models train at once; None takes all the free cores or GPUs. It changes no result.
"""

import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from attrs import asdict, evolve

from yoto_core.config.backbones import name_after
from yoto_core.config.loading import job_overrides, load_config, with_settings, with_tokenizers
from yoto_core.config.overrides import with_overrides
from yoto_core.config.schema import LARGEST_SEED, Config
from yoto_core.data.study import new_study, with_fitted_tokenizers
from yoto_core.errors import Damaged, InputError
from yoto_core.events import Observer
from yoto_core.jobs.budgets import new_run
from yoto_core.jobs.devices import resolve_auto, with_supported_precision
from yoto_core.jobs.extending import extended_run
from yoto_core.jobs.folders import create_folder, reopen_study, stored_rule
from yoto_core.jobs.job import run_job
from yoto_core.jobs.planning import Plan, plan_job, timed_plan
from yoto_core.jobs.timing import overhead_for
from yoto_core.present.result import Result
from yoto_core.results.findings import JobKind
from yoto_core.search.planner import Planner
from yoto_core.search.rules import Rule, Sweep
from yoto_core.search.run import Run
from yoto_core.search.verification import Verify, with_sizes
from yoto_core.store.data_files import MovedFiles
from yoto_core.store.folder import Folder
from yoto_core.store.manifest import Origin
from yoto_core.store.outcome import read_outcome, read_trial
from yoto_core.store.staging import refuse_if_used
from yoto_core.training.distributed import DistributedContext

Settings = Mapping[str, Any] | Config | None
Files = MovedFiles | None

_LEADERS = 2


def _new_rule(kind: JobKind, settings: Settings, jobs: int | None, *, dry_run: bool = False) -> Rule:
    config = settings if isinstance(settings, Config) else load_config(settings)
    if kind != Run.kind and config.budget:
        raise InputError("a sweep trains every candidate, so it takes no budget")
    study = new_study(resolve_auto(config, jobs), dry_run=dry_run)
    return new_run(study, jobs) if kind == Run.kind else Sweep(Planner(study, overhead=overhead_for(study.config, "")))


def _job_config(folder: Folder, files: Files = None) -> Config:
    """A job's settings, with its data located and with what its user set."""
    config = folder.config_with_data(files)
    return with_overrides(config, job_overrides(folder.path, config.to_dict()) or {})


def _moved(config: Config, device: str | None, executor: str | None) -> Config:
    config = evolve(config, device=device or config.device, executor=executor or config.executor)
    return with_supported_precision(config)


def _start(out: Path, create: Callable[[int], Rule], jobs: int | None, observers: Iterable[Observer]) -> Result:
    """`create` makes the folder, given the ranks. Only one calls it: fitting need not give the same tokens twice."""
    context, made, began = DistributedContext.from_environment(), [], time.monotonic()
    with context.abandoned_on_error():
        context.on_main(lambda: refuse_if_used(out))
        context.on_main(lambda: made.append(create(context.world_size)))
        folder = Folder(out)
        rule = made[0] if made else stored_rule(folder, reopen_study(folder, _job_config(folder)))
        return run_job(folder, rule, jobs, observers, context, began)


def _created(out: str | Path, rule: Rule, ranks: int) -> Rule:
    search = asdict(rule.budget) if isinstance(rule, Run) else {}
    origin = rule.origin if isinstance(rule, Verify) else None
    create_folder(Path(out), rule.study, rule.kind, plan_job(rule, ranks).trials, search=search, origin=origin)
    return rule


def plan(settings: Settings = None, kind: JobKind = "run", *, jobs: int | None = None) -> Plan:
    """What `run` or `sweep` would do, and how long it would take here. Nothing is written."""
    return timed_plan(_new_rule(kind, settings, jobs, dry_run=True), jobs)


def run(
    out: str | Path, settings: Settings = None, *, jobs: int | None = None, observers: Iterable[Observer] = ()
) -> Result:
    """Screen the candidates in one shared model, then train those who might win alone.

    Args:
        out: a new folder.
        settings: dotted names, such as {"task": "multiplication", "budget": "10min"}.
    """
    return _start(Path(out), lambda ranks: _created(out, _new_rule("run", settings, jobs), ranks), jobs, observers)


def sweep(
    out: str | Path, settings: Settings = None, *, jobs: int | None = None, observers: Iterable[Observer] = ()
) -> Result:
    """Train each candidate alone, once for each seed: the ground truth."""
    return _start(Path(out), lambda ranks: _created(out, _new_rule("sweep", settings, jobs), ranks), jobs, observers)


def _on_unused_seeds(config: Config, used: set[int]) -> Config:
    """Counting up from the job's own, so that a line of verifications never comes back to an earlier one's seeds."""
    first = config.seed
    while not used.isdisjoint(range(first, first + config.seeds)):
        first = (first + 1) % (LARGEST_SEED + 1)
    return evolve(config, seed=first)


def _verification(
    run: str | Path,
    settings: Mapping[str, Any] | None,
    top: int | None,
    tokenizers: Iterable[str],
    models: Iterable[str],
    files: Files,
    jobs: int | None,
) -> Verify:
    source = Folder(run)
    result, config, names = source.result(), _job_config(source, files), list(tokenizers)
    if top is not None and top < 1:
        raise InputError(f"top must be at least 1, not {top}")
    if result.winner is None and not names:
        raise InputError(f"{run} learned nothing, so it has no leaders. Run it for more steps, or name a --tokenizer")
    settings, smaller = with_sizes(config, settings or {}, models)
    if top is None:
        finalists = sum(entry.alone is not None for entry in result.ranking)
        # One that trails in a small model can be near the top in a large one.
        top = max(_LEADERS, finalists) if smaller else _LEADERS
    names = names or [entry.name for entry in result.ranking[:top] if entry.score is not None]
    config = with_tokenizers(config, [*names, *filter(None, [config.baseline])])
    before, config = config, resolve_auto(with_settings(config, settings), jobs)
    used_seeds = {trial.seed for trial in result.trials if trial.alone}
    if source.manifest.origin:
        used_seeds.update(source.manifest.origin.seeds)
    if "seed" not in settings:
        config = _on_unused_seeds(config, used_seeds)
    known = [name for name in config.tokenizers if name in result.order]
    study = with_fitted_tokenizers(evolve(reopen_study(source, evolve(config, tokenizers=known)), config=config))
    winner = result.winner and name_after(result.winner, before, config)
    return Verify(Planner(study), Origin(winner, result.total_flops, sorted(used_seeds)), smaller)


def verify(
    run: str | Path,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    top: int | None = None,
    tokenizers: Iterable[str] = (),
    models: Iterable[str] = (),
    files: Files = None,
    jobs: int | None = None,
    observers: Iterable[Observer] = (),
) -> Result:
    """Train a run's `top` leaders, or else `tokenizers`, and its baseline, each alone.

    `settings` may change the seeds, the model and the training. Unless they name a `seed`, the seeds are ones on which
    the run trained no model alone. With several `models`, such as ["tiny", "4x128"], each candidate is trained at
    each size, and the result has `trends`. `top` is 2 by default, or with several `models` all of the run's finalists.
    """

    def create(ranks: int) -> Rule:
        return _created(out, _verification(run, settings, top, tokenizers, models, files, jobs), ranks)

    return _start(Path(out), create, jobs, observers)


def plan_verify(
    run: str | Path,
    settings: Mapping[str, Any] | None = None,
    *,
    top: int | None = None,
    tokenizers: Iterable[str] = (),
    models: Iterable[str] = (),
    files: Files = None,
) -> Plan:
    """What `verify` would do. Nothing is trained or written."""
    return timed_plan(_verification(run, settings, top, tokenizers, models, files, None), None)


def extend(
    run: str | Path,
    out: str | Path,
    *,
    tokenizers: Iterable[str] = (),
    finals: int | None = None,
    budget: str | None = None,
    files: Files = None,
    device: str | None = None,
    executor: str | None = None,
    jobs: int | None = None,
    observers: Iterable[Observer] = (),
) -> Result:
    """Go on from a finished run in a new folder, with every model that it has.

    Args:
        tokenizers: new candidates. They go straight to the finals.
        finals: most further models.
        budget: for the further models, such as "10min". If the verdict is settled and nobody is added, the search
            goes on until this or `finals` is spent.
    """

    def create(_: int) -> Rule:
        source = Folder(run)
        before = _job_config(source, files)
        before = _moved(before, device, executor)
        return extended_run(source, before, Path(out), list(tokenizers), finals, budget or "", jobs)

    return _start(Path(out), create, jobs, observers)


def resume(
    folder: str | Path,
    *,
    files: Files = None,
    device: str | None = None,
    executor: str | None = None,
    micro_batch: int | None = None,
    jobs: int | None = None,
    observers: Iterable[Observer] = (),
) -> Result:
    """Continue a job, or compute its damaged files again. `files` says where data has moved: {"data": "sums.csv"}."""
    context, began = DistributedContext.from_environment(), time.monotonic()
    with context.abandoned_on_error():
        opened = Folder(folder)
        if result := context.on_main(lambda: _whole_result(opened)):
            return result
        config = _job_config(opened, files)
        train = evolve(config.train, micro_batch=micro_batch or config.train.micro_batch)
        config = _moved(evolve(config, train=train), device, executor)
        return run_job(opened, stored_rule(opened, reopen_study(opened, config)), jobs, observers, context, began)


def _whole_result(folder: Folder) -> Result | None:
    folder.tokenizer_states()
    if not folder.finished:
        return None
    folder.check_problem_files()
    with suppress(Damaged):
        result = folder.result()
        read_outcome(folder.path)
        if all(read_trial(folder.path, trial) for trial in result.trials):
            return result
    return None
