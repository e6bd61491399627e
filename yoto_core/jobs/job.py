"""Following a rule: train the trials that it names, show it their results, and store what it concludes."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from attrs import evolve

from yoto_core.config.loading import preset_tables
from yoto_core.errors import Damaged, Interrupted
from yoto_core.events import Finished, Notice, Observer, Planned, Screened, Started
from yoto_core.jobs.devices import device_for, device_name, free_workers
from yoto_core.jobs.folders import changed_plugins
from yoto_core.jobs.observers import Observers
from yoto_core.jobs.signals import stop_requests
from yoto_core.jobs.trial import run_trial
from yoto_core.jobs.workers import WorkerPool
from yoto_core.plugins.factory import create
from yoto_core.result import RESULT_NAME, Result, Trial
from yoto_core.selection.ranking import TrialResult, seed_table
from yoto_core.selection.rules import Rule
from yoto_core.store.files import replacing, write_whole, writing
from yoto_core.store.folder import Folder
from yoto_core.store.log import Log
from yoto_core.store.outcome import MODEL_NAME, OUTCOME_FILES, read_outcome, save_outcome
from yoto_core.store.predictions import gather_predictions
from yoto_core.training.distributed import DistributedContext

# A model with less of both is trained sooner than a worker starts.
_ROWS_WORTH_A_WORKER, _FLOPS_WORTH_A_WORKER = 10_000, 1e11


def default_jobs(rule: Rule) -> int:
    """All the free cores or cards, unless the models are too quick to gain from them."""
    config = rule.study.config
    workers, rows = free_workers(config), config.train.alone_steps * config.train.batch_size
    if workers == 1 or rows >= _ROWS_WORTH_A_WORKER:
        return workers
    flops = rows * max(cost.flops_per_row for cost in rule.costs.values())
    return workers if flops >= _FLOPS_WORTH_A_WORKER else 1


def run_job(
    folder: Folder, rule: Rule, jobs: int | None, observers: Iterable[Observer], context: DistributedContext
) -> Result:
    config = rule.study.config
    if jobs is None:
        jobs = default_jobs(rule) if context.world_size == 1 else 1
    with ExitStack() as stack:
        context.on_main(lambda: stack.enter_context(folder.locked()))
        stop = stack.enter_context(stop_requests())
        plugins = [create("observer", name, config.plugins) for name in config.observers if context.is_main]
        listeners = Observers([*observers, *plugins] if context.is_main else [])
        stack.callback(listeners.close)
        pool = WorkerPool(folder.path, config, jobs)
        stack.callback(pool.close)
        return _Job(folder, rule, context, listeners, pool, stop).run()


class _Job:
    def __init__(
        self,
        folder: Folder,
        rule: Rule,
        context: DistributedContext,
        observers: Observers,
        pool: WorkerPool,
        stop: Callable[[], bool],
    ) -> None:
        self._folder, self._rule, self._context, self._pool = folder, rule, context, pool
        self._study, self._emit, self._stop = rule.study, observers.emit, stop
        self._device = device_for(rule.study.config.device)

    def run(self) -> Result:
        folder, context, trials = self._folder, self._context, self._folder.manifest.trials
        self._announce(trials)
        finished: list[TrialResult] = []
        while trials:
            self._train(trials)
            finished += context.on_main(partial(self._results, trials))
            if trials := context.on_main(partial(self._rule.next_trials, finished)):
                if context.is_main and (interim := self._rule.interim_result(finished)):
                    self._emit(Screened("", interim))
                self._emit(Planned("", {trial.label: trial.steps for trial in trials}))
        context.on_main(lambda: None if self._is_whole(folder.path) else self._conclude(finished))
        result = context.on_main(folder.result)
        self._emit(Finished("", result))
        return result

    def _announce(self, trials: Sequence[Trial]) -> None:
        study, config, steps = self._study, self._study.config, {trial.label: trial.steps for trial in trials}
        metric, device = study.metric, f"{device_name(self._device)} in {config.train.precision}"
        self._emit(
            Started(
                "",
                self._folder.path,
                self._rule.kind,
                config.tokenizers,
                metric.name,
                metric.higher_is_better,
                steps,
                device,
            )
        )
        about_steering = None if trials[0].alone else preset_tables(config.preset).get("notice")
        about_data = [*study.dataset.summary, *study.dataset.notes, *study.warnings(trials)]
        for text in [about_steering, *about_data, *changed_plugins(self._folder)]:
            if text:
                self._emit(Notice("", text))

    def _is_whole(self, path: Path) -> bool:
        """Whether this trial or job is finished. What is damaged is removed, and so computed again."""
        if not (path / RESULT_NAME).exists():
            return False
        try:
            read_outcome(path)
            for _ in Log(path).replay():
                pass
        except Damaged as error:
            self._emit(Notice("", f"{error}; computing it again"))
            with writing(path):
                for name in OUTCOME_FILES:
                    (path / name).unlink(missing_ok=True)
            return False
        return True

    def _results(self, trials: Sequence[Trial]) -> list[TrialResult]:
        return [TrialResult(trial, *read_outcome(self._folder.path / trial.folder)) for trial in trials]

    def _replay(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            for event in Log(self._folder.path / trial.folder, self._context.is_main).replay():
                self._emit(event)

    def _train(self, trials: Sequence[Trial]) -> None:
        context = self._context
        left = context.on_main(lambda: [each for each in trials if not self._is_whole(self._folder.path / each.folder)])
        self._replay(trial for trial in trials if trial not in left)
        if context.world_size == 1 and min(self._pool.size, len(left)) > 1:
            self._pool.train(left, self._emit, self._stop)
            return
        # The ranks train a screen together, and share the models alone out among them.
        self._one_by_one([trial for trial in left if not trial.alone], context)
        alone = [trial for trial in left if trial.alone]
        own = alone[context.rank :: context.world_size]
        stopped = False
        try:
            self._one_by_one(own, DistributedContext())
        except Interrupted:
            # Unlike an error, a stop waits for the other ranks to save.
            stopped = True
        if any(context.all_gather(stopped)):
            raise Interrupted
        self._replay(trial for trial in alone if trial not in own)

    def _one_by_one(self, trials: Sequence[Trial], context: DistributedContext) -> None:
        for trial in trials:
            run_trial(self._study, trial, self._folder.path, self._device, context, self._emit, self._stop)

    def _conclude(self, finished: Sequence[TrialResult]) -> None:
        path, result = self._folder.path, self._rule.result(finished)
        first, *rest = result.ranking
        if first.model_folder:
            with replacing(path / MODEL_NAME) as partial:
                shutil.copyfile(path / first.model_folder / MODEL_NAME, partial)
            result = evolve(result, ranking=[evolve(first, model_folder="."), *rest])
        write_whole(Log(path).path, b"".join(Log(path / each.trial.folder).path.read_bytes() for each in finished))
        gather_predictions(path, [path / each.trial.folder for each in finished])
        # As in the entries: the screen's scores, or for a candidate that was in none, those of its own models.
        screens = [each for each in finished if not each.trial.alone]
        screened = {name for each in screens for name in each.scores}
        full_size = [each for each in finished if not each.trial.model]
        scores = {name: seed_table(name, screens if name in screened else full_size) for name in result.order}
        save_outcome(path, result, scores)
