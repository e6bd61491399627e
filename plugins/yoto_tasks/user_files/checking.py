"""From rows as they are written to problems: totals and comments are set aside, and a bad row is named."""

import re
from collections.abc import Iterable, Iterator

from attrs import define

from yoto_core import Example
from yoto_tasks.reading.files import NOT_TEXT, NOT_UTF8, DataFile
from yoto_tasks.user_files.lines import DIGIT, Row

LONGEST_NUMBER = 100
_TOO_LONG_A_NUMBER = re.compile(rf"[0-9]{{{LONGEST_NUMBER + 1}}}")
_TOTAL = re.compile(
    r"((grand|sub)[ -]?)?(totals?|sum|summe|gesamt|average|avg|mean|median|overall|count) ?(\(.*\))?[ :=]*", re.I
)
_COMMENT = re.compile(r"# |// ")
_FOOTER = re.compile(r"[^\W\d]{3}|[#*(©-]{1,3} ?[^\W\d]|[-=_*]{3}")
_MOST_FOOTER_LINES = 5


@define
class Checker:
    file: DataFile
    longest_row: int
    notes: list[str]

    def problems(self, rows: Iterable[Row]) -> Iterator[tuple[Example, str | None]]:
        """Whether `Total` is a problem depends on the other rows, so doubtful ones wait until the end."""
        doubtful: list[tuple[Row, int]] = []
        count = with_digits = incomplete = worded = 0
        for row in rows:
            prompt = row.prompt.strip()
            complete = prompt and row.answer and not row.answer.isspace()
            if complete and (prompt[0].isdigit() or not (_TOTAL.fullmatch(prompt) or _COMMENT.match(prompt))):
                count += 1
                with_digits += prompt[0].isdigit() or bool(DIGIT.search(prompt))
                worded += prompt[0].isalpha()
                incomplete = 0
                yield self._checked(row), row.group
                continue
            doubtful.append((row, count))
            incomplete += not complete and not _COMMENT.match(prompt)
            if incomplete > _MOST_FOOTER_LINES:
                break
        skipped: dict[str, list[Row]] = {}
        for row, before in doubtful:
            prompt = row.prompt.strip()
            last = 0 < before == count and incomplete <= _MOST_FOOTER_LINES
            unanswered = not (row.answer or "").strip()
            if 2 * with_digits > count and (_TOTAL.fullmatch(prompt or row.label.strip()) or (last and not prompt)):
                skipped.setdefault("total", []).append(row)
            elif _COMMENT.match(prompt) and (unanswered or len(doubtful) < count):
                skipped.setdefault("comment", []).append(row)
            elif last and unanswered and _FOOTER.match(prompt) and 2 * worded < count:
                skipped.setdefault("footer", []).append(row)
            else:
                yield self._checked(row), row.group
        for kind, own in skipped.items():
            more = f", and so were {len(own) - 1:,} more" if own[1:] else ""
            text = (own[0].prompt or own[0].label).strip()[:40]
            self.notes.append(
                f"{self.file.path.name}, {self.file.unit} {own[0].number}: {text!r} was skipped as a {kind} row{more}."
            )

    def _without_closing_mark(self, prompt: str) -> str:
        """It gets exactly one, or a model could not tell where the prompt ends and its answer starts."""
        while prompt.endswith("="):
            prompt = prompt.rstrip("= ").rstrip()
        return prompt

    def _checked(self, row: Row) -> Example:
        error, number = self.file.error, row.number
        prompt, answer = self._without_closing_mark(row.prompt.strip()), (row.answer or "").strip()
        both = f"{prompt} {answer}"
        if ("\0" in both or not both.isascii()) and NOT_TEXT.search(both):
            raise error(number, NOT_UTF8)
        if row.answer is None:
            hint = ". For a corpus, give --task text" if len(prompt.split()) > 10 else ""
            raise error(number, f"there is no = or no field with an answer after {prompt[:60]!r}{hint}")
        if not prompt or not answer:
            raise error(number, f"the {'answer' if prompt else 'prompt'} is empty")
        if (size := len(both) - 1) > self.longest_row:
            raise error(
                number,
                f"the row has {size:,} characters; the limit is {self.longest_row:,}, and file.longest_row sets it",
            )
        if size > LONGEST_NUMBER and _TOO_LONG_A_NUMBER.search(both):
            raise error(number, f"a number has more than the limit of {LONGEST_NUMBER} digits")
        return Example(prompt + "=", answer)
