"""The documents of one file: its records' text, or else the file as a whole."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from attrs import Factory, define

from yoto_core import InputError
from yoto_core.reading import (
    JSON_LINES_SUFFIXES,
    Broken,
    DataFile,
    Numeral,
    Record,
    Records,
    UnreadableFile,
    field_names,
    find_header,
    keys_of,
    listed,
    read_records,
    table_rows,
    value_at,
    widest_fields,
)
from yoto_tasks.corpus.formats import Formats, holds_sequences
from yoto_tasks.groups import group_name

_USUAL_FIELDS = ["text", "content", "contents", "raw_content", "document", "code"]
_CHARACTERS_AT_ONCE = 1 << 20
# A file none of whose first records has the field is not a file of documents.
_SEARCHED_RECORDS = 100


class NoDocuments(InputError):
    """A file of records has no text where it is looked for."""


class NeedsPlugin(NoDocuments):
    """A file is in a format that only a plugin reads."""


class Document(NamedTuple):
    # None for a record that is broken, or has no text field.
    text: Iterable[str] | None
    number: int = 0
    group: str | None = None
    # Why a plugin found no document in the record.
    problem: str = ""


@define
class DocumentReader:
    field: str
    group: str
    rows_key: str
    # None reads every file as if there were no plugins, and no formats that need one.
    formats: Formats | None = None
    used: dict[str, None] = Factory(dict)
    unused: dict[str, None] = Factory(dict)
    _guesses: bool = True

    def read(self, file: DataFile, named: bool) -> Iterator[Document]:
        """In a folder, a table or a JSON file with no text field is a document like any source file."""
        if self.formats and (name := self.formats.of(file)):
            return self._by_plugin(self.formats.readers[name].records(file, self.formats.field))
        if self.formats and file.format == "auto" and holds_sequences(file):
            raise NeedsPlugin(
                f"{file.path} holds FASTA, FASTQ or SMILES, whose headers and names are no part of the sequences. To "
                "read it, in yoto's folder: pip install ./plugins/yoto-sequences. To take it as plain text: "
                "--set text.format=text"
            )
        holds_rows = file.kind in ("parquet", "arrow") or file.suffix in JSON_LINES_SUFFIXES or file.format != "auto"
        self._guesses = holds_rows or self._looks_like_documents(file, named)
        try:
            if (found := self._records(file)) is None:
                return _whole(file)
            first = list(islice(found, _SEARCHED_RECORDS))
            field = self._text_field(file, first)
        except NoDocuments:
            if holds_rows or named:
                raise
            return _whole(file)
        except InputError as error:
            # Prose and code may start with a bracket, and JSON in a source tree may have comments.
            no_json = file.kind == "json" and not isinstance(error, UnreadableFile)
            if holds_rows or not no_json or (named and file.suffix == ".json"):
                raise
            return _whole(file)
        return self._documents(chain(first, found), field)

    def _by_plugin(self, found: Iterator[Record]) -> Iterator[Document]:
        for number, text, fields, problem in found:
            self.unused |= {name: None for name in fields if name.strip().lower() != self.group.lower()}
            keys = keys_of(fields, self.group) if self.group else None
            chunks = (text[at : at + _CHARACTERS_AT_ONCE] for at in range(0, len(text), _CHARACTERS_AT_ONCE))
            yield Document(chunks, number, group_name(value_at(fields, keys)) if keys else None, problem)

    def _looks_like_documents(self, file: DataFile, named: bool) -> bool:
        """A source tree's lists of strings, and its fields called `code`, are no documents."""
        return named or file.compressed or file.kind == "jsonl"

    def _field_among(self, names: Sequence[str]) -> str | None:
        folded = {name.strip().lower() for name in names}
        wanted = _USUAL_FIELDS if self.field == "text" and self._guesses else [self.field.strip().lower()]
        return next((name for name in wanted if name in folded), None)

    def _wanted(self, names: Sequence[str]) -> bool:
        return self._field_among(names) is not None

    def _records(self, file: DataFile) -> Records | None:
        if file.kind == "text" or (file.kind == "auto" and file.suffix not in (".csv", ".tsv")):
            return None
        if file.kind == "lines":
            return ((number, line.removesuffix("\n")) for number, line in file.lines() if not line.isspace())
        if file.kind not in ("auto", "csv", "tsv"):
            return read_records(file, self._wanted, self.rows_key)
        if columns := find_header(file, self._wanted):
            return table_rows(file, columns)
        raise self._no_text(file, file.top[0].number if file.top else 1, widest_fields(file))

    def _text_field(self, file: DataFile, first: list[tuple[int, Any]]) -> str:
        """Empty where the records are bare strings."""
        names = list(dict.fromkeys(name for _, record in first for name in field_names(record)))
        field = self._field_among(names) or self.field
        if any(_is_text(value_at(record, keys_of(record, field) or ("",))) for _, record in first):
            self.used[field] = None
            taken = {field.lower(), self.group.lower()}
            self.unused |= dict.fromkeys(name for name in names if name.strip().lower() not in taken)
            return field
        if self._guesses and all(type(record) is str for _, record in first):
            return ""
        number, record = first[0] if first else (1, {})
        if not isinstance(record, dict):
            raise NoDocuments(file.error(number, record if isinstance(record, Broken) else "this is not a JSON object"))
        raise self._no_text(file, number, names)

    def _no_text(self, file: DataFile, number: int, names: Sequence[str]) -> NoDocuments:
        return NoDocuments(
            file.error(
                number,
                f"there is no text under {self.field!r}; the fields are {listed(names)}. Name the right one with "
                "--set text.field=NAME, or take the file as it is with --set text.format=text",
            )
        )

    def _documents(self, found: Records, field: str) -> Iterator[Document]:
        text_keys = group_keys = None
        for number, record in found:
            text = record
            if field:
                if not text_keys or (text := value_at(record, text_keys)) is None:
                    text_keys = keys_of(record, field)
                    text = text_keys and value_at(record, text_keys)
                if self.group and (not group_keys or value_at(record, group_keys) is None):
                    group_keys = keys_of(record, self.group)
            group = group_name(value_at(record, group_keys)) if group_keys else None
            yield Document([text] if _is_text(text) else None, number, group)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and not isinstance(value, Broken | Numeral)


def _whole(file: DataFile) -> Iterator[Document]:
    with file.text() as text:
        yield Document(iter(lambda: text.read(_CHARACTERS_AT_ONCE), ""))
