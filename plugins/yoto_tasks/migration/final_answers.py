"""The rules for final answers of revision 2. Some folders of format 3 name them too."""

import re
from collections.abc import Sequence
from functools import partial

from yoto_tasks.user_files.final_answers import FinalAnswer, boxed, last_match

_AFTER_HASHES = re.compile(r"####(?!#)\s*+(.*\S)")
_BOX = re.compile(r"\\boxed(?=\{)")
_STATED = re.compile(r"(?i)\b(?:the (?:final )?answer is:?|final answer:) *+(.*?[^\s.])\.?[^\S\n]*$", re.M)
_AFTER_EQUALS = re.compile(r"(?<![<>!=])=(?!=) *+([^=\n]*?[^=\s.])\.?[^\S\n]*$", re.M)


def _is_record(answer: str) -> bool:
    first, *middle, _ = answer.split("=")
    named = re.fullmatch(r"[({\[]?[^\W\d]\w*(?:\(\w+\))? ?", first)
    return bool(named) and all(re.fullmatch(r" ?[^\s+*/]+(?: [^\s\d]+)?[,; ]+[^\W\d]\w* ?", each) for each in middle)


def _end_of_chain(answer: str) -> str | None:
    return None if "=" not in answer or _is_record(answer) else last_match(_AFTER_EQUALS, answer)


# Each with a text that an answer had to hold to count for it, and the share of the answers that had to.
_RULES = [
    (FinalAnswer("hashes", "what follows ####", partial(last_match, _AFTER_HASHES)), "####", 10),
    (FinalAnswer("boxed", "what is in the last \\boxed{}", partial(boxed, opening=_BOX)), "\\boxed{", 10),
    (FinalAnswer("stated", "what follows 'The answer is'", partial(last_match, _STATED)), "nswer", 10),
    (FinalAnswer("chain", "what follows the last =", _end_of_chain), "=", 2),
]
OLD_RULES = {final.rule: final for final, _, _ in _RULES}


def old_final_answer(answers: Sequence[str]) -> FinalAnswer | None:
    for final, sign, one_in in _RULES:
        if one_in * sum(1 for answer in answers if sign in answer and final.find(answer)) > len(answers):
            return final
    return None
