"""How revisions 1 and 2 read, cut and split a corpus."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from attrs import asdict, define
from numpy.typing import NDArray

from yoto_core import Task
from yoto_core.reading import DataFile
from yoto_tasks.corpus.cutting import continues
from yoto_tasks.corpus.documents import Document, DocumentReader
from yoto_tasks.corpus.splitting import Indices, has_many_documents
from yoto_tasks.corpus.streaming import Stream
from yoto_tasks.migrations import revision_of
from yoto_tasks.text import Text

_BLOCK_SPANS = 32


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
class Text2(Text):
    def _formats(self) -> None:
        """No plugin read a file."""


@define
class Text1(Text2):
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
        if has_many_documents(documents, documents):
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


@define
class TextPlugin(Text):
    def migrated(self, format: int, retired: Mapping[str, Any]) -> Task:
        # Neither revision looked for overlaps.
        settings: dict[str, Any] = {**asdict(self, recurse=False), "overlap": 0}
        return Text1(**settings) if revision_of(format, retired) == 1 else Text2(**settings)
