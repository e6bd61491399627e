"""How well a run's ranking matches a sweep's."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

import cattrs
import numpy as np
import scipy
from attrs import astuple, define, evolve

from yoto_core.errors import InputError
from yoto_core.migrations import results as migrations
from yoto_core.plugins.factory import table_name
from yoto_core.present.result import Result
from yoto_core.present.words import counted, listed
from yoto_core.results.findings import FORMAT
from yoto_core.results.trials import Flops
from yoto_core.store.checksums import checked, write_checksums
from yoto_core.store.files import read_json, write_json
from yoto_core.store.folder import Folder
from yoto_core.store.manifest import refuse_newer_format
from yoto_core.store.sharing import without_data
from yoto_core.store.staging import new_folder

COMPARISON_NAME = "comparison.json"


@define
class Agreement:
    """None where a correlation is undefined: fewer than three candidates, or all alike."""

    pearson: float | None
    spearman: float | None
    kendall: float | None


@define(kw_only=True)
class Comparison:
    format: int = FORMAT
    kind: str = "comparison"
    metric: str
    # Those that both scored, in the run's order. Every finding is about these.
    candidates: list[str]
    # For the ranking metric the rank correlations use each ranking's order; all others, the scores.
    agreement: dict[str, Agreement]
    # Of the screen's own order, where finals changed it.
    screen_agreement: Agreement | None
    # The sweep's first, and those that it cannot tell from it. Empty if it learned nothing.
    best_alone: list[str]
    # None unless the sweep has a single best.
    true_best: str | None
    # Of the sweep's first.
    best_in_top_two: bool
    # Also true if the top two hold one that the sweep cannot tell from its best.
    best_or_tied_in_top_two: bool
    # The best score alone, less that of the run's winner alone. None if the run has no winner.
    regret: float | None
    # Of one seed of the sweep, for the run's candidates only.
    sweep_flops: Flops
    # The whole run against that, in training and with evaluation. Below 0 if the run cost more.
    flops_saved: float
    flops_saved_with_evaluation: float
    # The mean Spearman correlation between two seeds of the sweep. None with one seed.
    seed_agreement: float | None
    # The candidates whose scores date from a cut, and its step.
    scored_at_cut: dict[str, int]
    run_model: str
    sweep_model: str
    notes: list[str]
    run: Result
    sweep: Result

    def to_dict(self) -> dict[str, Any]:
        return cattrs.unstructure(self)


def agreement(first: Sequence[float], second: Sequence[float]) -> Agreement:
    if len(first) < 3 or len(set(first)) < 2 or len(set(second)) < 2:
        return Agreement(None, None, None)
    # Errors can pass 1e200, and their squares would overflow.
    scaled = [np.array(values) / np.abs(values).max() for values in (first, second)]
    return Agreement(
        float(np.corrcoef(*scaled)[0, 1]),
        float(scipy.stats.spearmanr(first, second).statistic),
        float(scipy.stats.kendalltau(first, second).statistic),
    )


def _refuse_other_problems(run: Folder, sweep: Folder) -> None:
    def facts(folder: Folder) -> dict[str, Any]:
        config, table = folder.config, table_name(folder.config.task)
        hashes = {key: f"a file with hash {digest[:12]}" for key, digest in folder.manifest.files.items()}
        settings = {f"{table}.{key}": value for key, value in (config.plugins.get(table, {}) | hashes).items()}
        return {"task": config.task, **settings, "data_seed": config.data_seed}

    first, second = facts(run), facts(sweep)
    if run.manifest.problems == sweep.manifest.problems and run.manifest.files == sweep.manifest.files:
        return
    for key in first | second:
        if first.get(key) != second.get(key):
            raise InputError(
                f"these were not trained on the same problems: {key} is {first.get(key)} in {run.path} "
                f"and {second.get(key)} in {sweep.path}"
            )
    raise InputError(f"task {run.config.task!r} gave {run.path} and {sweep.path} different problems")


def _model_label(folder: Folder) -> str:
    if backbone := folder.config.model.backbone:
        return backbone
    shape = folder.config.model.shape
    return f"{folder.config.model.size} ({counted(shape.layers, 'layer')} of width {shape.width})"


def _seed_agreement(sweep: Result, names: Sequence[str]) -> float | None:
    """A model that failed is last in its seed."""
    worst = -np.inf if sweep.higher_is_better else np.inf
    scores = [[worst if score is None else score for score in sweep[name].seed_scores] for name in names]
    by_seed = [scipy.stats.rankdata(of_seed).tolist() for of_seed in zip(*scores)]
    pairs = [agreement(first, second).spearman for first, second in combinations(by_seed, 2)]
    defined = [pair for pair in pairs if pair is not None]
    return fmean(defined) if defined else None


def compare(run: str | Path, sweep: str | Path, out: str | Path | None = None) -> Comparison:
    """With `out`, the comparison is also kept in that new folder."""
    comparison = _compared(run, sweep)
    if out is not None:
        with new_folder(Path(out)) as folder:
            write_json(folder / COMPARISON_NAME, comparison.to_dict())
            write_checksums(folder, [COMPARISON_NAME], {})
    return comparison


def read_comparison(folder: Path) -> Comparison:
    """Its findings are worked out again from the two results that it holds, so an older one is said as a new one is."""
    data = read_json(checked(folder / COMPARISON_NAME))
    try:
        refuse_newer_format(folder, data["format"])
        run, sweep = (Result.from_dict(migrations.result(data[key], has_model=False)) for key in ("run", "sweep"))
        return compare_results(without_data(run), without_data(sweep), data["run_model"], data["sweep_model"])
    except (cattrs.BaseValidationError, KeyError, TypeError):
        raise InputError(f"{folder / COMPARISON_NAME} is damaged: it is not a yoto comparison") from None


def _compared(run: str | Path, sweep: str | Path) -> Comparison:
    run_folder, sweep_folder = Folder(run), Folder(sweep)
    # A comparison's folder holds no data, so it can be shared whole.
    joint, alone = without_data(run_folder.result()), without_data(sweep_folder.result())
    if alone.kind == "run":
        raise InputError(f"{sweep} is a joint run. Give the run first, and then a sweep")
    _refuse_other_problems(run_folder, sweep_folder)
    if joint.metric != alone.metric:
        raise InputError(f"metric is {joint.metric} in {run} and {alone.metric} in {sweep}")
    return compare_results(joint, alone, _model_label(run_folder), _model_label(sweep_folder))


def _places(result: Result, order: Sequence[str], names: Sequence[str]) -> list[int]:
    """In `order`. Candidates that only their cost or their names put in order share a place."""

    def standing(name: str) -> tuple[Any, ...]:
        entry = result[name]
        if result.kind == "run":
            return (name,)
        return (entry.flops_to_ceiling,) if entry.flops_to_ceiling else (None, entry.score)

    standings = [standing(name) for name in order if name in names]
    return [standings.index(standing(name)) for name in names]


def _by_scores(run: Result, sweep: Result, names: Sequence[str], metric: str) -> Agreement:
    """By a full screen's scores, or after a quick one by those of the finalists alone."""
    if run.has_quick_screen:
        scores = {name: alone.metrics[metric] for name in names if (alone := run[name].alone)}
    else:
        scores = {name: run[name].metrics[metric] for name in names if name in (run.screen_order or names)}
    return agreement(list(scores.values()), [sweep[name].metrics[metric] for name in scores])


def _by_order(run: Result, order: Sequence[str], sweep: Result, names: Sequence[str]) -> Agreement:
    ordered = [name for name in names if name in order]
    return evolve(agreement(_places(run, order, ordered), _places(sweep, sweep.order, ordered)), pearson=None)


def _best_alone(sweep: Result, names: Sequence[str]) -> list[str]:
    if sweep.winner is None:
        return []
    first, *rest = (entry for entry in sweep.ranking if entry.name in names)
    if first.name == sweep.winner:
        return [first.name, *(entry.name for entry in rest if entry.name in sweep.tied_with)]
    # The sweep's verdict is about a candidate that the run lacks, so here the intervals decide.
    low, high = first.low or 0.0, first.high or 0.0
    return [first.name, *(entry.name for entry in rest if (entry.low or 0.0) <= high and (entry.high or 0.0) >= low)]


def _sweep_flops(sweep: Result, names: Sequence[str]) -> Flops:
    """Of one seed, for these candidates only. Evaluation and the optimizer are shared out as training is."""
    spent = {entry.name: entry.training_flops for entry in sweep.ranking}
    share = sum(spent.get(name, 0) for name in names) / sum(spent.values())
    return Flops(*(round(share * flops) for flops in astuple(sweep.flops)))


def _notes(run: Result, sweep: Result, names: Sequence[str]) -> list[str]:
    jobs = {"run": run, "sweep": sweep}
    notes = [
        f"The {kind} learned nothing, so its order is noise." for kind, result in jobs.items() if not result.winner
    ]
    if left_out := sorted({*run.order, *sweep.order} - {*names}):
        notes.append(f"Not scored in both, and left out of the correlations: {listed(left_out)}.")
    if set(sweep.order) - set(run.order):
        notes.append("The best alone and the sweep's cost are those of the run's candidates only.")
    if set(run.order) - set(sweep.order):
        notes.append("The run also paid for candidates that the sweep lacks, so a sweep of them all would cost more.")
    return notes


def compare_results(run: Result, sweep: Result, run_model: str, sweep_model: str) -> Comparison:
    """The two must be of the same problems and metric. The models are named in words."""
    scored = [{entry.name for entry in result.ranking if entry.score is not None} for result in (run, sweep)]
    names = [name for name in run.order if name in scored[0] & scored[1]]
    if len(names) < 2:
        raise InputError("the run and the sweep have fewer than two scored candidates in common")
    metric, best, cost = run.metric, _best_alone(sweep, names), _sweep_flops(sweep, run.order)
    agreements = {name: _by_scores(run, sweep, names, name) for name in run.directions}
    agreements[metric] = evolve(_by_order(run, run.order, sweep, names), pearson=agreements[metric].pearson)
    true_scores = {name: sweep[name].metrics[metric] for name in names}
    best_score = (max if sweep.higher_is_better else min)(true_scores.values())
    notes = _notes(run, sweep, names)
    if run_model != sweep_model:
        notes.append("The model sizes differ: this shows whether one size's ranking holds for the other.")
    return Comparison(
        metric=metric,
        candidates=names,
        agreement=agreements,
        screen_agreement=_by_order(run, run.screen_order, sweep, names) if run.finals else None,
        best_alone=best,
        true_best=best[0] if len(best) == 1 else None,
        best_in_top_two=bool(best) and best[0] in run.order[:2],
        best_or_tied_in_top_two=bool(set(best).intersection(run.order[:2])),
        regret=abs(best_score - true_scores[run.winner]) if best and run.winner in true_scores else None,
        sweep_flops=cost,
        flops_saved=1 - run.flops.training / cost.training,
        flops_saved_with_evaluation=1 - (run.flops.training + run.flops.evaluation) / (cost.training + cost.evaluation),
        seed_agreement=_seed_agreement(sweep, names),
        scored_at_cut={name: run[name].scored_at for name in names if run[name].pruned_at is not None},
        run_model=run_model,
        sweep_model=sweep_model,
        notes=notes,
        run=run,
        sweep=sweep,
    )
