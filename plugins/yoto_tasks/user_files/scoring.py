"""Which part of an answer is scored, and by which metrics. The bulk of the answers decides, never one row."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from attrs import frozen

from yoto_core import (
    ANSWER_METRICS,
    InputError,
    Metric,
    Number,
    State,
    cached_by_shape,
    split_numbers,
    within_tolerance,
)

_AFTER_HASHES = re.compile(r"####(?!#)\s*+(.*\S)")
_STATED = re.compile(r"(?i)\b(?:the (?:final )?answer is:?|final answer:) *+(.*?[^\s.])\.?[^\S\n]*$", re.M)
_AFTER_EQUALS = re.compile(r"(?<![<>!=])=(?!=) *+([^=\n]*?[^=\s.])\.?[^\S\n]*$", re.M)
_ERRORS = ("mae", "mre", "capped_mre", "within_tolerance")


def _last_match(pattern: re.Pattern[str], answer: str) -> str | None:
    found = [match[1 if pattern.groups else 0] for match in pattern.finditer(answer)]
    return found[-1].strip() if found and found[-1] else None


def _boxed(answer: str) -> str | None:
    _, opening, rest = answer.rpartition("\\boxed{")
    depth = 1
    for at, character in enumerate(rest if opening else ""):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if not depth:
            return rest[:at].strip()
    return None


def _is_record(answer: str) -> bool:
    """`x=5` and `T=368.4, p=6.01` name their values, and work nothing out."""
    first, *middle, _ = answer.split("=")
    named = re.fullmatch(r"[({\[]?[^\W\d]\w*(?:\(\w+\))? ?", first)
    return bool(named) and all(re.fullmatch(r" ?[^\s+*/]+(?: [^\s\d]+)?[,; ]+[^\W\d]\w* ?", each) for each in middle)


def _end_of_chain(answer: str) -> str | None:
    return None if "=" not in answer or _is_record(answer) else _last_match(_AFTER_EQUALS, answer)


@frozen
class FinalAnswer:
    """Gives the part that `find` finds, or else the whole."""

    # With `pattern`, all that a folder keeps of it.
    rule: str
    where: str
    find: Callable[[str], str | None]
    # An answer that lacks this text has no such part.
    sign: str = ""
    pattern: str = ""

    def __call__(self, answer: str) -> str:
        return self.find(answer) or answer

    def count_in(self, answers: Sequence[str]) -> int:
        return sum(1 for answer in answers if self.sign in answer and self.find(answer))


# Folders name these rules. One that is to find something else needs a new name, and the old one must stay.
_USUAL = [
    FinalAnswer("hashes", "what follows ####", partial(_last_match, _AFTER_HASHES), "####"),
    FinalAnswer("boxed", "what is in the last \\boxed{}", _boxed, "\\boxed{"),
    FinalAnswer("stated", "what follows 'The answer is'", partial(_last_match, _STATED), "nswer"),
    FinalAnswer("chain", "what follows the last =", _end_of_chain, "="),
]


def _matching(pattern: str) -> FinalAnswer:
    find = partial(_last_match, re.compile(pattern))
    return FinalAnswer("pattern", f"the last match of {pattern}", find, pattern=pattern)


def scoring_state(metrics: Sequence[str], relative: float, absolute: float, final: FinalAnswer | None) -> State:
    """How answers are scored, as a folder keeps it. The two numbers are the tolerances."""
    rule = {"rule": final.rule, "pattern": final.pattern} if final else None
    return {"metrics": list(metrics), "tolerance": [relative, absolute], "final_answer": rule}


def restore_scoring(state: State) -> tuple[list[Metric], FinalAnswer | None]:
    known = {metric.name: metric for metric in (*ANSWER_METRICS, within_tolerance(*state["tolerance"]))}
    metrics, stored = [known[name] for name in state["metrics"]], state["final_answer"]
    if stored is None:
        return metrics, None
    rules = {each.rule: each for each in (*_USUAL, _matching(stored["pattern"]))}
    final = rules[stored["rule"]]
    return [metric.on_final_answer(final) for metric in metrics], final


def final_answer(answers: Sequence[str], setting: str, notes: list[str]) -> FinalAnswer | None:
    """None where whole answers are scored."""
    if setting == "whole":
        return None
    own = setting != "auto"
    for final in [_matching(setting)] if own else _USUAL:
        count = final.count_in(answers)
        # Wherever the first three marks stand they mean the same, but an = may be part of a plain answer.
        if 2 * count > len(answers) or (count and own) or (10 * count > len(answers) and final.sign != "="):
            if count < len(answers):
                notes.append(f"Answers with no final answer to take are scored whole: {len(answers) - count:,}.")
            return final
    if own:
        raise InputError(f"file.final_answer, {setting}, matches no answer, such as {answers[0][-80:]!r}")
    return None


class Scoring(NamedTuple):
    metrics: Sequence[str]
    rank_by: str
    reason: str
    left_out: dict[str, str]


def is_fractional(number: Number) -> bool:
    """`29.00` is whole."""
    return bool(number.fraction.strip("0") or (number.exponent and number.value != number.value.to_integral_value()))


def _kind(final: str) -> tuple[bool, bool, bool]:
    """Whether it has a number, is one piece, and has a fraction."""
    pieces = split_numbers(final)
    numbers = [piece for piece in pieces if isinstance(piece, Number)]
    return bool(numbers), len(pieces) == 1, any(map(is_fractional, numbers))


def choose_metrics(finals: Sequence[str], notes: list[str]) -> Scoring:
    total = len(finals)
    texts, worded, fractional = [], [], 0
    for final, (has_number, alone, has_fraction) in zip(finals, map(cached_by_shape(_kind), finals)):
        if not has_number:
            texts.append(final)
        elif not alone:
            worded.append(final)
        fractional += has_fraction
    mostly_one_number = 2 * (len(texts) + len(worded)) < total
    metrics = [*(metric.name for metric in ANSWER_METRICS), "within_tolerance"]
    why = f"{len(texts):,} of the {total:,} answers hold no number, such as {min(texts, default='')[:40]!r}"
    # A wrong text has no size. The capped error has a worst value to give it; the other two have none.
    left_out = {}
    if 2 * len(texts) >= total:
        left_out = dict.fromkeys(_ERRORS, why)
    elif texts:
        left_out = dict.fromkeys(("mae", "mre"), why)
        notes.append(f"{why}. They are right or wrong as text, so mae and mre are left out.")
    if worded and mostly_one_number:
        notes.append(
            f"Answers with text beside a number, such as {min(worded)[:40]!r}, must match it: {len(worded):,}."
        )
    metrics = [name for name in metrics if name not in left_out]
    if 2 * fractional > total:
        return Scoring(
            metrics, "capped_mre", f"{fractional:,} of the {total:,} answers have a decimal fraction", left_out
        )
    if 2 * len(texts) >= total:
        return Scoring(metrics, "exact_match", f"{len(texts):,} of the {total:,} answers are text", left_out)
    whole = total - fractional - len(texts)
    reason = f"{whole:,} of the {total:,} answers have only whole numbers"
    if texts:
        reason += f", and {len(texts):,} are text"
    return Scoring(metrics, "exact_match", reason, left_out)
