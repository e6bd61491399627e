"""Rows with named fields, from a file of any format that has them."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from yoto_core.errors import InputError
from yoto_core.reading.delimited import Columns, cells_of, find_header, headers, table_rows, widest_fields
from yoto_core.reading.files import NOT_TEXT, NOT_UTF8, DataFile
from yoto_core.reading.records import Broken, Records, Wanted, field_names, listed, read_records

_SEARCHED_RECORDS = 100


class Table(NamedTuple):
    """`rows` gives each row once, as its line number and a dict. `file.error(number, problem)` names a bad one."""

    file: DataFile
    fields: Sequence[str]
    rows: Records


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
    if file.kind not in ("parquet", "arrow"):
        if not file.top:
            raise InputError(f"{file.path} is empty")
        if NOT_TEXT.search(file.top[0].text):
            raise file.error(file.top[0].number, NOT_UTF8)
    if file.kind in ("auto", "csv", "tsv"):
        return _delimited(file, wanted, header)
    rows = _checked(file, read_records(file, wanted or _several))
    first = list(islice(rows, _SEARCHED_RECORDS))
    fields = list(dict.fromkeys(name for _, record in first for name in field_names(record)))
    if wanted and not wanted(fields):
        raise _missing(file, fields)
    return Table(file, fields, chain(first, rows))


def _delimited(file: DataFile, wanted: Wanted | None, header: bool) -> Table:
    columns = find_header(file, wanted) if wanted and header else _first_full_line(file)
    if columns is None:
        raise _missing(file, widest_fields(file))
    if not header:
        columns = columns._replace(fields=field_names(list(columns.fields)), has_header=False)
    names = [name for name in columns.fields if name]
    for name, count in Counter(names).items():
        if count > 1:
            raise file.error(columns.line, f"{count} columns are named {name!r}")
    # Files that were joined end to end have the header more than once.
    repeated = dict(zip(columns.fields, columns.fields)) if header else None
    rows = ((number, record) for number, record in table_rows(file, columns) if record != repeated)
    return Table(file, names, _checked(file, rows))


def _first_full_line(file: DataFile) -> Columns | None:
    """Takes the separator that splits the most lines into one number of fields. With none, there is one column."""
    # In a tie the first wins, and a comma is the likeliest to stand inside cells.
    delimiters = sorted(file.delimiters, key="\t;|,".index)
    shapes = Counter((each, len(cells_of(line.text, each))) for each in delimiters for line in file.top)
    usual = [each for (each, width), lines in shapes.most_common() if width > 1 and 2 * lines > len(file.top)]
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
