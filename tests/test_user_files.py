import json
from pathlib import Path
from random import Random

import pytest

from helpers import TINY, cli, flags
from yoto_core import Example, InputError, create

ROWS = [(f"{first}+{first * 7 % 50}", str(first + first * 7 % 50)) for first in range(300)]


def lines(pattern, rows=ROWS, end="\n"):
    return "".join(pattern.format(*row) + end for row in rows)


def load(text, name="data.txt", **settings):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return create("task", "file", {"file": {"data": name} | settings}).load(0)


def sets(dataset):
    return dataset.train, dataset.validation, dataset.test, dataset.rank_by


def every(dataset):
    return [*dataset.train, *dataset.validation, *dataset.test]


SAVED = {
    "windows.txt": "\ufeff" + lines("{}={}", end="\r\n\r\n"),
    "old-mac.txt": lines("{}={}", end="\r"),
    "spaces.txt": lines("  {} = {}\t"),
    "title.txt": "My sums, part 1\n==========\n\n" + lines("{}={}"),
    "formula.txt": "Sums of the form a+b=c\n" + lines("{}={}"),
    "shuffled.txt": lines("{}={}", Random(0).sample(ROWS, len(ROWS))),
    "one-column.csv": lines("{}={}"),
    "plain.csv": "prompt,answer\n" + lines("{},{}"),
    "excel.CSV": "\ufeffSums;;\r\n;;\r\nid;Question;ANSWER\r\n" + lines("1;{}=;{}", end="\r\n;;\r\n"),
    "quoted.csv": ' "Output" , "Input" ,\n' + lines(' "{1}" , "{0}" ,'),
    "tabs.tsv": "context\tcompletion\n" + lines("{}\t{}"),
    "table.txt": "input,output\n" + lines("{}=,{}"),
    "records.jsonl": "\ufeff" + lines('{{"Prompt": "{}=", "answer": {}, "id": null}}', end="\r\n\r\n"),
    "records.txt": lines('{{"question": " {} ", "answer": "{}"}}'),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_equals_a_clean_one(name):
    assert sets(load(SAVED[name], name)) == sets(load(lines("{}={}")))


@pytest.mark.parametrize(
    ("line", "prompt", "answer"),
    [
        ("3-5=-2", "3-5=", "-2"),
        ("0.1+0.2=0.3", "0.1+0.2=", "0.3"),
        ("1000+234=1,234", "1000+234=", "1234"),
        ("1000+235=1\xa0235", "1000+235=", "1235"),
        ("max(1,234)=234", "max(1,234)=", "234"),
        ("10+1=10", "10+1=", "10"),
        ("x=2, x*x=4", "x=2, x*x=", "4"),
        ("agent=007", "agent=", "007"),
        ("1/2=+.5", "1/2=", "0.5"),
        ("2×π🙂\u2028<num>=1.2.3", "2×π🙂\u2028<num>=", "1.2.3"),
    ],
)
def test_values_are_read_right(line, prompt, answer):
    assert Example(prompt, answer) in every(load(lines("{}={}") + line))


def test_a_few_text_answers_among_numbers_are_pointed_out():
    assert any("'(2)'" in note for note in load(lines("{}={}") + "3-5=(2)").notes)


def test_long_numbers_lose_no_digit():
    long = "123456789012345678901234567890"
    as_json = lines('{{"prompt": "{}", "answer": {}}}', [*ROWS, ("a", long), ("b", f"0.{long}")])
    as_csv = "prompt,answer\n" + lines("{},{}", [*ROWS, ("a", long), ("b", f"0.{long}")])
    for dataset in (load(as_json, "a.jsonl"), load(as_csv, "a.csv")):
        assert {Example("a=", long), Example("b=", f"0.{long}")} <= set(every(dataset))


def test_decimal_commas_are_not_taken_for_thousands():
    dataset = load("prompt;answer\n" + lines("{};{}") + "3/2;1,5\n9/8;1,125\n", "a.csv")
    assert Example("9/8=", "1,125") in every(dataset)
    assert "'1,5'" in dataset.notes[0]


@pytest.mark.parametrize(
    ("pattern", "metric"), [("{}={}.00", "exact_match"), ("{}={}.25", "capped_mre"), ("{}=x{}.5", "exact_match")]
)
def test_fractions_change_the_metric(pattern, metric):
    assert load(lines(pattern)).rank_by == metric


def test_repeats_never_straddle_the_splits_and_a_sorted_file_is_split_fairly():
    dataset = load(lines("{}={}") * 2 + lines("{} =0"))
    train, validation, test = ({each.prompt for each in examples} for examples in sets(dataset)[:3])
    assert len(train) + len(validation) + len(test) == len(train | validation | test) == 300
    firsts = [int(prompt.partition("+")[0]) for prompt in validation]
    assert min(firsts) < 60
    assert max(firsts) > 240


def test_test_rows_are_dropped_from_training_and_counted():
    Path("test.txt").write_text(lines("{}={}", ROWS[:77]) + "1+1000=1001\n")
    dataset = load(lines("{}={}") + lines("{}={}", ROWS[:5]), test_data="test.txt")
    assert len(dataset.test) == 78
    assert not set(dataset.test) & {*dataset.train, *dataset.validation}
    assert dataset.notes[0].startswith("77 test rows are also in the training data")


def test_fields_can_be_named():
    text = "Sum,Total\n" + lines("{},{}")
    with pytest.raises(InputError, match=r"'Sum', 'Total'.*file\.prompt_field"):
        load(text, "a.csv")
    assert sets(load(text, "a.csv", prompt_field="sum", answer_field="Total")) == sets(load(lines("{}={}")))


BAD = [
    ("a.txt", "1+1=2\n\n2+2 4\n", "line 3: there is no ="),
    ("a.txt", "1+1=2\n2+2=\n", "line 2: the answer is empty"),
    ("a.txt", b"1+1=2\n" + "é=1".encode("latin-1"), "line 2: this is not UTF-8"),
    ("a.txt", "1+1=2\n" + "x" * 3000 + "=1", "line 2: the row has 3,001 characters; the limit"),
    ("a.txt", "1+1=2\n" + "9" * 101 + "=1", "line 2: a number has more than the limit of 100"),
    ("a.txt", "1+1=2".encode("utf-16-le"), "line 1: this is not UTF-8"),
    ("a.txt", "\n\n", "holds no problems"),
    ("a.txt", lines("{}={}", ROWS[:30]), "too few rows to rank on"),
    ("a.csv", "prompt,answer\n1+1,2\nmax(1,2),2\n", "line 3: there are more fields"),
    ("a.csv", 'prompt,answer\n"1+1,2\n2+2,4\n', "line 2: .* a quote is not closed"),
    ("a.csv", "prompt,answer,input,output\n1,2,3,4\n", "not clear which"),
    ("a.txt", "1+1=,2\n2+2=,4\n", "add a header"),
    ("a.jsonl", '{"prompt": "1", "answer": 1}\n{"prompt": ', "line 2: this is not a JSON object"),
    ("a.jsonl", '{"prompt": "1", "answer": null}', "line 1: 'answer' must be text or a number"),
    ("a.jsonl", '{"q": "1", "a": 1}', "the fields 'q', 'a'"),
    ("a.json", '[{"prompt": "1", "answer": 1}]', "one JSON list"),
]


@pytest.mark.parametrize(("name", "text", "message"), BAD, ids=range(len(BAD)))
def test_bad_input_names_its_cause(name, text, message):
    with pytest.raises(InputError, match=message):
        load(text, name)


def test_a_huge_file_is_refused_unread():
    with Path("huge.txt").open("wb") as file:
        file.truncate(10**10)
    assert "the limit is 256 MB" in cli("run", "--data", "huge.txt", code=2).stderr


def test_odd_text_trains_with_every_default_candidate():
    Path("odd.txt").write_text(lines("<num> {} × π 007 🙂 \\1.2.3=v{}") + lines("{}-1.5e-3=-{}"))
    outcome = cli("run", "--data", "odd.txt", "--json", "--out", "run", *flags(TINY))
    assert all(entry["score"] is not None for entry in json.loads(outcome.stdout)["ranking"])
    assert "ranked on exact_match" in outcome.stderr
