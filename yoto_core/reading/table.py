"""Rows with named fields, from a file of any format that has them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from attrs import define

from yoto_core.errors import InputError
from yoto_core.reading.delimited import (
    MOST_TITLE_LINES,
    Columns,
    cells_of,
    find_header,
    headers,
    table_rows,
    widest_fields,
)
from yoto_core.reading.files import NOT_TEXT, NOT_UTF8, DataFile
from yoto_core.reading.records import Broken, Records, Wanted, field_names, json_lines, listed, read_records

_SEARCHED_RECORDS = 100
_OBJECT = re.compile(r'\s*\{\s*"')


@define
class Table:
    """`rows` gives each row once, as its line number and a dict. `file.error(number, problem)` names a bad one."""

    file: DataFile
    fields: Sequence[str]
    rows: Records
    # The first line below any title. 0 for a format that can have none.
    first_line: int = 0
    # None unless it is CSV or TSV.
    columns: Columns | None = None
    # Counted as the rows are read. Files that were joined end to end have the header more than once.
    repeated_headers: int = 0

    @classmethod
    def delimited(cls, file: DataFile, columns: Columns) -> "Table":
        header = dict(zip(columns.fields, columns.fields)) if columns.has_header else None

        def rows() -> Records:
            for number, record in table_rows(file, columns):
                if record == header:
                    table.repeated_headers += 1
                else:
                    yield number, record

        table = cls(file, [name for name in columns.fields if name], rows(), columns.line, columns)
        return table


class MissingFields(InputError):
    """The file has rows, but not the wanted fields. `fields` are those that it has."""

    def __init__(self, message: str, fields: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.fields = fields


def read_table(source: str | Path | DataFile, wanted: Wanted | None = None, header: bool = True) -> Table:
    """CSV or TSV with any usual separator, JSON, JSON Lines, Parquet or Arrow, plain or compressed.

    `wanted` says whether a list of names has the fields that are needed, which tells the header from titles above it.
    Without it, the header is the first line that is as wide as the rows. Without a header, fields are named from "1".

    >>> _ = Path("rain.csv").write_text("Rain in May\\n\\nday;mm\\n1;0,5\\n2;3\\n")
    >>> list(read_table("rain.csv").rows)
    [(4, {'day': '1', 'mm': '0,5'}), (5, {'day': '2', 'mm': '3'})]
    """
    file = source if isinstance(source, DataFile) else DataFile(Path(source))
    table = open_table(file, wanted, header=header)
    rows = _checked(file, table.rows)
    if table.columns:
        for name, count in Counter(table.fields).items():
            if count > 1:
                raise file.error(table.first_line, f"{count} columns are named {name!r}")
        table.rows = rows
        return table
    first = list(islice(rows, _SEARCHED_RECORDS))
    table.fields = list(dict.fromkeys(name for _, record in first for name in field_names(record)))
    if wanted and not wanted(table.fields):
        raise _missing(file, table.fields)
    table.rows = chain(first, rows)
    return table


def open_table(file: DataFile, wanted: Wanted | None, *, header: bool = True, rows_key: str = "") -> Table:
    """As `read_table`, but a record comes as it is stored, and only a header gives `fields`.

    The caller checks the fields that it uses, which may differ from row to row.
    """
    file.require_rows()
    if file.kind in ("parquet", "arrow"):
        return Table(file, [], read_records(file, wanted or _several))
    if not file.top:
        raise InputError(f"{file.path} is empty")
    if first := _first_object(file):
        return Table(file, [], json_lines(file, first), first)
    if file.kind in ("json", "jsonl"):
        return Table(file, [], read_records(file, wanted or _several, rows_key))
    columns = find_header(file, wanted) if wanted and header else _first_full_line(file)
    if columns is None:
        raise _missing(file, widest_fields(file))
    if not header:
        columns = columns._replace(fields=field_names(list(columns.fields)), has_header=False)
    return Table.delimited(file, columns)


def _first_object(file: DataFile) -> int:
    """The line where JSON Lines start, below any title. 0 for any other file."""
    numbers = [number for number, text in file.top[: MOST_TITLE_LINES + 1] if _OBJECT.match(text)]
    if not numbers or file.kind not in ("auto", "jsonl"):
        return 0
    # A line that opens as JSON does is a broken row, and no title.
    return file.top[0].number if file.top[0].text.lstrip()[0] in "{[" else numbers[0]


def _first_full_line(file: DataFile) -> Columns | None:
    """Takes the separator that splits the most lines into one number of fields. With none, there is one column."""
    # In a tie the first wins, and a comma is the likeliest to stand inside cells.
    delimiters = sorted(file.delimiters, key="\t;|,".index)
    shapes = Counter((mark, len(cells_of(line.text, mark))) for mark in delimiters for line in file.top)
    usual = [mark for (mark, width), lines in shapes.most_common() if width > 1 and 2 * lines > len(file.top)]
    delimiter = usual[0] if usual else file.delimiters[0]
    # A spreadsheet pads its titles with empty cells, and a few rows may have cells too many.
    widths = sorted((_filled_width(cells_of(line.text, delimiter)) for line in file.top), reverse=True)
    width = widths[max(1, len(widths) // 10)] if usual and len(widths) > 1 else 1
    lines = (columns for columns in headers(file) if columns.delimiter == delimiter)
    return next((columns for columns in lines if _filled_width(columns.fields) >= max(1, width)), None)


def _filled_width(cells: Sequence[str]) -> int:
    return max((at for at, cell in enumerate(cells, 1) if cell), default=0)


def _several(names: Sequence[str]) -> bool:
    """An object with one key is taken to wrap the rows, and one with row numbers for keys to hold them."""
    return len(names) > 1 and not all(name.isdigit() for name in names)


def _checked(file: DataFile, records: Records) -> Records:
    for number, record in records:
        if isinstance(record, Broken):
            raise file.error(number, record)
        row = _as_row(record)
        if any(isinstance(value, str) and NOT_TEXT.search(value) for value in row.values()):
            raise file.error(number, NOT_UTF8)
        yield number, row


def _as_row(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    values = record if isinstance(record, list) else [record]
    return dict(zip(field_names(values), values))


def _missing(file: DataFile, fields: Sequence[str]) -> MissingFields:
    return MissingFields(f"{file.path} lacks a field that is needed; its fields are {listed(fields)}", fields)
