"""The answers to a text verdict's questions, as rows and in words, and the vocabularies that are left to try."""

import math
import re
from typing import NamedTuple

from yoto_core.present.words import chance, interval
from yoto_core.results.entries import Entry
from yoto_core.results.findings import Findings
from yoto_core.results.sizes import Certainty, Question

_STATES = {"lead": "clear", "too_small_to_matter": "good enough", "open": "open"}
# Schmidt et al. (2024), and the report on Apertus's tokenizers.
_FAVOURS_UNIGRAM = (
    "Small models favour Unigram, so this is no reason to choose it for a large one: in published models, BPE ties "
    "with it at 350M and is ahead at 1B."
)
# A learned vocabulary holds the 256 bytes, so none is worth trying below this.
_SMALLEST = 512
# A vocabulary that fell this far short of its size has used up its text.
_FILLED = 0.99


def question_rows(result: Findings) -> list[dict[str, str]]:
    def said(certainty: Certainty | None) -> str:
        return f"{_STATES[certainty.state]}, {chance(certainty.chance)}" if certainty else ""

    rows = []
    for question in result.questions:
        answer, rival, *_ = question.choices or ("not compared", "")
        gap = question.as_trained or question.at_target
        row = {
            "question": question.subject + (f" at {question.vocabulary:,}" if question.vocabulary else ""),
            "answer": answer,
            "next best": rival,
            "behind, 95%": f"{'≈' * question.is_forecast}{interval(gap)}" if gap else "",
            f"in {result.model}": said(question.as_trained),
        }
        if result.at_target:
            row[f"at {result.at_target.target}"] = said(question.at_target)
        rows.append(row)
    return rows


def questions_legend(result: Findings) -> str:
    """How to read the rows, and what they do not show."""
    if not result.questions:
        return ""
    where = f", in {result.model}" if result.at_target else ""
    lines = [f"Each answer has its chance of being the best choice. Designs are compared with all else equal{where}."]
    answers = {question.subject: next(iter(question.choices), None) for question in result.questions}
    if "vocabulary" in answers and not result.target:
        lines.append("The best vocabulary grows with the model: run with --target.")
    if "algorithm" in answers and "unigram" in (answers["algorithm"], result.ranking[0].traits.get("family")):
        lines.append(_FAVOURS_UNIGRAM)
    if left_out := [_left_out(question) for question in result.questions if question.left_out]:
        lines.append(f"Not compared, for lack of a trained pair that differs in that alone: {'; '.join(left_out)}.")
    return " ".join(lines)


def _left_out(question: Question) -> str:
    return f"{question.subject} {' or '.join(question.left_out)}"


class Wider(NamedTuple):
    is_upwards: bool
    names: list[str]


def _size(entry: Entry) -> int | None:
    """The trait is its logarithm."""
    size = entry.traits.get("size")
    return round(math.exp2(size)) if entry.text and isinstance(size, int | float) and size < 64 else None


def beyond_the_edge(result: Findings) -> Wider | None:
    """None unless the winner's name holds its size, so that others can be named after it."""
    if result.winner is None:
        return None
    winner, sizes = result[result.winner], {size for entry in result.ranking if (size := _size(entry))}
    winners_size = _size(winner)
    if winners_size is None or len(sizes) < 2 or not (in_name := re.search(rf"(?<=:){winners_size}\b", winner.name)):
        return None
    beyond = []
    if winners_size == max(sizes) and winner.text and winner.text.vocabulary >= _FILLED * winners_size:
        beyond = [2 * winners_size, 4 * winners_size]
    elif winners_size == min(sizes):
        beyond = [size for size in (winners_size // 2, winners_size // 4) if size >= _SMALLEST]
    names = [f"{winner.name[: in_name.start()]}{size}{winner.name[in_name.end() :]}" for size in beyond]
    return Wider(winners_size == max(sizes), names) if names else None
