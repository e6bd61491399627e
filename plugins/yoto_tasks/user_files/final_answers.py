"""Which part of a worked answer is scored."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from attrs import evolve, frozen

from yoto_core import InputError

# Where a sentence ends, or a clause after a number does.
_END = re.compile(r"\n|[。।]|[.!]\s*(?:$|\s(?=[^\sa-z0-9]))| because |(?<=[\d$*])(?:\. |, (?!and |or )(?=[a-z]{2,} ))")
_WRAPPED = re.compile(r"\$+([^$]+)\$+|\*\*(.+)\*\*|\\[(\[](.+)\\[)\]]|([^$]+?)(?:\*\*|\$+|(?<=\d)\s*\\[)\]])")
_ONE_NUMBER = re.compile(r"\W{0,4}\d[\d.,/]*\W{0,3}")
_TAGGED = re.compile(r"(?is)<answer>((?:(?!<answer>).)*?)</answer>")
_HASHES = re.compile(r"####(?!#| *\d+[.)] \w)\s*")
_BOX = re.compile(r"\\(?:boxed|fbox)(?![a-z]) *")
_STATED = re.compile(r"(?i)\bthe (?:final |correct )?answer is\b[:\s]*|\bfinal answer\**:(?:\*\*(?=\s))?\s*")
_LABEL = re.compile(r"(?i:\banswer)\**(?::|(?<=# Answer)\n|(?<=Final Answer)\n)(?:\*\*(?=\s))?\s*|\nA: ")
_ANY_MARK = re.compile(r"(?i)answer|####|\\boxed|\\fbox|\nA: ")
_EQUALS = re.compile(r"(?<![<>!=])=(?!=) *")
# `x=5` and `T=368.4, p=6.01` name their values, and work nothing out.
_RECORD = re.compile(r"[$({\[]?[^\W\d]\w*(?:\(\w+\))? ?=(?: ?[^\s+*/=]+(?: [^\s\d=]+)?[,; ]+[^\W\d]\w* ?=)*+[^=]*")


def last_match(pattern: re.Pattern[str], answer: str) -> str | None:
    found = [match[1 if pattern.groups else 0] for match in pattern.finditer(answer)]
    return found[-1].strip() if found and found[-1] else None


def _after(mark: re.Pattern[str], answer: str) -> tuple[str, str]:
    """The sentence after the last mark, without the marks of math or bold type around it; and all after that."""
    *before, rest = mark.split(answer)
    sentence, *later = _END.split(rest if before else "", maxsplit=1)
    wrapped = _WRAPPED.fullmatch(sentence := sentence.strip())
    return "".join(wrapped.groups("")).strip() if wrapped else sentence, "".join(later)


def _after_label(label: re.Pattern[str], answer: str) -> str | None:
    """A heading such as `#### Step 2`, or `Answer: Let us see.`, is followed by more than a final answer is."""
    sentence, later = _after(label, answer)
    return sentence if _ONE_NUMBER.fullmatch(sentence) or not re.search(r"\w", later) else None


def boxed(answer: str, opening: re.Pattern[str] = _BOX) -> str | None:
    *before, rest = opening.split(answer)
    if before and not rest.startswith("{"):
        return re.split(r"[^-\w.]|\.(?!\d)", rest)[0]
    depth = 0
    for at, character in enumerate(rest if before else ""):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if not depth:
            return rest[1:at].strip()
    return None


_MARKS: dict[str, Callable[[str], str | None]] = {
    "what is in <answer>": partial(last_match, _TAGGED),
    "what follows ####": partial(_after_label, _HASHES),
    "what is in the last \\boxed{}": boxed,
    "what follows 'The answer is'": lambda answer: _after(_STATED, answer)[0],
    "what follows 'Answer:'": partial(_after_label, _LABEL),
}


def _marked(answer: str) -> str | None:
    """By the first mark that it has. One may stand within another, as a box does in `<answer>`."""
    found = None
    for find in _MARKS.values():
        found = find(found or answer) or found
    return found


def _has_working(answer: str) -> bool:
    return "=" in answer and bool(_EQUALS.search(answer)) and not _RECORD.fullmatch(answer)


def _last_result(answer: str) -> str | None:
    """A result that another number follows is a middle step."""
    result, later = _after(_EQUALS, answer if _has_working(answer) else "")
    return result if set(re.findall(r"\d+", later)) <= set(re.findall(r"\d+", result)) else None


@frozen
class FinalAnswer:
    """Gives the part that `find` finds, or else the whole."""

    # With `pattern`, all that a folder keeps of it. A rule that is to find something else needs a new name.
    rule: str
    where: str
    find: Callable[[str], str | None]
    pattern: str = ""

    def __call__(self, answer: str) -> str:
        return self.find(answer) or answer


def rules_with(pattern: str) -> dict[str, FinalAnswer]:
    given = FinalAnswer("pattern", f"the last match of {pattern}", partial(last_match, re.compile(pattern)), pattern)
    usual = [FinalAnswer("marked", "", _marked), FinalAnswer("result", "what follows the last =", _last_result)]
    return {final.rule: final for final in (*usual, given)}


def final_answer(answers: Sequence[str], setting: str, notes: list[str]) -> FinalAnswer | None:
    """None where whole answers are scored. The bulk of the answers decides, never one row."""
    rules = rules_with(setting)
    if setting == "whole":
        return None
    if setting != "auto":
        final = rules["pattern"]
        if not (found := list(filter(final.find, answers))):
            raise InputError(f"file.final_answer, {setting}, matches no answer, such as {answers[0][-80:]!r}")
    elif 10 * len(found := list(filter(_marked, filter(_ANY_MARK.search, answers)))) > len(answers):
        used = {next(where for where, find in _MARKS.items() if find(answer)) for answer in found}
        final = evolve(rules["marked"], where=", or ".join(sorted(used)))
    elif 2 * len(worked := list(filter(_has_working, answers))) > len(answers):
        final = rules["result"]
        if 2 * len(found := list(filter(final.find, worked))) <= len(worked):
            raise InputError(
                f"the answers are worked out, but none of the known marks shows their final answer, as in "
                f"{min(set(worked) - set(found))[-80:]!r}. Give a pattern for it, as with --set "
                "file.final_answer='Result: (.*)', or score all with --set file.final_answer=whole"
            )
    else:
        return None
    if len(found) < len(answers):
        notes.append(f"Answers with no final answer to take are scored whole: {len(answers) - len(found):,}.")
    return final
