"""All the problems of all the files, by split and group, and what was met on the way."""

import re
from collections.abc import Callable

from attrs import Factory, define

from yoto_core import Example, InputError, Notation, counted
from yoto_core.reading import DATA_SUFFIXES, DataFile, listed
from yoto_tasks.groups import UNNAMED, refuse_many_groups
from yoto_tasks.sources import DataPath, group_by_place
from yoto_tasks.user_files.checking import Checker
from yoto_tasks.user_files.notation import AmbiguousNumber
from yoto_tasks.user_files.reading import ProblemReader

MOST_BYTES = 256_000_000
MOST_ROWS = 10_000_000
_ABOUT_THE_DATA = re.compile(r"(readme|licen[cs]e|copying|notice|changelog|citation)\b", re.I)
_MOST_NOTES = 10


@define
class Collection:
    group: str
    reader_of: Callable[[DataFile], ProblemReader]
    checker_of: Callable[[ProblemReader], Checker]
    most_shown: int = 0

    examples: dict[tuple[str, str], list[Example]] = Factory(dict)
    # For each source, its first problems and their groups.
    shown: dict[DataPath, list[tuple[Example, str]]] = Factory(dict)
    readers: list[ProblemReader] = Factory(list)
    unused: dict[str, None] = Factory(dict)
    _skipped: list[str] = Factory(list)
    _found_group: bool = False

    def read(self, source: DataPath, format: str) -> None:
        files, about = source.files(format)
        if not source.is_one_file:
            about += [name for name, file in files.items() if not _holds_problems(file, source)]
        self._skipped += about
        files = {name: file for name, file in files.items() if name not in about}
        room = MOST_BYTES
        for file in files.values():
            if (room := room - file.unpacked_size(room)) < 0:
                raise _too_large(source)
        self.shown[source] = []
        rows = size = 0
        for name, file in files.items():
            self.readers.append(reader := self.reader_of(file))
            by_place, before = group_by_place(self.group, name), rows
            for example, value in self.checker_of(reader).problems(reader.rows()):
                group = value or by_place or (UNNAMED if self.group else source.group)
                if (members := self.examples.get((source.split, group))) is None:
                    members = self.examples[source.split, group] = []
                    refuse_many_groups(len({known for _, known in self.examples}), self.group)
                members.append(example)
                if rows < self.most_shown:
                    self.shown[source].append((example, group))
                self._found_group |= bool(value or by_place)
                # Parquet compresses within the file, so its size says little.
                rows, size = rows + 1, size + len(example.prompt) + len(example.answer)
                if size > MOST_BYTES or rows > MOST_ROWS:
                    raise _too_large(source)
            self.unused |= reader.unused
            if rows == before:
                self._skipped.append(name)
        if not rows:
            skipped = f": {listed(self._skipped)} were skipped" if self._skipped and not source.is_one_file else ""
            raise InputError(f"{source.path} holds no problems{skipped}")
        if self.group and not self._found_group:
            hint = f"; beside the prompt and the answer it has {listed(list(self.unused))}" if self.unused else ""
            raise InputError(f"{source.path} has no field {self.group!r} to group by{hint}")

    def at_its_row(self, error: AmbiguousNumber) -> InputError:
        """The files are read again, since keeping every row's place would take much memory."""
        for reader in self.readers:
            for row in reader.rows():
                text = row.prompt if error.side == "prompts" else row.answer or ""
                if error.number in Notation.DIGIT_RUN.findall(text):
                    return reader.file.error(row.number, str(error))
        return error

    def notes(self) -> list[str]:
        notes = [note for reader in self.readers for note in reader.notes]
        if len(notes) > _MOST_NOTES:
            notes[_MOST_NOTES:] = [f"And {counted(len(notes) - _MOST_NOTES, 'more note')} like these."]
        if self._skipped:
            notes.append(f"Skipped {counted(len(self._skipped), 'file')} with no problems: {listed(self._skipped)}.")
        if self.unused:
            notes.append(
                f"{counted(len(self.unused), 'field is', 'fields are')} not used: {listed(list(self.unused))}."
            )
        return notes

    def summary(self) -> str:
        rows = sum(map(len, self.examples.values()))
        shapes = "; or ".join(dict.fromkeys(reader.shape for reader in self.readers if reader.shape))
        return f"Read {counted(rows, 'row')} from {counted(len(self.readers), 'file')}: {shapes}."


def _holds_problems(file: DataFile, source: DataPath) -> bool:
    asked_for = file.format != "auto" or file.path.match(source.path.rpartition("/")[2])
    return (asked_for or file.suffix in (*DATA_SUFFIXES, "")) and not _ABOUT_THE_DATA.match(file.path.name)


def _too_large(source: DataPath) -> InputError:
    limit = f"{MOST_BYTES / 1e6:.0f} MB unpacked, and {MOST_ROWS:,} rows"
    return InputError(f"{source.path} is too large: the limit is {limit}. Use a sample")
