"""What a job will train and what that should cost, before anything is written."""

from collections.abc import Callable
from math import ceil
from statistics import fmean
from typing import Any

from attrs import asdict, evolve, frozen

from yoto_core.config.schema import Config, parse_budget
from yoto_core.errors import InputError
from yoto_core.jobs.devices import has_remote_gpus, model_file_bytes, refuse_if_too_large, trained_bytes, weight_bytes
from yoto_core.jobs.job import workers_of
from yoto_core.jobs.timing import FIXED_SECONDS, measure_pace
from yoto_core.model.backbones import outline_backbone
from yoto_core.model.costs import Cost
from yoto_core.results.findings import JobKind
from yoto_core.results.trials import Trial
from yoto_core.search.rules import Rule
from yoto_core.search.run import Run
from yoto_core.store.checkpoints import KEPT_CHECKPOINTS

# A model that is raced is a trial for each of its five rungs, and a repeat is one.
_TRIALS_A_MODEL = 3


@frozen
class Plan:
    """`trials` are the first; in a run, the search names the rest."""

    kind: JobKind
    config: Config
    metric: str
    problems: dict[str, int]
    # What the task's examples are called.
    unit: str
    notes: list[str]
    candidates: dict[str, Cost]
    trials: list[Trial]
    # Of the largest model.
    vocabulary: int
    parameters: int
    # Of the first trials, with equal shares and no pruning.
    training_flops: int
    # Of the whole job, evaluation included: with one model after the screen, and with all of the budget spent.
    least_flops: int
    most_flops: int
    # Of an average candidate trained alone, evaluation included.
    model_flops: int
    # Of a sweep with the same settings and seeds.
    sweep_flops: int
    # At its fullest, of checkpoints and kept models. The copy of the data comes on top.
    disk_bytes: int | None = None
    # On this machine, if all of the budget is spent.
    seconds: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"config": self.config.to_dict()}


def plan_job(rule: Rule, ranks: int = 1, must_fit: bool = True) -> Plan:
    study, planner = rule.study, rule.planner
    config, dataset = study.config, study.dataset
    if config.train.batch_size < ranks:
        raise InputError(f"train.batch_size must be at least the {ranks} ranks, not {config.train.batch_size}")
    backbone = outline_backbone(config.model, config.plugins)
    if must_fit:
        refuse_if_too_large(config, backbone, weight_bytes(config, backbone, None, None), 0, ranks)
    trials, costs = rule.first_trials(), planner.costs
    kinds = {tuple(trial.tokenizers): trial for trial in trials}
    if isinstance(rule, Run) and config.finals:
        largest = max(costs, key=lambda name: costs[name].vocabulary)
        kinds[largest,] = planner.alone(largest, config.seed)
    size = 0
    for names, trial in kinds.items():
        vocabulary = study.vocabulary(names)
        size = max(size, len(vocabulary))
        if must_fit:
            tokens = fmean(costs[name].tokens_per_example for name in names)
            weights = weight_bytes(config, backbone, vocabulary, trial)
            refuse_if_too_large(config, backbone, weights, tokens, 1 if trial.alone else ranks)

    alone = [planner.training_flops(planner.alone(name, config.seed)) for name in costs]
    first = planner.flops(*trials)
    least = most = first
    if isinstance(rule, Run) and config.finals:
        least = first + min(map(planner.flops_alone, costs))
        most = first + _after_the_screen(rule, planner.flops)
    return Plan(
        rule.kind,
        config,
        study.metric.name,
        {name: len(getattr(dataset, name)) for name in ("train", "validation", "test")},
        study.objective.unit,
        [*dataset.summary, *dataset.notes, *study.warnings(trials)],
        costs,
        trials,
        size,
        sum(parameter.numel() for parameter in backbone.parameters())
        + (1 if backbone.ties_embeddings else 2) * size * backbone.width,
        round(sum(map(planner.training_flops, trials))),
        round(least),
        round(most),
        round(planner.model_flops),
        round(config.seeds * sum(alone)),
    )


def _disk_bytes(rule: Rule, plan: Plan, workers: int) -> int:
    """A model that is stopped keeps its checkpoints until the job ends."""
    planner, config, models = rule.planner, plan.config, plan.most_flops / plan.model_flops
    largest = max(planner.costs, key=lambda name: planner.costs[name].vocabulary)
    unfinished, kept = workers, sum(trial.keeps_model for trial in plan.trials)
    if isinstance(rule, Run) and config.finals:
        unfinished = min(len(config.tokenizers), config.finals, ceil(models / rule.fidelity.rungs[0]))
        # The winner's is copied.
        kept += min(config.finals, ceil(models)) + 1
    backbone, vocabulary = outline_backbone(config.model, config.plugins), rule.study.vocabulary([largest])
    checkpoint = trained_bytes(config, backbone, vocabulary, planner.alone(largest, config.seed))
    return unfinished * KEPT_CHECKPOINTS * checkpoint + kept * model_file_bytes(backbone, vocabulary)


def _after_the_screen(run: Run, measure: Callable[[Trial], float]) -> float:
    """What the rest of its budget buys. That is a mean of ratios, since it buys more of the cheaper models."""
    planner = run.planner
    models = [planner.alone(name, 0) for name in planner.reference_field]
    left = run.budget.flops - planner.charge(*run.first_trials())
    return left * fmean(measure(model) / planner.charge(model) for model in models)


def timed_plan(rule: Rule, jobs: int | None) -> Plan:
    """For a dry run, which may be of a job that does not fit this machine."""
    plan = plan_job(rule, must_fit=False)
    planner, workers = rule.planner, workers_of(rule, jobs)
    plan = evolve(plan, disk_bytes=_disk_bytes(rule, plan, workers))
    if has_remote_gpus(rule.study.config):
        return plan
    if planner.overhead.is_charged and plan.config.finals:
        # The finals were made to fill that time.
        return evolve(plan, seconds=parse_budget(plan.config.budget).amount)
    screens = [trial for trial in plan.trials if not trial.alone]
    pace, alone = measure_pace(planner, screens), planner.time(*(trial for trial in plan.trials if trial.alone))
    if isinstance(rule, Run) and plan.config.finals:
        alone = _after_the_screen(rule, planner.time)
    if not planner.overhead.is_charged:
        # Under a budget in time, `planner.time` has counted this.
        alone += _trials_in(plan) * pace.a_trial / pace.alone
    screening = planner.time(*screens) * pace.screen / min(workers, len(screens) or 1)
    return evolve(plan, seconds=FIXED_SECONDS + screening + alone * pace.alone / workers)


def _trials_in(plan: Plan) -> float:
    if plan.kind == Run.kind and plan.config.finals:
        return _TRIALS_A_MODEL * plan.most_flops / plan.model_flops
    return len(plan.trials)
