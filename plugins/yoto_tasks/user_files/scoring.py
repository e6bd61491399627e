"""By which metrics answers are scored. The bulk of the answers decides, never one row."""

from collections.abc import Sequence
from typing import NamedTuple

from yoto_core import ANSWER_METRICS, Metric, Number, State, cached_by_shape, split_numbers, within_tolerance
from yoto_tasks.user_files.final_answers import FinalAnswer, rules_with


def restore_scoring(state: State) -> tuple[list[Metric], FinalAnswer | None]:
    known = {metric.name: metric for metric in (*ANSWER_METRICS, within_tolerance(*state["tolerance"]))}
    metrics, stored = [known[name] for name in state["metrics"]], state["final_answer"]
    if stored is None:
        return metrics, None
    # The migration builds on this package.
    from yoto_tasks.migration.final_answers import OLD_RULES

    final = (OLD_RULES | rules_with(stored["pattern"]))[stored["rule"]]
    return [metric.on_final_answer(final) for metric in metrics], final


class Scoring(NamedTuple):
    metrics: Sequence[str]
    rank_by: str
    reason: str
    left_out: dict[str, str]


def is_fractional(number: Number) -> bool:
    """`29.00` is whole."""
    return bool(number.fraction.strip("0") or (number.exponent and number.value != number.value.to_integral_value()))


def _kind(final: str) -> str:
    pieces = split_numbers(final)
    numbers = [piece for piece in pieces if isinstance(piece, Number)]
    if not numbers:
        return "text"
    return ("fraction" if any(map(is_fractional, numbers)) else "whole") + (" and text" if pieces[1:] else "")


def choose_metrics(finals: Sequence[str], notes: list[str]) -> Scoring:
    total, kinds = len(finals), list(map(cached_by_shape(_kind), finals))
    texts = [final for final, kind in zip(finals, kinds) if kind == "text"]
    worded = [final for final, kind in zip(finals, kinds) if kind.endswith("and text")]
    fractional = sum(kind.startswith("fraction") for kind in kinds)
    why = f"{len(texts):,} of the {total:,} answers hold no number, such as {min(texts, default='')[:40]!r}"
    # A wrong text has no size. The capped error has a worst value to give it; the other two have none.
    left_out = {}
    if 2 * len(texts) >= total:
        left_out = dict.fromkeys(("mae", "mre", "capped_mre", "within_tolerance"), why)
    elif texts:
        left_out = dict.fromkeys(("mae", "mre"), why)
        notes.append(f"{why}. They are right or wrong as text, so mae and mre are left out.")
    if worded and 2 * (len(texts) + len(worded)) < total:
        notes.append(f"Answers with text beside a number, as {min(worded)[:40]!r}, must match it: {len(worded):,}.")
    names = [*(metric.name for metric in ANSWER_METRICS), "within_tolerance"]
    rank_by = "capped_mre" if 2 * fractional > total else "exact_match"
    reason = f"{fractional:,} of the {total:,} answers have a decimal fraction"
    return Scoring([name for name in names if name not in left_out], rank_by, reason, left_out)
