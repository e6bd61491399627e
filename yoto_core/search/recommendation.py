"""What a reader needs beside the verdict: which of those tied to use, and whether the task was too easy."""

from collections.abc import Sequence
from contextlib import suppress
from statistics import fmean
from typing import get_args

from attrs import evolve

from yoto_core.data.study import Study, shown_tokens
from yoto_core.errors import InputError, explaining
from yoto_core.model.backbones import exporter_name, outline_backbone
from yoto_core.plugins.factory import create, table_name
from yoto_core.present.result import Result
from yoto_core.results.entries import Deployment, Entry, ExportForm
from yoto_core.results.findings import GOOD_ENOUGH, UNTOUCHED, Saturation
from yoto_core.search.adaptation import with_trade_offs
from yoto_core.search.planner import Planner
from yoto_core.search.side_scores import with_side_scores
from yoto_core.store.outcome import TrialOutcome, deciding

# The sample is the longest of the first validation problems that a table's cell has room for.
_SAMPLED_PROBLEMS, _SAMPLE_CHARACTERS = 20, 40
_MORE_DIGITS = 2


def with_advice(result: Result, planner: Planner, outcomes: Sequence[TrialOutcome]) -> Result:
    """The rule's result, with each candidate described, the recommendation and the size of the data."""
    study = planner.study
    sample = _sample_text(study)
    ranking = [entry if entry.score is None else _described(entry, planner, sample) for entry in result.ranking]
    result = with_trade_offs(evolve(result, ranking=ranking), planner, outcomes)
    result = with_side_scores(result, study, outcomes)
    problems = {name: len(getattr(study.dataset, name)) for name in ("train", "validation", "test")}
    if study.ranking_set is not study.validation_set:
        problems["probe"] = len(study.validation)
    return evolve(
        result,
        recommended=recommended(result),
        saturation=_saturation(study, outcomes),
        problems=problems,
        unit=study.objective.unit,
        sample=sample,
    )


def recommended(result: Result) -> str | None:
    """The simplest to use of those that are as good as the best. None if that is the untouched model, or no model."""
    scores = _eligible_scores(result)
    sign, naive = (1 if result.higher_is_better else -1), result.trivial_score
    scores = {name: sign * score for name, score in scores.items() if naive is None or sign * score > sign * naive}
    if result.untouched:
        scores[UNTOUCHED] = sign * result.untouched.score
    as_good = [name for name, score in scores.items() if max(scores.values()) - score <= (result.margin or 0)]
    choice = min(as_good, key=lambda name: _burden(result, name), default=None)
    return None if choice == UNTOUCHED else choice


def _eligible_scores(result: Result) -> dict[str, float]:
    """Where a tie is settled, only those of which that can be said."""
    if result.winner is None:
        return {}
    if result.adaptation:
        return {entry.name: score for entry in result.ranking if (score := result.weighed(entry)) is not None}
    winners_score = result.estimate(result[result.winner]).score
    scores = {} if winners_score is None else {result.winner: winners_score}
    for name in result.tied_with:
        alone = result[name].alone
        if alone and (not result.is_settled or (alone.chance_good_enough or 0) >= GOOD_ENOUGH):
            # At a target the winner need not have the best score at the size that was trained.
            behind = result[name].behind
            gap = behind.lead if behind else abs(alone.score - scores[result.winner])
            scores[name] = scores[result.winner] - (gap if result.higher_is_better else -gap)
    return scores


def _burden(result: Result, name: str) -> tuple[float, ...]:
    """Of a pretrained model on a corpus, the cost of generating; else what it takes to deploy."""
    if name == UNTOUCHED:
        return (1.0, 0) if result.adaptation else (-1,)
    trade_off, deployment = result[name].trade_off, result[name].deployment
    if result.adaptation or deployment is None:
        return (trade_off.generation_cost if trade_off else 1.0, 1)
    form = get_args(ExportForm).index(deployment.export)
    return deployment.export == "yoto", deployment.tokens_per_example, deployment.vocabulary, form


def _sample_text(study: Study) -> str:
    texts = [prompt + answer for prompt, answer in study.validation_set.examples[:_SAMPLED_PROBLEMS]]
    short = [text for text in texts if len(text) <= _SAMPLE_CHARACTERS]
    return max(short, key=len, default=texts[0][:_SAMPLE_CHARACTERS])


def export_form(study: Study, name: str) -> ExportForm:
    config = study.config
    if "outline" not in study.kept:
        study.kept["outline"] = outline_backbone(config.model, config.plugins)
    # A plugin that fails here has been scored, and must not cost the job its result.
    with suppress(InputError), explaining(InputError, name):
        exporter = create("exporter", exporter_name(config.model.backbone, config.plugins))
        return exporter.form(name, study.tokenizers[name], study.kept["outline"])
    return "yoto"


def _described(entry: Entry, planner: Planner, sample: str) -> Entry:
    tokenizer, form = planner.study.tokenizers[entry.name], export_form(planner.study, entry.name)
    with suppress(InputError):
        entry = evolve(entry, sample=shown_tokens(entry.name, tokenizer, sample))
    tokens = planner.costs[entry.name].tokens_per_example
    return evolve(entry, deployment=Deployment(form, tokens, len(tokenizer.tokens())))


def _saturation(study: Study, outcomes: Sequence[TrialOutcome]) -> Saturation | None:
    """A model that was stopped at a perfect score has solved the task too."""
    metric, latest, outcomes = study.metric, dict[str, list[float]](), deciding(outcomes)
    for outcome in outcomes:
        scores = {name: measured.score for name, measured in outcome.candidates.items() if measured.score is not None}
        if not outcome.has_ended and outcome.evaluations:
            scores = {name: metrics[metric.name] for name, metrics in outcome.evaluations[-1].metrics.items()}
        for name, score in scores.items():
            latest.setdefault(name, []).append(score)
    solved = [name for name, by_seed in latest.items() if metric.at_ceiling(fmean(by_seed))]
    return Saturation(solved, _harder(study, outcomes[0].trial.alone)) if len(solved) > 1 else None


def _harder(study: Study, alone: bool) -> str:
    """Longer operands where the task makes its own problems, and else less training."""
    config, table = study.config, table_name(study.config.task)
    for key in ("test_digits", "max_digits"):
        if isinstance(digits := config.plugins.get(table, {}).get(key), int) and digits:
            return f"{table}.{key}={digits + _MORE_DIGITS}"
    key = "alone_steps" if alone else "steps"
    return f"train.{key}={max(1, getattr(config.train, key) // 2)}"
