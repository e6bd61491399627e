"""Examples in an Arrow file, compressed in batches so small that one example is quick to read."""

import os
import shutil
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from yoto_core.data.dataset import sample
from yoto_core.interfaces.task import Example
from yoto_core.store.files import reading, replacing

_CHARACTERS_IN_A_BATCH = 32_000
# Of the file. A larger one is read an example at a time, and shared by the jobs that go on from its own.
_BYTES_IN_MEMORY = 32_000_000
_SCHEMA = pa.schema([("prompt", pa.string()), ("answer", pa.string())])


class StoredExamples(Sequence[Example]):
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        # Not a memory map, which would count every touched page against the process.
        self._file = pa.ipc.open_file(pa.OSFile(os.fsencode(path)), options=pa.ipc.IpcReadOptions(use_threads=False))
        self._batch_rows = self._file.get_batch(0).num_rows
        last = self._file.num_record_batches - 1
        self._length = last * self._batch_rows + self._file.get_batch(last).num_rows

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        number, row = divmod(range(len(self))[index], self._batch_rows)
        prompts, answers = self._columns(number)
        return Example(prompts[row].as_py(), answers[row].as_py())

    def __iter__(self) -> Iterator[Example]:
        for number in range(self._file.num_record_batches):
            prompts, answers = self._columns(number)
            yield from map(Example, prompts.to_pylist(), answers.to_pylist())

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredExamples, (self.path,)

    def _columns(self, batch: int) -> Any:
        with reading(self.path):
            return self._file.get_batch(batch).columns


def read_examples(path: Path) -> Sequence[Example]:
    with reading(path):
        examples = StoredExamples(path)
        return examples if path.stat().st_size > _BYTES_IN_MEMORY else list(examples)


def write_examples(path: Path, examples: Sequence[Example]) -> None:
    if isinstance(examples, StoredExamples):
        try:
            path.hardlink_to(examples.path)
        except OSError:
            # It is on another file system, or on one without links.
            shutil.copyfile(examples.path, path)
        return
    some = sample(examples, 1_000)
    characters = sum(len(prompt) + len(answer) for prompt, answer in some)
    batch_rows = max(1, _CHARACTERS_IN_A_BATCH * len(some) // max(1, characters))
    options, rest = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False), iter(examples)
    with (
        replacing(path) as partial,
        partial.open("wb") as file,
        pa.ipc.new_file(file, _SCHEMA, options=options) as writer,
    ):
        while batch := list(islice(rest, batch_rows)):
            prompts, answers = zip(*batch)
            writer.write_batch(pa.record_batch([prompts, answers], schema=_SCHEMA))
