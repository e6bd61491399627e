"""The column of a table that holds its molecules or its sequences."""

import re
from collections.abc import Iterator, Sequence

from attrs import frozen

from yoto_core.reading import DataFile, MissingFields, Record, Table, keys_of, read_table, value_at

# A reader knows its files by so many rows.
SEARCHED_ROWS = 20


@frozen
class Column:
    # Its usual name, which all its other names hold too; and a pattern of those.
    usual: str
    others: re.Pattern[str]

    def among(self, names: Sequence[str], field: str) -> str:
        """The one that the user named as `field`; or the usual one; or else the first like it."""
        exact = [name for name in names if name.strip().lower() == (field.strip().lower() or self.usual)]
        similar = [name for name in names if not field and self.others.fullmatch(name.strip())]
        return next(iter(exact + similar), "")

    def table(self, file: DataFile, field: str) -> Table | None:
        """None unless the file has that column."""
        # With no format forced on it.
        file = DataFile(file.path)
        name = field.rpartition(".")[2].strip().lower() or self.usual
        # Parsing every JSON file of a corpus would take long.
        if file.kind not in ("parquet", "arrow") and not any(name in line.text.lower() for line in file.top):
            return None
        try:
            return read_table(file, lambda names: bool(self.among(names, field)))
        except MissingFields:
            return None

    def cells(self, file: DataFile, table: Table, field: str) -> Iterator[Record]:
        file.unit, column = table.file.unit, self.among(table.fields, field)
        for number, row in table.rows:
            keys = keys_of(row, column)
            cell = value_at(row, keys) if keys else None
            others = {name: row[name] for name in row if name and name != column}
            yield Record(number, "" if cell is None else str(cell).strip(), others)
