"""How revisions 1 and 2 read and scored problems."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from attrs import asdict, define, evolve, frozen

from yoto_core import ANSWER_METRICS, Example, Notation, Task, as_number
from yoto_core.reading import DataFile, columnar_rows
from yoto_tasks.migrations import revision_of
from yoto_tasks.migrations.notation import old_notations
from yoto_tasks.user_files.checking import COMMENT, Checker
from yoto_tasks.user_files.fields import FieldChooser, as_text
from yoto_tasks.user_files.final_answers import FinalAnswer, boxed, last_match
from yoto_tasks.user_files.lines import RawProblem
from yoto_tasks.user_files.reading import ProblemReader
from yoto_tasks.user_files.scoring import Scoring, is_fractional
from yoto_tasks.user_files.task import UserFiles

_SPACES_BETWEEN_DIGITS = re.compile(r" (?<=[0-9] ) *(?=[0-9])")

_AFTER_HASHES = re.compile(r"####(?!#)\s*+(.*\S)")
_EARLIER_BOX = re.compile(r"\\boxed(?=\{)")
_EARLIER_STATED = re.compile(r"(?i)\b(?:the (?:final )?answer is:?|final answer:) *+(.*?[^\s.])\.?[^\S\n]*$", re.M)
_AFTER_EQUALS = re.compile(r"(?<![<>!=])=(?!=) *+([^=\n]*?[^=\s.])\.?[^\S\n]*$", re.M)


def _is_record(answer: str) -> bool:
    first, *middle, _ = answer.split("=")
    named = re.fullmatch(r"[({\[]?[^\W\d]\w*(?:\(\w+\))? ?", first)
    return bool(named) and all(re.fullmatch(r" ?[^\s+*/]+(?: [^\s\d]+)?[,; ]+[^\W\d]\w* ?", part) for part in middle)


def _end_of_chain(answer: str) -> str | None:
    return None if "=" not in answer or _is_record(answer) else last_match(_AFTER_EQUALS, answer)


# With each, a text that an answer had to hold to count for it, and the share of the answers that had to.
_FINAL_ANSWERS_2 = [
    (FinalAnswer("hashes", "what follows ####", partial(last_match, _AFTER_HASHES)), "####", 10),
    (FinalAnswer("boxed", "what is in the last \\boxed{}", partial(boxed, opening=_EARLIER_BOX)), "\\boxed{", 10),
    (FinalAnswer("stated", "what follows 'The answer is'", partial(last_match, _EARLIER_STATED)), "nswer", 10),
    (FinalAnswer("chain", "what follows the last =", _end_of_chain), "=", 2),
]


@define
class FilePlugin(UserFiles):
    def migrated(self, format: int, retired: Mapping[str, Any]) -> Task:
        settings = asdict(self, recurse=False)
        if revision_of(format, retired) == 1:
            return evolve(UserFiles1(**settings), final_answer="whole")
        return UserFiles2(**settings)

    def _final_answer_rules(self, pattern: str) -> dict[str, FinalAnswer]:
        """Some folders of format 3 name the rules of revision 2 as well."""
        return super()._final_answer_rules(pattern) | {final.rule: final for final, _, _ in _FINAL_ANSWERS_2}


def _cells(column: Any) -> list[Any]:
    """Only a plain column of float32 had its shortest spelling."""
    if column.type == "float32":
        return [cell and float(cell) for cell in column.cast("string").to_pylist()]
    return list(column.to_pylist())


@define
class _Reader2(ProblemReader):
    def rows(self) -> Iterator[RawProblem]:
        if self.file.kind not in ("parquet", "arrow"):
            return super().rows()
        return self._record_rows(enumerate(columnar_rows(self.file, _cells), 1))


@frozen
class _FieldChooser2(FieldChooser):
    def joined(self, parts: list[Any]) -> str:
        return " ".join(filter(None, (as_text(part).strip() for part in parts)))


@define
class _Checker2(Checker):
    def problems(self, rows: Iterable[RawProblem]) -> Iterator[tuple[Example, str | None]]:
        """A row that starts as a comment was one even with an answer, unless half of the rows did."""
        every = list(rows)
        others = [row for row in every if not COMMENT.match(row.prompt.strip())]
        return super().problems(others if 2 * len(others) > len(every) else every)


@define
class UserFiles2(FilePlugin):
    def _twin_key(self, prompt: str) -> str:
        return _SPACES_BETWEEN_DIGITS.sub("\0", prompt).replace(" ", "")

    def _reader(self, file: DataFile) -> ProblemReader:
        before = ["system_prompt", "instruction", "context", "passage", "body"]
        choose = _FieldChooser2(self.prompt_field, self.answer_field, before, after=[], final_answers=[])
        return _Reader2(file, choose, self.group, self.rows_key, self.header)

    def _checker(self, reader: ProblemReader) -> Checker:
        return _Checker2(reader.file, self.longest_row, reader.notes)

    def _notations(self, prompts: list[str], answers: list[str], semicolons: bool, said: list[str]) -> list[Notation]:
        return old_notations(prompts, answers, self.comma, semicolons, revision=2)

    def _final_answer(self, answers: Sequence[str], notes: list[str]) -> FinalAnswer | None:
        if self.final_answer != "auto":
            return super()._final_answer(answers, notes)
        for final, sign, one_in in _FINAL_ANSWERS_2:
            if one_in * sum(1 for answer in answers if sign in answer and final.find(answer)) > len(answers):
                return final
        return None


@define
class _Checker1(_Checker2):
    def _without_closing_mark(self, prompt: str) -> str:
        return prompt.removesuffix("=").rstrip()


@define
class UserFiles1(UserFiles2):
    def _twin_key(self, prompt: str) -> str:
        return prompt.replace(" ", "")

    def _reader(self, file: DataFile) -> ProblemReader:
        reader = super()._reader(file)
        return evolve(reader, choose=evolve(reader.choose, before=["instruction"]))

    def _checker(self, reader: ProblemReader) -> Checker:
        return _Checker1(reader.file, self.longest_row, reader.notes)

    def _notations(self, prompts: list[str], answers: list[str], semicolons: bool, said: list[str]) -> list[Notation]:
        return old_notations(prompts, answers, self.comma, semicolons, revision=1)

    def _metrics(self, finals: Sequence[str], notes: list[str]) -> Scoring:
        numbers = list(filter(None, map(as_number, finals)))
        by_error = 2 * len(numbers) > len(finals) and any(map(is_fractional, numbers))
        names = [metric.name for metric in ANSWER_METRICS]
        return Scoring(names, "capped_mre" if by_error else "exact_match", "the run was started so", {})
