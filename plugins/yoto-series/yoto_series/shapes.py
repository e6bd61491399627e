"""From a file of any shape to a sheet. One with a whole series in each row is unfolded to a row for each step."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from yoto_core import InputError
from yoto_core.reading import NOT_TEXT, NOT_UTF8, DataFile, Table, is_number, keys_of, number_in, read_table, value_at
from yoto_series.cells import is_missing
from yoto_series.columns import NONE, SERIES_NAMES, VALUE_NAMES, Sheet
from yoto_series.grid import TimeStep, step_named
from yoto_series.times import date_formats, moment_at, read_times

# A shorter list, or run of numbered columns, is seldom a series.
_FEWEST_STEPS = 8
_NUMBERED = re.compile(r"(\D*)([0-9]{1,9})")
_START = re.compile(r"start(ing)?([ _]?(date|time|timestamp))?", re.I)
_FREQUENCY_NAMES = ("freq", "frequency")
_TSF_TIME = re.compile(r"(?<=[0-9] )([0-9]{2})-([0-9]{2})-([0-9]{2})$")


class _Folded(NamedTuple):
    """`attributes` has a row for each series, and `lists` for each field each series' cells."""

    attributes: Sheet
    lists: dict[str, list[list[str]]]
    frequency: str = ""
    horizon: int = 0


@frozen
class ShapeFinder:
    """Its fields are the settings of those names."""

    rows: str
    value: Sequence[str]
    time: str
    time_format: str
    group: Sequence[str]
    frequency: str

    def sheet(self, path: Path) -> Sheet:
        file = DataFile(path)
        if file.suffix == ".tsf":
            return self._unfolded(_tsf(file))
        table, has_header = _table(file)
        records = list(table.rows)
        if not records:
            raise InputError(f"{path} has no rows")
        lines = [line for line, _ in records]
        # pandas writes its index with no name.
        fields = ["", *table.fields] if "" in records[0][1] else table.fields
        columns = {field: [_value(record, field) for _, record in records] for field in fields}
        lists = {} if self.rows == "steps" else self._lists(columns)
        cells = {field: list(map(_text, column)) for field, column in columns.items() if field not in lists}
        filled = {field: column for field, column in cells.items() if not all(map(is_missing, column))}
        sheet = Sheet(file, lines, filled, has_header)
        if lists:
            return self._unfolded(_Folded(sheet, lists))
        steps = [] if self.rows == "steps" else self._step_fields(sheet, list(cells))
        return self._unfolded(_by_row(sheet, {field: cells[field] for field in steps})) if steps else sheet

    def _lists(self, columns: dict[str, list[Any]]) -> dict[str, list[list[str]]]:
        """The column that has a series in each cell, and those whose lists are as long. Empty if there is none."""
        lists = {field: list(map(_as_list, column)) for field, column in columns.items() if _as_list(column[0])}
        wanted = {name.lower() for name in self.value} or VALUE_NAMES
        named = [field for field in lists if field.lower() in wanted]
        long = [field for field in lists if len(lists[field][0]) >= _FEWEST_STEPS or self.rows == "series"]
        if not named and (not long or wanted & {field.lower() for field in columns}):
            return {}
        lengths = list(map(len, lists[(named or long)[0]]))
        return {field: column for field, column in lists.items() if list(map(len, column)) == lengths}

    def _step_fields(self, sheet: Sheet, fields: list[str]) -> list[str]:
        """The columns that are the steps of a series in each row, as in M4. Empty if a row is a step."""
        numeric = [field for field in fields if field not in sheet.cells or sheet.is_numeric(field)]
        dated = [field for field in numeric if date_formats(field)]
        steps = max(dated, _numbered_run(numeric), key=len)
        others = [field for field in sheet.cells if field not in steps]
        if self.rows == "series":
            return steps if len(steps) > 1 else [field for field in numeric if field.lower() not in SERIES_NAMES]
        has_times = any(not _START.fullmatch(field) for field in sheet.time_fields(self.time))
        if len(steps) < _FEWEST_STEPS or has_times or self.value:
            return []
        if steps == dated or any(not sheet.is_numeric(field) or field.lower() in SERIES_NAMES for field in others):
            # Names that repeat are those of a long table.
            return steps if len(set(sheet.joined(others))) > len(sheet.lines) / 2 or not others else []
        if sheet.has_header and _smoother_along_rows(sheet, steps):
            raise InputError(
                f"in {sheet.file.path}, a row may be a step or a whole series. Set series.rows to steps or series"
            )
        return []

    def _unfolded(self, folded: _Folded) -> Sheet:
        attributes = folded.attributes
        lengths = [len(cells) for cells in next(iter(folded.lists.values()))]
        cells = {field: [cell for row in column for cell in row] for field, column in folded.lists.items()}
        lines, names = (np.repeat(column, lengths).tolist() for column in (attributes.lines, self._names(attributes)))
        filled = {field: column for field, column in cells.items() if not all(map(is_missing, column))}
        sheet = Sheet(attributes.file, lines, filled, series_names=names, horizon=folded.horizon)
        sheet.step = self._step(folded)
        starts = [field for field in attributes.cells if _START.fullmatch(field)]
        if starts and sheet.step and not sheet.time_fields(""):
            sheet.cells[starts[0]] = self._times_from(attributes, starts[0], sheet.step, lengths)
        return sheet

    def _names(self, attributes: Sheet) -> list[str]:
        """By a column with a usual name, or else by the first of words; or else by the rows' order."""
        if self.group and self.group[0].lower() != NONE:
            fields = attributes.named(self.group, "group")
        else:
            distinct = [field for field, cells in attributes.cells.items() if len(set(cells)) == len(cells)]
            usual = [field for name in SERIES_NAMES for field in attributes.cells if field.lower() == name]
            worded = [field for field in distinct if not attributes.is_numeric(field) and not _START.fullmatch(field)]
            fields = ([field for field in usual if field in distinct] or worded or usual)[:1]
        names = attributes.joined(fields) or [str(row + 1) for row in range(len(attributes.lines))]
        first_row: dict[str, int] = {}
        for row, name in enumerate(names):
            if first_row.setdefault(name, row) != row:
                where = f"{attributes.file.unit} {attributes.lines[first_row[name]]}"
                raise attributes.error(row, f"the series {name!r} is also at {where}. --group gives the naming columns")
        return names

    def _step(self, folded: _Folded) -> TimeStep | None:
        attributes = folded.attributes
        column = [cells[0] for field, cells in attributes.cells.items() if field.lower() in _FREQUENCY_NAMES]
        frequency = self.frequency or folded.frequency or next(iter(column), "")
        try:
            return step_named(frequency) if frequency else None
        except ValueError as error:
            raise InputError(f"{attributes.file.path}: the {error}. Set series.frequency") from None

    def _times_from(self, attributes: Sheet, field: str, step: TimeStep, lengths: list[int]) -> list[str]:
        starts = read_times(attributes.cells[field], attributes.complaint(field), self.time_format, "date")
        if not starts.are_dates:
            raise attributes.complaint(field)(0, f"{attributes.cells[field][0]!r} is no date")
        times = []
        for row, (seconds, length) in enumerate(zip(starts.values, lengths)):
            start = moment_at(seconds, starts.zone)
            try:
                times += [str(step.after(start, steps)).removesuffix(" 00:00:00") for steps in range(length)]
            except (ValueError, OverflowError):
                raise attributes.error(row, f"{length:,} steps of {step.name} lead past the year 9999") from None
        return times


def _table(file: DataFile) -> tuple[Table, bool]:
    """With whether it has a header."""
    if file.kind != "auto":
        return read_table(file), True
    bare = read_table(file, header=False)
    top = [(line, [cell.strip() for cell in record.values()]) for line, record in islice(bare.rows, 3)]
    if bare.columns and len(top) == 3 and (names := _names_in_levels(*(cells for _, cells in top))):
        return Table.delimited(file, bare.columns._replace(fields=names, line=top[2][0], has_header=True)), True
    first = list(filter(None, top[0][1])) if top else []
    # pandas numbers the columns that have no names, and a row's steps may be headed by their years.
    counts = first == list(map(str, range(len(first)))) or len(_numbered_run(first)) >= max(
        _FEWEST_STEPS, len(first) / 2
    )
    has_header = counts or not is_number(first[-1])
    return read_table(file, header=has_header), has_header


def _names_in_levels(upper: list[str], lower: list[str], index: list[str]) -> list[str]:
    """From a header of two levels and a row that names the index, as pandas writes for yfinance. Else empty."""
    is_index_row = index[0] and not any(index[1:]) and not re.search("[0-9]", index[0])
    if not is_index_row or len(upper) < 2 or len(upper) != len(lower) or date_formats(lower[0]) or is_number(lower[0]):
        return []
    levels = [level[1:] for level in (upper, lower) if len(set(level[1:])) > 1] or [upper[1:]]
    return [index[0], *map(" ".join, zip(*levels))]


def _numbered_run(fields: list[str]) -> list[str]:
    """The most names that count up, as `V2`, `V3` and so on do, in the order of their numbers."""
    numbered = {(match[1], int(match[2])): field for field in fields if (match := _NUMBERED.fullmatch(field))}
    runs: list[list[str]] = []
    for stem, number in sorted(numbered):
        if (stem, number - 1) not in numbered:
            runs.append([])
        runs[-1].append(numbered[stem, number])
    return max(runs, key=len, default=[])


def _smoother_along_rows(sheet: Sheet, fields: list[str]) -> bool:
    columns = [sheet.cells[field][:100] for field in fields[:100] if field in sheet.cells]
    values = np.array([list(map(number_in, cells)) for cells in columns], float)
    across, down = (np.abs(np.diff(values, axis=axis)) for axis in (0, 1))
    return bool(np.nansum(across) * down.size <= np.nansum(down) * across.size)


def _by_row(sheet: Sheet, steps: dict[str, list[str]]) -> _Folded:
    """A short series is padded with empty cells, which are no steps."""
    values = [list(row) for row in zip(*steps.values())]
    for row in values:
        while row and is_missing(row[-1]):
            row.pop()
    lists, heads = {"value": values}, list(steps)
    if sheet.has_header and (date_formats(heads[0]) or re.fullmatch("[12][0-9]{3}", heads[0])):
        lists["time"] = [heads[: len(row)] for row in values]
    return _Folded(
        evolve(sheet, cells={name: cells for name, cells in sheet.cells.items() if name not in steps}), lists
    )


def _tsf(file: DataFile) -> _Folded:
    """Monash's format: lines such as `@attribute NAME TYPE`, then each series as `attribute:...:value,value,...`."""
    declared: dict[str, str] = {}
    attributes: dict[str, list[str]] = {}
    lines, values = [], []
    for number, line in file.lines():
        if not (line := line.strip()) or line.startswith("#"):
            continue
        if NOT_TEXT.search(line):
            raise file.error(number, NOT_UTF8)
        if line.startswith("@"):
            key, word, *_ = [*line.split(), ""]
            declared[key.lower()] = word
            if key.lower() == "@attribute":
                attributes[word] = []
            continue
        *cells, series = line.split(":")
        if "@data" not in declared or len(cells) != len(attributes):
            raise file.error(number, f"a series comes after @data, with its {len(attributes)} attributes and colons")
        for column, cell in zip(attributes.values(), cells, strict=True):
            column.append(_TSF_TIME.sub(r"\1:\2:\3", cell.strip()))
        lines.append(number)
        values.append([cell.strip() for cell in series.split(",")])
    if not lines:
        raise InputError(f"{file.path} has no series after @data")
    horizon = declared.get("@horizon", "0")
    if not re.fullmatch("[0-9]{1,3}", horizon):
        raise InputError(f"{file.path}: @horizon must be a whole number below 1,000, not {horizon!r}")
    return _Folded(Sheet(file, lines, attributes), {"value": values}, declared.get("@frequency", ""), int(horizon))


def _value(record: dict[str, Any], field: str) -> Any:
    if field in record:
        return record[field]
    keys = keys_of(record, field)
    return value_at(record, keys) if keys else None


def _text(value: Any) -> str:
    return "" if value is None else unicodedata.normalize("NFC", str(value).strip())


def _as_list(value: Any) -> list[str]:
    """Empty for anything else. In CSV a list is text, as Python or numpy prints it."""
    if isinstance(value, str) and (text := value.strip()).startswith("[") and text.endswith("]"):
        return [cell.strip(" '\"\n") for cell in text[1:-1].split("," if "," in text else None)]
    return list(map(_text, value)) if isinstance(value, list) else []
