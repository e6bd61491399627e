"""From one file as people save it to prompts and answers."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NoReturn

from attrs import Factory, define

from yoto_core import InputError
from yoto_core.reading import (
    Broken,
    DataFile,
    Keys,
    MissingFields,
    Records,
    Table,
    field_names,
    keys_of,
    listed,
    open_table,
    value_at,
    widest_fields,
)
from yoto_tasks.groups import group_name
from yoto_tasks.user_files import lines
from yoto_tasks.user_files.fields import AmbiguousFields, FieldChooser, ProblemFields, as_text, turns_of
from yoto_tasks.user_files.lines import RawProblem

_ASSISTANTS = {"assistant", "gpt", "chatgpt", "model", "bot"}
_SEARCHED_RECORDS = 100


@define
class ProblemReader:
    """Finds a file's shape, and gives its rows as they are written."""

    file: DataFile
    choose: FieldChooser
    group: str = ""
    rows_key: str = ""
    header: bool = True

    notes: list[str] = Factory(list)
    # How the file was understood.
    shape: str = ""
    unused: dict[str, None] = Factory(dict)
    delimiter: str = ""

    def rows(self) -> Iterator[RawProblem]:
        file = self.file
        file.require_rows()
        if file.kind not in ("parquet", "arrow") and not file.top:
            return iter(())
        if file.kind == "alternating":
            return self._alternating(file.top[0].number)
        if file.kind == "lines":
            return self._sums()
        is_text = file.kind in ("auto", "csv", "tsv")
        try:
            table = open_table(file, self._is_header if is_text else self._wanted, rows_key=self.rows_key)
        except MissingFields:
            return self._without_header()
        return self._table(table)

    @property
    def _numbered(self) -> bool:
        """Whether the user named the columns by their numbers."""
        return self.choose.prompt_field.replace(",", "").isdigit() and self.choose.answer_field.isdigit()

    def _without_header(self) -> Iterator[RawProblem]:
        file, choose = self.file, self.choose
        widest, first_sum = widest_fields(file), lines.first_sum(file.top)
        named = file.suffix in (".csv", ".tsv") or file.kind != "auto" or choose.prompt_field or choose.answer_field
        if not named and self.header and (question := lines.first_question(file.top)):
            return self._alternating(question.number)
        with_equals = sum("=" in line.text for line in file.top)
        tabbed = all("\t" in line.text.strip() for line in file.top[-20:]) and 2 * with_equals < len(file.top)
        in_columns = not first_sum or tabbed or re.search(r"=[,;]|=\t\S", first_sum.text)
        if len(widest) < 2 or not (named or in_columns or not self.header):
            return self._sums()
        columns = lines.headerless_columns(file, certain=not self.header)
        if columns and (self._numbered or (len(columns.fields) == 2 and not choose.prompt_field + choose.answer_field)):
            return self._table(Table.delimited(file, columns))
        raise self._unknown_fields(widest)

    def _past_title(self, first: int) -> int:
        if first != self.file.top[0].number:
            self.notes.append(f"{self.file.path.name}: what stands above line {first} was taken as a title.")
        return first

    def _sums(self) -> Iterator[RawProblem]:
        first = self._past_title((lines.first_sum(self.file.top) or self.file.top[0]).number)
        start, end = lines.wrapping(text for number, text in self.file.top if number >= first)
        self.shape = "the answer follows a line's last ="
        if end:
            self.shape += f", without the marks {listed([start, end])}"
        for number, line in self.file.lines(first):
            if not line.isspace():
                yield lines.split_line(number, line.strip().removeprefix(start).removesuffix(end))

    def _alternating(self, first: int) -> Iterator[RawProblem]:
        self.shape = "each question's answer is on the next line"
        return lines.alternating_rows(self.file, self._past_title(first))

    def _fields(self, names: Sequence[str]) -> ProblemFields | None:
        try:
            return self.choose(names)
        except AmbiguousFields:
            raise self._unknown_fields(names) from None

    def _wanted(self, names: Sequence[str]) -> bool:
        return self._fields(names) is not None

    def _is_header(self, names: Sequence[str]) -> bool:
        if not self.header or self._numbered or list(names) == ["1", "2"]:
            return False
        fields = self._fields(names)
        return bool(fields and (fields.answer or self.file.suffix in (".csv", ".tsv")))

    def _unknown_fields(self, names: Sequence[str]) -> InputError:
        return InputError(
            f"{self.file.path} has the fields {listed(names)}, and it is not clear which are the prompt and the "
            "answer. Name them with --set file.prompt_field=NAME --set file.answer_field=NAME. If it has no header, "
            "set file.header=false; if it holds lines such as 1+2=3, file.format=lines; for a corpus, give --task text"
        )

    def _table(self, table: Table) -> Iterator[RawProblem]:
        if table.first_line:
            self._past_title(table.first_line)
        if not (columns := table.columns):
            yield from self._record_rows(table.rows)
            return
        self.delimiter = columns.delimiter
        if (fields := self._fields(columns.fields)) is None:
            raise self._unknown_fields(columns.fields)
        keys = self._keys(dict.fromkeys(columns.fields), fields, columns.line)
        if not columns.has_header:
            self.shape = f"there is no header; by column, {fields}"
        for number, record in table.rows:
            yield self._row(number, record, *keys, missing=None)
        if repeats := table.repeated_headers:
            self.notes.append(f"{self.file.path.name}: lines that repeat the header were skipped: {repeats:,}.")

    def _record_rows(self, found: Records) -> Iterator[RawProblem]:
        known: dict[tuple[str, ...], tuple[list[Keys], Keys, Keys]] = {}
        fields = None
        for number, record in found:
            if type(record) is str:
                self.shape = "the answer follows a row's last ="
                yield lines.split_line(number, record)
                continue
            if isinstance(record, list):
                record = {"messages": record} if turns_of(record) else dict(zip(field_names(record), record))
            if not isinstance(record, dict):
                raise self.file.error(number, record if isinstance(record, Broken) else "this is not a JSON object")
            if (shape := tuple(record)) not in known:
                fields = self._fields(field_names(record)) or self._refuse(number, record, fields, found)
                known[shape] = self._keys(record, fields, number)
            try:
                yield self._row(number, record, *known[shape], missing="")
            except RecursionError:
                raise self.file.error(number, "a value is nested too deeply") from None

    def _refuse(self, number: int, record: Any, earlier: ProblemFields | None, later: Records) -> NoReturn:
        """The row is at fault if one of its neighbours has the fields."""
        nearby = (self._fields(field_names(other)) for _, other in islice(later, _SEARCHED_RECORDS))
        if not (fields := earlier or next(filter(None, nearby), None)):
            raise self._unknown_fields(field_names(record))
        lacking = [name for name in (*fields.prompt, fields.answer) if name and not keys_of(record, name)]
        raise self.file.error(number, f"the prompt or the answer is missing: it has no {listed(lacking)}")

    def _keys(self, record: Any, fields: ProblemFields, number: int) -> tuple[list[Keys], Keys, Keys]:
        """The ways to the prompt's parts, to the answer and to the group."""
        self.shape = self.shape or str(fields)
        self.unused |= {name: None for name in field_names(record) if name and not fields.uses(name, self.group)}
        found = {name: keys_of(record, name) for name in (*fields.prompt, fields.answer) if name}
        for name, keys in found.items():
            if keys is None:
                raise self.file.error(number, f"there is no {name!r}; the fields are {listed(field_names(record))}")
        group = keys_of(record, self.group) if self.group else None
        return [found[name] or () for name in fields.prompt], found.get(fields.answer) or (), group or ()

    def _row(
        self, number: int, record: Any, parts: list[Keys], answer: Keys, group: Keys, missing: str | None
    ) -> RawProblem:
        name = group_name(as_text(value_at(record, group))) if group else None
        value, given = value_at(record, parts[0]), value_at(record, answer)
        if type(value) is str and isinstance(given, str) and value and len(parts) == 1:
            return RawProblem(number, value, str(given), name)
        if not answer:
            if not (turns := turns_of(value)):
                return lines.split_line(number, as_text(value), name)
            # The last turn is the answer if it is the assistant's.
            reply = turns.pop()[1] if turns[-1][0] in _ASSISTANTS else ""
            return RawProblem(number, "\n".join(text for _, text in turns if text), reply, name)
        prompt = self.choose.joined([value_at(record, keys) for keys in parts]) if parts[1:] else as_text(value)
        label = "" if prompt.strip() else next(filter(None, map(as_text, record.values())), "")
        return RawProblem(number, prompt, missing if given is None else as_text(given), name, label)
