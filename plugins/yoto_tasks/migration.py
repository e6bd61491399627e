"""The tasks as they were for folders of formats 1 and 2, which kept no problems and so must load them again.

Such a folder has a revision of the rules: 1 in format 1, and in format 2 the one that its settings name. Each class
overrides only what differs from the next newer one. The core refuses problems that are not those of the folder.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from attrs import asdict, define, evolve
from numpy.typing import NDArray

from yoto_core import ANSWER_METRICS, Notation, Task, as_number
from yoto_tasks.corpus.cutting import continues
from yoto_tasks.corpus.documents import Document, DocumentReader
from yoto_tasks.corpus.splitting import Indices, has_many_documents
from yoto_tasks.corpus.streaming import Stream
from yoto_tasks.reading.files import DataFile
from yoto_tasks.sources import FileTask
from yoto_tasks.text import Text
from yoto_tasks.user_files.checking import Checker
from yoto_tasks.user_files.fields import FieldChooser
from yoto_tasks.user_files.notation import comma_evidence, find_notations
from yoto_tasks.user_files.scoring import Scoring, is_fractional
from yoto_tasks.user_files.task import UserFiles

_SPACES_BETWEEN_DIGITS = re.compile(r" (?<=[0-9] ) *(?=[0-9])")
_BLOCK_SPANS = 32


def migrated(task: FileTask, format: int, retired: Mapping[str, Any]) -> Task:
    first = format == 1 or retired.get("revision") == 1
    settings = asdict(task, recurse=False)
    if isinstance(task, Text):
        # Neither revision looked for overlaps.
        settings["overlap"] = 0
        return _Text1(**settings) if first else Text(**settings)
    if first:
        settings["final_answer"] = "whole"
        return _UserFiles1(**settings)
    return _UserFiles2(**settings)


@define
class _UserFiles2(UserFiles):
    def _twin_key(self, prompt: str) -> str:
        return _SPACES_BETWEEN_DIGITS.sub("\0", prompt).replace(" ", "")


@define
class _Checker1(Checker):
    def _without_closing_mark(self, prompt: str) -> str:
        return prompt.removesuffix("=").rstrip()


@define
class _UserFiles1(_UserFiles2):
    def _twin_key(self, prompt: str) -> str:
        return prompt.replace(" ", "")

    def _field_chooser(self) -> FieldChooser:
        return evolve(super()._field_chooser(), preambles=["instruction"])

    def _checker(self, file: DataFile, notes: list[str]) -> Checker:
        return _Checker1(file, self.longest_row, notes)

    def _notations(
        self, prompts: Sequence[str], answers: Sequence[str], semicolons: bool
    ) -> tuple[list[Notation], list[str]]:
        """It guessed where the data left a comma open, and never took it for a decimal mark."""
        notations = []
        sides = [comma_evidence(prompts, semicolons, False), comma_evidence(answers, semicolons, True)]
        for side, (own, other) in enumerate(zip(sides, reversed(sides))):
            if self.comma != "auto":
                role = self.comma
            elif own.role != "none":
                role = own.role.split(" or ")[-1].replace("decimal", "separator")
            elif other.role == "decimal" and not own.decimal_point and not own.grouping_point:
                role = "decimal"
            else:
                role = "thousands"
            found, _ = find_notations(prompts, answers, role, semicolons)
            notations.append(evolve(found[side], composed=False))
        return notations, []

    def _metrics(self, finals: Sequence[str], notes: list[str]) -> Scoring:
        numbers = list(filter(None, map(as_number, finals)))
        by_error = 2 * len(numbers) > len(finals) and any(map(is_fractional, numbers))
        names = [metric.name for metric in ANSWER_METRICS]
        return Scoring(names, "capped_mre" if by_error else "exact_match", "the run was started so", {})


@define
class _DocumentReader1(DocumentReader):
    """A table or a JSON file with no text field was read as text, even if it was given alone."""

    def read(self, file: DataFile, named: bool) -> Iterator[Document]:
        return super().read(file, named=False)

    def _looks_like_documents(self, file: DataFile, named: bool) -> bool:
        return False


@define
class _Stream1(Stream):
    def _pieces(self, text: Iterable[str]) -> Iterable[bytes]:
        """Whole documents, blank ones too."""
        whole = "".join(text).encode()
        return [whole] if whole else []


@define
class _Text1(Text):
    def _stream(self, seed: int) -> Stream:
        """It kept the whole corpus."""
        reader = _DocumentReader1(self.field, self.group, self.rows_key)
        return _Stream1(reader, super()._stream(seed).sampler, self.format, lambda split, group: math.inf)

    def _cut(self, text: bytes, start: int, size: int) -> tuple[int, int]:
        """After a line break, or before a space."""
        near, end = start + size * 3 // 4, start + size
        cut = text.rfind(b"\n", near, end) + 1 or text.rfind(b" ", near, end)
        if cut <= start:
            cut = end
            while continues(text[cut]):
                cut -= 1
        return cut, cut

    def _hold_out(
        self, documents: NDArray[np.int64], count: int, name: str, whole: bool, random: np.random.Generator
    ) -> tuple[Indices, Indices]:
        """A few long blocks."""
        if len(documents) and has_many_documents(documents):
            numbers = documents
        else:
            numbers = np.arange(len(documents)) // max(1, min(_BLOCK_SPANS, count // 2))
        starts = np.flatnonzero(np.diff(numbers, prepend=-1))
        ends = np.append(starts[1:], len(documents))
        taken: list[int] = []
        removed = np.zeros(len(documents), bool)
        for unit in random.permutation(len(starts)):
            if len(taken) >= count:
                break
            removed[starts[unit] : ends[unit]] = True
            first = int(random.integers(starts[unit], max(starts[unit], ends[unit] - _BLOCK_SPANS) + 1))
            taken += range(first, min(first + _BLOCK_SPANS, ends[unit]))
        return np.array(taken[:count], np.intp), np.flatnonzero(removed)
