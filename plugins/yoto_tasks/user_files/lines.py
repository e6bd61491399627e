"""Problems in files that name no fields: `12+34=46`, a line each for question and answer, or two bare columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from yoto_tasks.reading.files import DataFile, Line
from yoto_tasks.reading.tables import MOST_TITLE_LINES, Columns, cells_of, delimiters_of

_TAG = r"<[^<>\s0-9][^<>\s]*>|\[/?[A-Z]{3,5}\]"
_MARKS = [(r"\$\$?", r"\$\$?"), (r"\^", r"\$"), (r"\\[(\[]", r"\\[)\]]"), ('"', '"'), (f"{_TAG}|", _TAG)]
_WRAPPED = [re.compile(f"({start}).*?({end})") for start, end in _MARKS]
_QUESTION_LABEL = re.compile(r"(?:q|question|problem|input|prompt) ?: *", re.I)
_ANSWER_LABEL = re.compile(r"(?:a|answer|solution|output|response) ?: *", re.I)
_NAME = re.compile(r"[^\W\d][\w .()/%-]*|")
DIGIT = re.compile("[0-9]")


class Row(NamedTuple):
    number: int
    prompt: str
    # None where a line or a row ends before it.
    answer: str | None
    group: str | None = None
    # Where the prompt is empty, what else the row says.
    label: str = ""


def first_sum(top: Sequence[Line]) -> Line | None:
    """The first line such as `12+34=46`, below any title."""
    sums = [line for line in top[: MOST_TITLE_LINES + 1] if all(p.strip("= ") for p in line.text.rpartition("=")[::2])]
    # A title may hold an = too, but unlike all the problems below it, no digit after that.
    numeric = [line for line in sums if DIGIT.search(line.text.rpartition("=")[2])]
    sums = numeric if len(numeric) > 2 and numeric == sums[-len(numeric) :] else sums
    return sums[0] if sums else None


def wrapping(lines: Iterable[str]) -> tuple[str, str]:
    """The marks that start and end every line, as in `$12+34=46$` or `<s>12+34=46</s>`."""
    stripped = [line.strip() for line in lines if "=" in line]
    for pattern in _WRAPPED:
        found = {match.groups() if (match := pattern.fullmatch(line)) else None for line in stripped}
        if len(found) == 1 and (marks := found.pop()):
            inner = [line[len(marks[0]) : -len(marks[1])] for line in stripped]
            # In `$x$=$2$` and `"a"="b"` they are no frame.
            if not all(marks[1] in each for each in inner):
                return marks[0], marks[1]
    return "", ""


def split_line(number: int, line: str, group: str | None = None) -> Row:
    prompt, equals, answer = line.rpartition("=")
    return Row(number, prompt, answer, group) if equals else Row(number, line, None, group)


def sum_rows(file: DataFile, first: int, marks: tuple[str, str]) -> Iterator[Row]:
    start, end = marks
    for number, line in file.lines(first):
        if line := line.strip():
            yield split_line(number, line.removeprefix(start).removesuffix(end) if end else line)


def first_question(top: Sequence[Line]) -> Line | None:
    """Where lines start to alternate between questions and answers, if they do."""
    for title in range(min(MOST_TITLE_LINES, len(top) - 4) + 1):
        questions, answers = ([line.text.strip() for line in top[title + at :: 2]] for at in (0, 1))
        if all(map(_QUESTION_LABEL.match, questions)) and all(map(_ANSWER_LABEL.match, answers)):
            return top[title]
        shorter = [len(answer) < len(question) for question, answer in zip(questions, answers)]
        numbers = sum(bool(re.fullmatch(r"[-−]?[0-9.,]+", answer)) for answer in answers)
        much_shorter = 2 * sum(map(len, answers)) / len(answers) < sum(map(len, questions)) / len(questions)
        if 2 * sum("=" in answer or "\t" in answer for answer in answers) < len(answers) and (
            sum(shorter) > 0.8 * len(shorter) and (much_shorter or 2 * numbers > len(answers))
        ):
            return top[title]
    return None


def alternating_rows(file: DataFile, first: int) -> Iterator[Row]:
    """One missing line would swap all the rows after it, so an answer may not look like a question."""
    top = [line.text.strip() for line in file.top if line.number >= first]
    labelled = all(map(_QUESTION_LABEL.match, top[::2]))

    def look(line: str) -> tuple[bool, ...]:
        return bool(_QUESTION_LABEL.match(line)), line[-1] in "?.=", bool(re.search(r"[^-−0-9., ]", line))

    # The traits that nine questions in ten have, and nine answers in ten lack.
    questions, answers = ([sum(own) / len(own) for own in zip(*map(look, top[at::2]))] for at in (0, 1))
    telling = [at for at, shares in enumerate(zip(questions, answers)) if shares[0] > 0.9 and shares[1] < 0.1]
    lines = ((number, line.strip()) for number, line in file.lines(first) if line.strip())
    for number, question in lines:
        if (below := next(lines, None)) is None:
            raise file.error(number, "the last question has no answer below it. Is a line missing further up?")
        answer = below[1]
        if telling and all(look(answer)[at] and not look(question)[at] for at in telling):
            raise file.error(number, f"{question[:60]!r} stands where a question should. Is a line missing above it?")
        if labelled:
            question, answer = _QUESTION_LABEL.sub("", question, count=1), _ANSWER_LABEL.sub("", answer, count=1)
        yield Row(number, question, answer)


def headerless_layout(file: DataFile, certain: bool) -> Columns | None:
    """A table whose first row is data, with its columns numbered from 1. Unless `certain`, that row must show it."""
    for delimiter in sorted(delimiters_of(file), key="\t;|,".index):
        rows = [(line.number, cells_of(line.text, delimiter)) for line in file.top]
        rows = [
            (number, cells[: max((at for at, cell in enumerate(cells, 1) if cell), default=0)])
            for number, cells in rows
        ]
        start = next((at for at, (_, cells) in enumerate(rows[: MOST_TITLE_LINES + 1]) if len(cells) > 1), None)
        if start is None or 2 * sum(len(cells) > 1 for _, cells in rows[start:]) <= len(rows[start:]):
            continue
        number, first = rows[start]
        # A first row with an empty answer is no title.
        if start and delimiter in (above := file.top[start - 1]).text and DIGIT.search(above.text):
            number = above.number if above.number == number - 1 else number
        names = [str(column) for column in range(1, len(first) + 1)]
        # pandas numbers its columns from 0.
        if first == [str(column) for column in range(len(first))] and not rows[-1][1][0].isdigit():
            return Columns(delimiter, names, number)
        # `max(1,2)=2` is one problem, not two fields.
        if (
            not certain
            and delimiter != "\t"
            and all("=" in cells[-1] and "=" not in cells[0] for _, cells in rows[start:])
        ):
            return None
        is_data = any(DIGIT.search(cell) for cell in first) and not all(map(_NAME.fullmatch, first))
        return Columns(delimiter, names, number, has_header=False) if certain or is_data else None
    return None
