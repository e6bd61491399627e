"""A pretrained model on a corpus: what each candidate gains and costs against its own tokenizer, and which to use."""

from collections.abc import Sequence
from statistics import fmean

from attrs import evolve

from yoto_core.config.backbones import own_tokenizer
from yoto_core.model.backbones import outline_backbone
from yoto_core.outcome import TrialOutcome
from yoto_core.result import Adaptation, Entry, Result, TradeOff
from yoto_core.selection.rules import Rule


def with_trade_offs(result: Result, rule: Rule, outcomes: Sequence[TrialOutcome]) -> Result:
    """Unchanged unless the job trains a pretrained model on a corpus."""
    study, config = rule.study, rule.study.config
    own = own_tokenizer(config.to_dict())
    if not own or not any(entry.text for entry in result.ranking):
        return result
    ranking = [evolve(entry, kept=_mean_kept(entry.name, outcomes)) for entry in result.ranking]
    reference = next((entry for entry in ranking if entry.name == own and entry.text), None)
    untouched = [each.candidates[own].untrained_kept for each in outcomes if own in each.candidates]
    adaptation = Adaptation(
        own_tokenizer=own,
        untouched_score=reference.untrained_score if reference else None,
        untouched_kept=next((each for each in untouched if each is not None), None),
        keep_weight=config.verdict.keep_weight,
        swaps=[entry.name for entry in ranking if _is_swap(entry, own)],
    )
    if reference:
        backbone = outline_backbone(config.model, config.plugins)
        token_parameters = backbone.width if backbone.ties_embeddings else 2 * backbone.width
        ranking = [_with_trade_off(entry, reference, rule, token_parameters, adaptation) for entry in ranking]
    result = evolve(result, ranking=ranking, adaptation=adaptation)
    if study.dataset.keep and adaptation.untouched_kept is None:
        return evolve(result, notes=[*result.notes, f"The keep text has no score under {own}, so none can be weighed."])
    return result


def _mean_kept(name: str, outcomes: Sequence[TrialOutcome]) -> float | None:
    found = [each.candidates[name].kept for each in outcomes if name in each.candidates and not each.trial.model]
    scored = [each for each in found if each is not None]
    return fmean(scored) if scored else None


def _is_swap(entry: Entry, own: str) -> bool:
    """One that does not say how it adapts the model keeps its vocabulary only if it is named as being on top of it."""
    if "adaptation" in entry.traits:
        return bool(entry.traits["adaptation"] == "swap")
    return entry.name != own and not entry.name.startswith(f"{own}+")


def _with_trade_off(entry: Entry, reference: Entry, rule: Rule, token_parameters: int, adaptation: Adaptation) -> Entry:
    if not entry.text or not reference.text:
        return entry
    cost, own_cost = rule.costs[entry.name], rule.costs[reference.name]
    tokens = reference.text.overall.bytes_per_token / entry.text.overall.bytes_per_token
    token_cost = (cost.flops_per_row / cost.tokens_per_example) / (own_cost.flops_per_row / own_cost.tokens_per_example)
    lost = None
    if entry.kept is not None and adaptation.untouched_kept:
        lost = entry.kept / adaptation.untouched_kept - 1
    added = token_parameters * (cost.vocabulary - own_cost.vocabulary)
    return evolve(entry, trade_off=TradeOff(1 - tokens, tokens * token_cost, added, lost))


def recommended_adaptation(result: Result) -> str | None:
    """The best by its weighed score, or the cheapest to generate with among those within the margin of that."""
    scores = {entry.name: score for entry in result.ranking if (score := result.weighed(entry)) is not None}
    if result.winner is None or not scores:
        return None
    best = max(scores.values()) if result.higher_is_better else min(scores.values())
    as_good = [result[name] for name, score in scores.items() if abs(score - best) <= (result.margin or 0)]
    return min(as_good, key=lambda entry: entry.trade_off.generation_cost if entry.trade_off else 1.0).name
