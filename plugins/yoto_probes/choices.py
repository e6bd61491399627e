"""Multiple choice: reading its rows, and answering by likelihood."""

import ast
import re
import string
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from yoto_core import Probe, Readings
from yoto_core.reading import listed
from yoto_probes.fields import choice_mark
from yoto_probes.rows import Row, Source, as_text, end_of, start_of

_WHOLE = re.compile(r"([0-9]{1,3})(\.0*)?")


def _by_text(answer: str, choices: Sequence[str]) -> int | None:
    if answer in choices:
        return choices.index(answer)
    folded = [each.casefold() for each in choices]
    return folded.index(answer.casefold()) if answer.casefold() in folded else None


def _by_letter(answer: str, choices: Sequence[str]) -> int | None:
    letters = list(string.ascii_lowercase[: len(choices)])
    letter = answer.strip("().").lower()
    return letters.index(letter) if letter in letters else None


def _counted_from(first: int) -> Callable[[str, Sequence[str]], int | None]:
    def read(answer: str, choices: Sequence[str]) -> int | None:
        match = _WHOLE.fullmatch(answer)
        return int(match[1]) - first if match and 0 <= int(match[1]) - first < len(choices) else None

    return read


# The ways in which an answer can name its choice.
ANSWER_FORMS = {"text": _by_text, "letter": _by_letter, "from0": _counted_from(0), "from1": _counted_from(1)}


def _with_choices(source: Source, row: Row) -> Row:
    """With its choices as texts. Where the row itself marks them, its answer becomes the letter of its place."""
    values: Any = row.choices
    if len(source.fields.choices) == 1:
        (values,) = values
    if isinstance(values, str):
        # In a table, a list is written as Python or JSON writes it.
        with suppress(ValueError, SyntaxError, MemoryError, RecursionError):
            values = ast.literal_eval(values.strip())
    marks: Any = []
    if isinstance(values, dict) and "text" in values:
        marks, values = values.get("label") or [], values["text"]
    elif isinstance(values, dict):
        marks, values = list(values), list(values.values())
    if not isinstance(values, list | tuple):
        raise source.file.error(row.number, f'the choices must be a list, such as ["yes", "no"], not {values!r}')
    if all(isinstance(each, dict) for each in values):
        marks, values = [each.get("label") for each in values], [each.get("text") for each in values]
    choices = list(map(as_text, values))
    # A table has as many columns as the question with the most choices.
    while choices and not choices[-1]:
        choices.pop()
    if len(choices) < 2 or not all(choices):
        raise source.file.error(row.number, f"a question needs two or more choices, with no empty one: {choices}")
    letters = dict(zip(map(as_text, marks), string.ascii_lowercase))
    return row._replace(choices=choices, label=letters.get(row.label, row.label))


def _right_choices(source: Source, form: str) -> list[int]:
    """One form must fit all rows. Where several do, they must agree."""
    forms = dict(ANSWER_FORMS) if form == "auto" else {form: ANSWER_FORMS[form]}
    found = {name: [read(row.label, row.choices) for row in source.rows] for name, read in forms.items()}
    fitting = {name: own for name, own in found.items() if None not in own}
    if not fitting:
        closest = min(found.values(), key=lambda own: own.count(None))
        row = source.rows[closest.index(None)]
        raise source.file.error(row.number, f"the answer {row.label!r} names none of the choices {row.choices}")
    # Columns such as choice1 and choice2 show how they are counted. Answers count them from 0 only if one is 0.
    if "from1" in fitting and choice_mark(source.fields.choices[0]) == "1":
        fitting.pop("from0", None)
    first, *others = fitting.values()
    if any(each != first for each in others):
        options = " or ".join(f"--set probes.answers={name}" for name in fitting)
        raise source.refusal(f"its answers can be read in more than one way. Give {options}")
    return [each for each in first if each is not None]


def choice_probe(source: Source, form: str, most_rows: int, seed: int, longest: int) -> Probe:
    source.leave_out([row for row in source.rows if not row.label], "having no answer")
    source.rows = [_with_choices(source, row) for row in source.rows]
    source.require_enough_rows()
    right = dict(zip((row.number for row in source.rows), _right_choices(source, form)))
    firsts = {(row.text, *row.choices): row for row in reversed(source.rows)}
    source.leave_out([row for row in source.rows if firsts[row.text, *row.choices] is not row], "repeating a question")
    source.require_enough_rows()
    by_text = [firsts[key] for key in sorted(firsts)]
    rows = [by_text[at] for at in np.random.default_rng(seed).permutation(len(by_text))[:most_rows]]

    # Where no text has a space, as in DNA, a choice goes on from its question with none.
    gap = " " if any(" " in text for row in rows for text in (row.text, *row.choices)) else ""
    texts: dict[str, int] = {}
    questions, cut = [], []
    for row in rows:
        choices = [start_of(each, longest) for each in row.choices]
        question = end_of(row.text, longest - len(gap) - max(len(each.encode()) for each in choices))
        if question != row.text or choices != row.choices:
            cut.append(row)
        wholes = [question + gap + each for each in choices] if question else choices
        questions.append(
            {
                "question": texts.setdefault(question, len(texts)) if question else None,
                "wholes": [texts.setdefault(each, len(texts)) for each in wholes],
                "sizes": [len(each.encode()) - len(question.encode()) for each in wholes],
                "right": right[row.number],
            }
        )
    source.note(cut, f"cut to the longest span's {longest:,} bytes")
    kept_out = [text for row in rows for text in (row.text, row.text + gap + row.choices[right[row.number]]) if text]
    fields = source.fields
    summary = (
        f"Probe {source.name}: {len(rows):,} of {len(source.rows):,} questions, with the choices in "
        f"{listed(fields.choices)} and the answer in {fields.labels[0]!r}."
    )
    return Probe(source.name, list(texts), kept_out, {"kind": "choices", "questions": questions}, summary, source.notes)


def choice_guesses(probe: Probe) -> NDArray[np.float64]:
    return np.array([1 / len(each["wholes"]) for each in probe.data["questions"]])


def choice_accuracy(probe: Probe, readings: Readings) -> NDArray[np.float64]:
    """The model's answer is the choice that adds the fewest nats a byte to its question. A tie is shared.

    Question and choice are tokenized together, so no tokenizer is made to cut where it would not.
    """
    nats, scores = readings.nats(), []
    for each in probe.data["questions"]:
        before = 0.0 if each["question"] is None else nats[each["question"]]
        costs = (nats[each["wholes"]] - before) / each["sizes"]
        is_best = costs == costs.min()
        scores.append(is_best[each["right"]] / is_best.sum())
    return np.array(scores)
