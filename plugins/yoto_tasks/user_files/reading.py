"""From a file as people save it to prompts and answers: plain lines, JSON Lines, CSV or TSV."""

import csv
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from attrs import Factory, define

from yoto_core import Example, InputError

MOST_BYTES = 256_000_000
LONGEST_ROW = 2_000
LONGEST_NUMBER = 100

_FIELD_PAIRS = [
    ("prompt", "answer"),
    ("question", "answer"),
    ("input", "output"),
    ("context", "completion"),
    ("prompt", "completion"),
]
_NOT_UTF8 = "this is not UTF-8 text. Save the file as UTF-8"
_DELIMITERS = ",;\t|"
# How far down a header, or the first problem, may stand.
_MOST_TITLE_LINES = 10
_TOO_LONG_A_NUMBER = re.compile(rf"[0-9]{{{LONGEST_NUMBER + 1}}}")


class _Row(NamedTuple):
    line: int
    prompt: str
    answer: str


@define
class Reader:
    path: Path
    prompt_field: str = ""
    answer_field: str = ""
    notes: list[str] = Factory(list)

    def read(self) -> list[Example]:
        examples = [self._checked(row) for row in self._rows(self._lines())]
        if not examples:
            raise InputError(f"{self.path} holds no problems")
        return examples

    def _error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {problem}")

    def _lines(self) -> list[str]:
        try:
            if (size := self.path.stat().st_size) > MOST_BYTES:
                raise InputError(
                    f"{self.path} has {size / 1e6:,.0f} MB; the limit is {MOST_BYTES / 1e6:.0f} MB. Use a sample"
                )
            if self.path.is_dir() or self.path.is_file():
                return self.path.read_text("utf-8-sig").split("\n")
            raise InputError(f"{self.path} is a pipe or a device. Save it to a file, so that the run can be resumed")
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise self._error(line, _NOT_UTF8) from None

    def _rows(self, lines: list[str]) -> Iterator[_Row]:
        top = [at for at, line in enumerate(lines[:10_000]) if line.strip(" " + _DELIMITERS)][: _MOST_TITLE_LINES + 1]
        suffix = self.path.suffix.lower()
        if top and re.match(r"\s*\[\s*(\{|$)", lines[top[0]]):
            raise InputError(f"{self.path} is one JSON list. yoto reads JSON Lines: one object on each line")
        objects = [at for at in top if re.match(r'\s*\{\s*"', lines[at])]
        if objects or suffix in (".jsonl", ".ndjson", ".json"):
            return self._json_rows(lines, self._past_title(top, objects[0]) if objects else 0)
        headers = [(at, each, self._cells(lines[at], each)) for at in top for each in _DELIMITERS]
        for at, delimiter, fields in headers:
            if self._pair(fields):
                return self._table_rows(lines, self._past_title(top, at), delimiter, fields)
        widest = max((fields for _, _, fields in headers), key=lambda fields: sum(map(bool, fields)), default=[])
        named = suffix in (".csv", ".tsv") or self.prompt_field or self.answer_field
        sums = [at for at in top if all(part.strip("= ") for part in lines[at].rpartition("=")[::2])]
        if len(widest) > 1 and (named or not sums or re.search(r"=[,;]|=\t\S", lines[sums[0]])):
            raise self._unknown_fields(widest)
        # A title may hold an = too, but unlike all the problems below it, no digit after that.
        numeric = [at for at in sums if re.search("[0-9]", lines[at].rpartition("=")[2])]
        sums = numeric if len(numeric) > 2 and numeric == sums[-len(numeric) :] else sums
        return self._plain_rows(lines, self._past_title(top, sums[0]) if sums else 0)

    def _past_title(self, top: list[int], first: int) -> int:
        if first != top[0]:
            self.notes.append(f"{self.path.name}: what stands above line {first + 1} was taken as a title.")
        return first

    @staticmethod
    def _cells(line: str, delimiter: str) -> list[str]:
        return [
            cell.strip() for cell in next(csv.reader([line[:LONGEST_ROW]], delimiter=delimiter, skipinitialspace=True))
        ]

    def _pair(self, fields: Iterable[str]) -> tuple[str, str] | None:
        """The prompt's field and the answer's, as this file spells them."""
        fields = list(fields)
        folded = [field.strip().lower() for field in fields]
        wanted = [
            (self.prompt_field.lower() or prompt, self.answer_field.lower() or answer)
            for prompt, answer in _FIELD_PAIRS
        ]
        found = list(dict.fromkeys(pair for pair in wanted if set(pair) <= set(folded) and pair[0] != pair[1]))
        if not found:
            return None
        if len(found) > 1 or any(folded.count(name) > 1 for name in found[0]):
            raise self._unknown_fields(fields)
        return fields[folded.index(found[0][0])], fields[folded.index(found[0][1])]

    def _unknown_fields(self, fields: Iterable[str]) -> InputError:
        return InputError(
            f"{self.path} has the fields {', '.join(map(repr, fields))[:500]}, and it is not clear which are "
            "the prompt and the answer. Name them with --set file.prompt_field=NAME --set file.answer_field=NAME, "
            "or add a header"
        )

    def _plain_rows(self, lines: list[str], first: int) -> Iterator[_Row]:
        for number, line in enumerate(lines[first:], first + 1):
            prompt, equals, answer = line.rpartition("=")
            if equals:
                yield _Row(number, prompt, answer)
            elif line.strip():
                raise self._error(number, f"there is no = before an answer in {line[:60]!r}")

    def _json_rows(self, lines: list[str], first: int) -> Iterator[_Row]:
        # Numbers stay as they are written: a float would lose digits.
        decoder = json.JSONDecoder(parse_int=str, parse_float=str)
        pairs: dict[tuple[str, ...], tuple[str, str] | None] = {}
        for number, line in enumerate(lines[first:], first + 1):
            if not line.strip():
                continue
            try:
                record = decoder.decode(line)
            except (ValueError, RecursionError) as error:
                raise self._error(
                    number, f"this is not a JSON object ({getattr(error, 'msg', 'nested too deeply')})"
                ) from None
            if not isinstance(record, dict):
                raise self._error(number, "this is not a JSON object")
            if (fields := tuple(record)) not in pairs:
                pairs[fields] = self._pair(fields)
            if (pair := pairs[fields]) is None:
                if len(pairs) == 1:
                    raise self._unknown_fields(fields)
                raise self._error(
                    number, f"the prompt or the answer is missing; the fields are {', '.join(map(repr, fields))}"
                )
            yield _Row(number, *(self._text(record[field], field, number) for field in pair))

    def _text(self, value: Any, field: str, line: int) -> str:
        if isinstance(value, bool):
            return json.dumps(value)
        if not isinstance(value, str) or re.search("[\ud800-\udfff]", value):
            raise self._error(line, f"{field!r} must be text or a number, not {json.dumps(value)[:60]}")
        return value

    def _table_rows(self, lines: list[str], header: int, delimiter: str, fields: list[str]) -> Iterator[_Row]:
        prompt, answer = map(fields.index, self._pair(fields) or ())
        width = max(at for at, field in enumerate(fields, 1) if field)
        reader = csv.reader((line + "\n" for line in lines[header + 1 :]), delimiter=delimiter, skipinitialspace=True)
        number = header + 2
        try:
            for cells in reader:
                if "".join(cells[width:]).strip():
                    raise self._error(
                        number,
                        f"there are more fields than in the header. Put quotes around one that holds {delimiter!r}",
                    )
                if "".join(cells).strip():
                    if len(cells) <= max(prompt, answer):
                        raise self._error(number, "there are fewer fields than in the header, or a quote is not closed")
                    yield _Row(number, cells[prompt], cells[answer])
                number = header + 2 + reader.line_num
        except csv.Error as error:
            raise self._error(
                number, f"{error}; a row may have {LONGEST_ROW:,} characters. Is a quote not closed?"
            ) from None

    def _checked(self, row: _Row) -> Example:
        # Without one closing mark, a model could not tell where the prompt ends and its answer starts.
        prompt, answer = row.prompt.strip().removesuffix("=").rstrip(), row.answer.strip()
        if "\0" in prompt or "\0" in answer:
            raise self._error(row.line, _NOT_UTF8)
        if not prompt or not answer:
            raise self._error(row.line, f"the {'answer' if prompt else 'prompt'} is empty")
        if (size := len(prompt) + len(answer)) > LONGEST_ROW:
            raise self._error(row.line, f"the row has {size:,} characters; the limit is {LONGEST_ROW:,}")
        if size > LONGEST_NUMBER and _TOO_LONG_A_NUMBER.search(f"{prompt} {answer}"):
            raise self._error(row.line, f"a number has more than the limit of {LONGEST_NUMBER} digits")
        return Example(prompt + "=", answer)
