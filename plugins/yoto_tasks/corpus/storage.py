"""A sample of a corpus, cut into spans. That of a large corpus lies in the cache, where a resumed run finds it."""

import hashlib
import io
import json
import os
import secrets
import weakref
import zipfile
from array import array
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from attrs import Factory, asdict, define
from numpy.typing import NDArray

from yoto_core import Example, InputError, cache_file, make_cache_room
from yoto_tasks.corpus.cutting import Cut, bounds

# The columns of a table of spans.
START, END, DOCUMENT, STRATUM = range(4)
SpanTable = NDArray[np.int64]

_KIND = "corpora"
# Two files each.
_CACHED_SAMPLES = 4
_SPANS_AT_ONCE = 256


@define
class Census:
    """What was met in reading the whole corpus."""

    files: int = 0
    documents: int = 0
    size: int = 0
    sampled: bool = False
    # For each stratum: its split, its group, and about how many spans it has.
    splits: list[str] = Factory(list)
    groups: list[str] = Factory(list)
    rows: list[int] = Factory(list)
    fields: list[str] = Factory(list)
    # The plugins that read its files. An empty name stands for none.
    readers: list[str] = Factory(list)
    notes: list[str] = Factory(list)


class TextOnDisk:
    """Read by the span: a memory map would count every touched page against the process."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)

    def __getitem__(self, span: slice) -> bytes:
        return os.pread(self._descriptor, span.stop - span.start, span.start)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextOnDisk, (self._path,)


CorpusBytes = bytes | TextOnDisk


class Spans(Sequence[Example]):
    """Decoded one at a time, when asked for."""

    def __init__(self, text: CorpusBytes, table: SpanTable) -> None:
        self.text = text
        self.bounds = np.ascontiguousarray(table[:, : END + 1])

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Spans(self.text, self.bounds[index])
        start, end = self.bounds[index].tolist()
        return Example("", self.text[start:end].decode())

    def __iter__(self) -> Iterator[Example]:
        """Several times quicker than by index, and the guard against leaks reads every span more than once."""
        for first in range(0, len(self), _SPANS_AT_ONCE):
            text, bounds = self.text, self.bounds[first : first + _SPANS_AT_ONCE]
            low, high = int(bounds.min()), int(bounds.max())
            # Spans that lie close together take one read of the disk.
            if high - low <= 2 * size_of(bounds):
                text, bounds = text[low:high], bounds - low
            yield from [Example("", text[start:end].decode()) for start, end in zip(*bounds.T.tolist())]


@define
class Sample:
    text: CorpusBytes
    spans: SpanTable
    census: Census


def size_of(spans: SpanTable) -> int:
    return int((spans[:, END] - spans[:, START]).sum())


def _written(pieces: Iterable[tuple[bytes, int, int]], span: int, cut: Cut, out: IO[bytes]) -> SpanTable:
    table, offset = array("q"), 0
    for piece, document, stratum in pieces:
        for start, end in bounds(piece, span, cut):
            table.extend((offset + start, offset + end, document, stratum))
        offset += out.write(piece)
    return np.frombuffer(table, np.int64).reshape(-1, 4)


def in_memory(pieces: Iterable[tuple[bytes, int, int]], span: int, cut: Cut) -> tuple[bytes, SpanTable]:
    out = io.BytesIO()
    table = _written(pieces, span, cut, out)
    return out.getvalue(), table


def in_cache(pieces: Iterable[tuple[bytes, int, int]], span: int, cut: Cut, key: str) -> tuple[TextOnDisk, SpanTable]:
    path = cache_file(_KIND, f"{key}.txt")
    # An entry too, so that one which a killed process leaves is deleted in time.
    partial = cache_file(_KIND, f"{secrets.token_hex(8)}.partial")
    try:
        make_cache_room(_KIND, 2 * (_CACHED_SAMPLES - 1))
        partial.touch(mode=0o600)
        try:
            with partial.open("wb") as out:
                table = _written(pieces, span, cut, out)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return TextOnDisk(path), table
    except OSError as error:
        raise _no_cache(path, error) from None


def remember(sample: Sample, key: str) -> None:
    """Makes the text that `in_cache` wrote findable."""
    path = cache_file(_KIND, f"{key}.npz")
    try:
        about = json.dumps({"hash": _hash_of(cache_file(_KIND, f"{key}.txt")), "census": asdict(sample.census)})
        np.savez(path, spans=sample.spans, about=np.frombuffer(about.encode(), np.uint8))
    except OSError as error:
        raise _no_cache(path, error) from None


def remembered(key: str) -> Sample | None:
    """None if it is missing or damaged: it can be drawn again."""
    path = cache_file(_KIND, f"{key}.npz")
    text = cache_file(_KIND, f"{key}.txt")
    try:
        with path.open("rb") as file, np.load(file) as stored:
            about, spans = json.loads(stored["about"].tobytes()), stored["spans"]
        if _hash_of(text) != about["hash"]:
            return None
        for cached in (path, text):
            cached.touch()
        return Sample(TextOnDisk(text), spans, Census(**about["census"]))
    except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile):
        return None


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _no_cache(path: Path, error: OSError) -> InputError:
    return InputError(
        f"cannot keep the corpus's sample in {path.parent}: {error.strerror}. Set YOTO_CACHE to a folder with room"
    )
