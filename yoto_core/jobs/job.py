"""Following a rule: train the trials that it names, show it their outcomes, and store what it concludes."""

import shutil
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import FrameType

from attrs import evolve

from yoto_core.config.loading import preset_tables
from yoto_core.errors import Damaged, InputError, Interrupted, RunFailed
from yoto_core.events import Finished, Notice, Observer, Planned, Screened, Started
from yoto_core.interfaces.executor import Executor, Stop
from yoto_core.jobs.devices import device_name, executor_of, free_workers, is_remote, training_device
from yoto_core.jobs.folders import changed_plugins
from yoto_core.jobs.leases import new_lease
from yoto_core.jobs.progress import Observers
from yoto_core.jobs.trial import run_trial
from yoto_core.jobs.work import FolderWork
from yoto_core.plugins.factory import create
from yoto_core.present.result import Result
from yoto_core.present.words import counted, once_each
from yoto_core.results.findings import RESULT_NAME
from yoto_core.results.trials import Role, Trial
from yoto_core.search.planner import Planner
from yoto_core.search.ranking import seed_table
from yoto_core.search.recommendation import with_advice
from yoto_core.search.rules import Rule
from yoto_core.store.checkpoints import Checkpoints
from yoto_core.store.checksums import discard
from yoto_core.store.files import replacing, write_whole
from yoto_core.store.folder import Folder
from yoto_core.store.log import Clock, Log
from yoto_core.store.outcome import (
    MODEL_NAME,
    OUTCOME_FILES,
    TrialOutcome,
    read_outcome,
    read_trial,
    replace_result,
    save_outcome,
)
from yoto_core.store.predictions import gather_predictions
from yoto_core.store.sharing import settings_to_share
from yoto_core.training.distributed import DistributedContext

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)

# A model with less of both is trained sooner than a worker starts.
_ROWS_WORTH_A_WORKER, _FLOPS_WORTH_A_WORKER = 10_000, 1e11
# A cluster is shared, so a large sweep takes more of it only if it is asked to.
_REMOTE_WORKERS = 16


def default_jobs(planner: Planner) -> int:
    """All the free cores or GPUs, unless the models are too quick to gain from them."""
    config = planner.study.config
    if is_remote(config):
        return max(_REMOTE_WORKERS, config.round_size)
    workers, rows = free_workers(config), config.train.alone_steps * config.train.batch_size
    if workers == 1 or rows >= _ROWS_WORTH_A_WORKER:
        return workers
    flops = rows * max(cost.flops_per_row for cost in planner.costs.values())
    return workers if flops >= _FLOPS_WORTH_A_WORKER else 1


def workers_of(rule: Rule, jobs: int | None) -> int:
    return min(jobs or default_jobs(rule.planner), rule.widest_round)


def run_job(
    folder: Folder,
    rule: Rule,
    jobs: int | None,
    observers: Iterable[Observer],
    context: DistributedContext,
    began: float,
) -> Result:
    """`began` is the monotonic time from before the data was read."""
    config, executor = rule.study.config, executor_of(rule.study.config)
    if executor.is_remote and context.world_size > 1:
        raise InputError(f"executor {config.executor!r} starts its own workers, so start yoto without torchrun")
    with ExitStack() as stack:
        context.on_main(lambda: stack.enter_context(folder.locked()))
        if backbone := config.model.backbone:
            context.on_main(create("backbone", backbone, config.plugins).fetch)
        lease = context.on_main(lambda: stack.enter_context(new_lease(folder.path)))
        work = FolderWork(folder.path, rule.study, workers_of(rule, jobs) if context.world_size == 1 else 1, lease)
        stop = stack.enter_context(stop_requests())
        plugins = [create("observer", name, config.plugins) for name in config.observers if context.is_main]
        listeners = Observers([*observers, *plugins] if context.is_main else [])
        stack.callback(listeners.close)
        stack.callback(executor.close)
        executor.start(work)
        return _RunningJob(folder, rule, context, listeners, executor, work, stop, Clock(folder.path, began)).run()


class _RunningJob:
    def __init__(
        self,
        folder: Folder,
        rule: Rule,
        context: DistributedContext,
        observers: Observers,
        executor: Executor,
        work: FolderWork,
        stop: Stop,
        clock: Clock,
    ) -> None:
        self._folder, self._rule, self._context, self._executor, self._work = folder, rule, context, executor, work
        self._study, self._emit, self._stop = rule.study, observers.emit, stop
        config = rule.study.config
        self._device = training_device(config)
        name = "a GPU" if executor.is_remote and work.needs_gpu else device_name(self._device)
        self._where = f"{name} in {config.train.precision}"
        self._clock = clock
        self._rounds: list[dict[str, int]] = []
        # Those that the executor has been given, and has not ended.
        self._running: Sequence[Trial] = []

    def run(self) -> Result:
        folder, context = self._folder, self._context
        self._announce(folder.manifest.trials)
        context.on_main(lambda: self._work.lease.wait_for_earlier_workers(self._emit, self._stop))
        if folder.manifest.trials[0].folder != "." and context.on_main(partial(self._is_whole, folder.path)):
            # The verdict stands, and only some of its trials' files are damaged.
            trials = context.on_main(folder.result).trials
            self._begin(trials)
            self._wait_for(trials)
        else:
            outcomes = self._follow_the_rule(folder.manifest.trials)
            context.on_main(partial(self._conclude, outcomes))
        result = context.on_main(folder.result)
        context.on_main(partial(self._clear_checkpoints, result.trials))
        self._emit(Finished("", result))
        return result

    def _follow_the_rule(self, trials: Sequence[Trial]) -> list[TrialOutcome]:
        """Gives each model's latest outcome, in the order in which they were first named."""
        context, rule = self._context, self._rule
        latest: dict[str, TrialOutcome] = {}
        self._begin(trials)
        while trials:
            try:
                self._wait_for(trials)
            finally:
                if context.is_main:
                    self._clock.save()
            self._rounds.append({trial.label: trial.last_step for trial in trials})
            latest |= {outcome.trial.folder: outcome for outcome in context.on_main(partial(self._outcomes, trials))}
            outcomes = list(latest.values())
            started, trials = context.on_main(partial(rule.next_trials, outcomes))
            if started:
                if context.is_main and (interim := rule.interim_result(outcomes)):
                    self._emit(Screened("", interim))
                self._emit(Planned("", {trial.label: trial.last_step for trial in started}, rule.share_spent(outcomes)))
                self._begin(started)
        return list(latest.values())

    def _announce(self, trials: Sequence[Trial]) -> None:
        study, config, steps = self._study, self._study.config, {trial.label: trial.last_step for trial in trials}
        metric = study.metric
        self._emit(
            Started(
                "",
                self._folder.path,
                self._rule.kind,
                config.tokenizers,
                metric.name,
                metric.higher_is_better,
                steps,
                self._where,
                settings_to_share(config),
            )
        )
        about_steering = None if trials[0].alone else preset_tables(config.preset).get("notice")
        about_data = [*study.dataset.summary, *once_each([*study.dataset.notes, *study.warnings(trials)])]
        for text in [about_steering, self._about_idle_workers(), *about_data, *changed_plugins(self._folder)]:
            if text:
                self._emit(Notice("", text))

    def _about_idle_workers(self) -> str | None:
        config = self._study.config
        if self._rule.kind != "run" or not config.finals:
            return None
        at_once = f"The search trains {counted(config.round_size, 'model')} at once."
        if self._executor.is_remote:
            return None if config.is_set("round_size") else f"{at_once} To use more workers, raise round_size."
        gpus = max(self._context.world_size, free_workers(config)) if self._device.type == "cuda" else 1
        if config.round_size < gpus:
            return f"{at_once} To use {gpus} GPUs: --set round_size={gpus}"
        return None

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
            for kept in discard(path, OUTCOME_FILES):
                self._emit(Notice("", f"A file that yoto cannot show it wrote is kept as {kept}."))
            return False
        return True

    def _is_done(self, trial: Trial) -> bool:
        return self._is_whole(self._folder.path / trial.folder) or read_trial(self._folder.path, trial) is not None

    def _outcomes(self, trials: Sequence[Trial]) -> list[TrialOutcome]:
        outcomes = []
        for trial in trials:
            if (outcome := read_trial(self._folder.path, trial)) is None:
                raise RunFailed(f"the executor came back before {trial.label or 'the screen'} was trained")
            outcomes.append(outcome)
        return outcomes

    def _replay(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            for event in Log(self._folder.path / trial.folder, self._context.is_main).replay():
                if getattr(event, "step", 0) <= trial.last_step:
                    self._emit(event)

    def _begin(self, trials: Sequence[Trial]) -> None:
        left = self._context.on_main(lambda: [trial for trial in trials if not self._is_done(trial)])
        self._replay(trial for trial in trials if trial not in left)
        self._running = [*self._running, *left]

    def _wait_for(self, trials: Sequence[Trial]) -> None:
        while awaited := [trial for trial in trials if trial in self._running]:
            queue = [*awaited, *(trial for trial in self._running if trial not in awaited)]
            if self._context.world_size > 1:
                self._train_on_ranks(queue)
                self._running = []
            else:
                self._running = self._executor.advance(self._work, queue, self._emit, self._stop)

    def _train_on_ranks(self, trials: Sequence[Trial]) -> None:
        """The ranks of torchrun train a screen together, and share the models alone out among them."""
        context = self._context
        for trial in trials:
            if not trial.alone:
                run_trial(self._study, trial, self._folder.path, self._device, context, self._emit, self._stop)
        alone = [trial for trial in trials if trial.alone]
        rank_trials = alone[context.rank :: context.world_size]
        stopped = False
        try:
            for trial in rank_trials:
                self._work.train(trial, self._emit, self._stop)
        except Interrupted:
            # Unlike an error, a stop waits for the other ranks to save.
            stopped = True
        if any(context.all_gather(stopped)):
            raise Interrupted
        self._replay(trial for trial in alone if trial not in rank_trials)

    def _clear_checkpoints(self, trials: Sequence[Trial]) -> None:
        """Those of the models that the search stopped and never took further."""
        for trial in trials:
            Checkpoints(self._folder.path / trial.folder).clear()

    def _completed(self, result: Result, outcomes: Sequence[TrialOutcome]) -> Result:
        result = with_advice(result, self._rule.planner, outcomes)
        return evolve(result, rounds=self._rounds, device=self._where, seconds=self._clock.seconds)

    def _conclude(self, outcomes: Sequence[TrialOutcome]) -> None:
        path = self._folder.path
        if self._folder.finished:
            # Its only trial has written the job's files.
            replace_result(path, self._completed(self._folder.result(), outcomes))
            return
        result = self._completed(self._rule.result(outcomes), outcomes)
        first, *rest = result.ranking
        if first.model_folder:
            with replacing(path / MODEL_NAME) as partial:
                shutil.copyfile(path / first.model_folder / MODEL_NAME, partial)
            result = evolve(result, ranking=[evolve(first, model_folder="."), *rest])
        write_whole(
            Log(path).path, b"".join(Log(path / outcome.trial.folder).path.read_bytes() for outcome in outcomes)
        )
        gather_predictions(path, [path / outcome.trial.folder for outcome in outcomes])
        # As in the entries: the screen's scores, or for a candidate that was in none, those of its own models.
        screens = [outcome for outcome in outcomes if not outcome.trial.alone]
        screened = {name for screen in screens for name in screen.scores}
        full_size = [outcome for outcome in outcomes if outcome.trial.role is not Role.SMALLER]
        scores = {name: seed_table(name, screens if name in screened else full_size) for name in result.order}
        save_outcome(path, result, scores)


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Ctrl-C or SIGTERM asks to save and stop. A second Ctrl-C stops at once, at the last checkpoint."""
    received: list[int] = []

    def handle(number: int, _: FrameType | None) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    on_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handle) for number in _STOP_SIGNALS if on_main_thread}
    try:
        yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
