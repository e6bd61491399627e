"""A corpus held once, as UTF-8, and cut into spans that every candidate sees alike."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yoto_core import Example, InputError

MOST_BYTES = 2_000_000_000
_CHARACTERS_AT_ONCE = 1 << 20
_JSON_LINES = (".jsonl", ".ndjson")


class Spans(Sequence[Example]):
    """Decoded one at a time, when asked for."""

    def __init__(self, text: bytearray, bounds: NDArray[np.int64]) -> None:
        self._text = text
        self._bounds = bounds

    def __len__(self) -> int:
        return len(self._bounds)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Spans(self._text, self._bounds[index])
        start, end = self._bounds[index]
        return Example("", self._text[start:end].decode())


class Corpus:
    def __init__(self, field: str) -> None:
        self.text = bytearray()
        self.repeats = 0
        self.skipped: list[str] = []
        self._field = field
        self._seen: set[bytes] = set()

    def add(self, path: Path) -> list[tuple[int, int]]:
        """Read a file or a folder. Gives the bounds of each document that the corpus does not have yet."""
        files = [path]
        if path.is_dir():
            found = sorted(each for each in path.rglob("*") if each.is_file())
            files = [each for each in found if not any(part.startswith(".") for part in each.relative_to(path).parts)]
        elif not path.is_file():
            raise InputError(f"there is no file or folder {path}")
        if (size := len(self.text) + sum(each.stat().st_size for each in files)) > MOST_BYTES:
            raise InputError(
                f"{path} makes {size / 1e9:.1f} GB of text; the limit is {MOST_BYTES / 1e9:.0f} GB. Use a sample"
            )
        documents: list[tuple[int, int]] = []
        for file in files:
            size = len(self.text)
            try:
                documents += [bounds for pieces in self._documents(file) if (bounds := self._append(pieces))]
            except OSError as error:
                raise InputError(f"cannot read {file}: {error.strerror}") from None
            except UnicodeError:
                if file == path:
                    raise InputError(f"{file} is not UTF-8 text. Save it as UTF-8") from None
                del self.text[size:]
                self.skipped.append(file.name)
        return documents

    def _documents(self, file: Path) -> Iterator[Iterable[str]]:
        with file.open(encoding="utf-8-sig") as lines:
            if file.suffix.lower() not in _JSON_LINES:
                yield iter(lambda: lines.read(_CHARACTERS_AT_ONCE), "")
                return
            for number, line in enumerate(lines, 1):
                if line.strip():
                    yield [self._text_of(line, f"{file}, line {number}")]

    def _text_of(self, line: str, where: str) -> str:
        try:
            record = {key.strip().lower(): value for key, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            raise InputError(f"{where}: this is not a JSON object") from None
        if not isinstance(text := record.get(self._field.lower()), str):
            raise InputError(
                f"{where}: there is no text under {self._field!r}; the fields are {', '.join(map(repr, record))}. "
                "Name the right one with --set text.field=NAME"
            )
        return text

    def _append(self, pieces: Iterable[str]) -> tuple[int, int] | None:
        start, digest = len(self.text), hashlib.blake2b(digest_size=12)
        for piece in map(str.encode, pieces):
            self.text += piece
            digest.update(piece)
        if start == len(self.text):
            return None
        if digest.digest() in self._seen:
            self.repeats += 1
            del self.text[start:]
            return None
        self._seen.add(digest.digest())
        return start, len(self.text)

    def spans(self, documents: Iterable[tuple[int, int]], size: int) -> NDArray[np.int64]:
        """Rows of start, end and the document's number."""
        return np.fromiter(chain.from_iterable(self._cuts(documents, size)), np.int64).reshape(-1, 3)

    def _cuts(self, documents: Iterable[tuple[int, int]], size: int) -> Iterator[tuple[int, int, int]]:
        text = self.text
        for number, (start, end) in enumerate(documents):
            while end - start > size:
                # After a line, or else before a space, so that a cut splits as few tokens as it can.
                near = start + size * 3 // 4, start + size
                cut = text.rfind(b"\n", *near) + 1 or text.rfind(b" ", *near)
                if cut <= start:
                    cut = start + size
                    while text[cut] & 0xC0 == 0x80:
                        cut -= 1
                yield start, cut, number
                start = cut
            yield start, end, number
