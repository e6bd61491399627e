"""A column of numbers is read alike as the answers of problems, as a series and as a probe's labels."""

import csv
from pathlib import Path

import pytest

from series_tables import DAYS, task
from yoto_core import InputError, create
from yoto_probes.prober import Labels

ROWS = 24
NAMES = [f"row {letter}" for letter in "abcdefghijklmnopqrstuvwx"]


def saved(header, first_column, cells):
    with Path("data.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *zip(first_column, cells * ROWS)])
    return "data.csv"


def as_answers(cells, prompts=NAMES, **settings):
    data = saved(["prompt", "answer"], prompts, cells)
    examples = create("task", "file", {"file": {"data": data} | settings}).inspect(0, ROWS).examples
    return {float(example.answer) for example in examples}


def as_series(cells):
    (series,) = task("").read([saved(["date", "sales"], DAYS[:ROWS], cells)]).series
    return set(series.values.tolist())


def as_labels(cells):
    (probe,) = Labels(saved(["text", "score"], NAMES, cells), kind="values").read(0, 100)
    return set(probe.data["labels"])


READERS = [as_answers, as_series, as_labels]


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,05", "2,25"], {1.05, 2.25}),
        (["0,025", "2,375"], {0.025, 2.375}),
        (["1,250", "2,375,000"], {1250, 2375000}),
        (["1,250", "987.5"], {1250, 987.5}),
        (["1.250", "2.375"], {1.25, 2.375}),
        (["1.250", "1.234,5"], {1250, 1234.5}),
        (["1.250", "2.375.000"], {1250, 2375000}),
    ],
)
def test_a_column_has_one_reading(read, cells, numbers):
    assert read(cells) == numbers


@pytest.mark.parametrize("read", READERS)
@pytest.mark.parametrize(
    "cells",
    [["1,250", "2,375"], ["3", "1,250"], ["987", "5.410"], ["1.125", "2.375", "1,05"], ["1,000", "2.5", "4,05"]],
)
def test_an_ambiguous_column_is_refused_with_its_line_and_the_reason(read, cells):
    with pytest.raises(InputError, match=r"line \d: .*(may be .* or |does not fit the other numbers)"):
        read(cells)


def test_only_an_answer_may_be_a_list():
    cells = ["1,5", "2,25"]
    with pytest.raises(InputError, match=r"'1,5' in the answers may be 1\.5 or 1 and 5"):
        as_answers(cells)
    assert as_answers(cells, comma="decimal") == as_series(cells) == as_labels(cells) == {1.5, 2.25}


def test_the_numbers_of_the_prompts_tell_what_the_answers_cannot():
    assert as_answers(["1,250", "2,375"], [f"{factor}*125" for factor in range(ROWS)]) == {1250, 2375}
