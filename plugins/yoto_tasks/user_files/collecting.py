"""All the problems of all the files, by split and group, and what was met on the way."""

import re
from collections.abc import Callable, Iterator

from attrs import Factory, define

from yoto_core import Example, InputError
from yoto_tasks.groups import UNNAMED, refuse_many_groups
from yoto_tasks.reading.files import DATA_SUFFIXES, DataFile
from yoto_tasks.reading.records import listed
from yoto_tasks.sources import Source, counted, group_by_place
from yoto_tasks.user_files.reading import Reader

MOST_BYTES = 256_000_000
MOST_ROWS = 10_000_000
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|copying|notice|changelog|citation)\b", re.I)
_MOST_NOTES = 10


@define
class Collection:
    group: str
    # From a file: its reader, and the reader's checked problems.
    open: Callable[[DataFile], tuple[Reader, Iterator[tuple[Example, str | None]]]]
    most_shown: int = 0

    examples: dict[tuple[str, str], list[Example]] = Factory(dict)
    # For each source, its first problems and their groups.
    shown: list[list[tuple[Example, str]]] = Factory(list)
    readers: list[Reader] = Factory(list)
    _skipped: list[str] = Factory(list)
    _found_group: bool = False

    def read(self, source: Source, format: str) -> None:
        files, about = source.files(format)
        self._skipped += about
        if not source.is_one_file:
            known = (*DATA_SUFFIXES, "")
            others = [
                name
                for name, file in files.items()
                if _ABOUT_THE_DATA.match(file.path.name)
                or not (file.suffix in known or file.path.match(source.path.rpartition("/")[2]) or format != "auto")
            ]
            self._skipped += others
            files = {name: file for name, file in files.items() if name not in others}
        room = MOST_BYTES
        for file in files.values():
            if (room := room - file.unpacked_size(room)) < 0:
                raise _too_large(source)
        self.shown.append([])
        rows = size = 0
        for name, file in files.items():
            reader, problems = self.open(file)
            self.readers.append(reader)
            by_place, before = group_by_place(self.group, name), rows
            for example, value in problems:
                group = value or by_place or (UNNAMED if self.group else source.group)
                if (own := self.examples.get((source.split, group))) is None:
                    own = self.examples[source.split, group] = []
                    refuse_many_groups(len({each for _, each in self.examples}), self.group)
                own.append(example)
                if rows < self.most_shown:
                    self.shown[-1].append((example, group))
                self._found_group |= bool(value or by_place)
                # Parquet compresses within the file, so its size says little.
                rows, size = rows + 1, size + len(example.prompt) + len(example.answer)
                if size > MOST_BYTES or rows > MOST_ROWS:
                    raise _too_large(source)
            if rows == before:
                self._skipped.append(name)
        if not rows:
            skipped = f": {listed(self._skipped)} were skipped" if self._skipped and not source.is_one_file else ""
            raise InputError(f"{source.path} holds no problems{skipped}")
        if self.group and not self._found_group:
            hint = f"; beside the prompt and the answer it has {listed(list(self.unused))}" if self.unused else ""
            raise InputError(f"{source.path} has no field {self.group!r} to group by{hint}")

    @property
    def unused(self) -> dict[str, None]:
        return {name: None for reader in self.readers for name in reader.unused}

    def notes(self) -> list[str]:
        notes = [note for reader in self.readers for note in reader.notes]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"There are {len(notes) - _MOST_NOTES:,} more notes like these."]
        if self._skipped:
            notes.append(f"Skipped {counted(len(self._skipped), 'file')} with no problems: {listed(self._skipped)}.")
        if self.unused:
            notes.append(f"{counted(len(self.unused), 'field')} not used: {listed(list(self.unused))}.")
        return notes

    def summary(self) -> str:
        rows = sum(map(len, self.examples.values()))
        shapes = "; or ".join(dict.fromkeys(reader.shape for reader in self.readers if reader.shape))
        return f"Read {counted(rows, 'row')} from {counted(len(self.readers), 'file')}: {shapes}."


def _too_large(source: Source) -> InputError:
    return InputError(
        f"{source.path} is too large: the limit is {MOST_BYTES / 1e6:.0f} MB unpacked, and {MOST_ROWS:,} rows. "
        "Use a sample"
    )
