"""Held-out text and prompts stay out of training, however they got into the data."""

import json
import string
import unicodedata
from pathlib import Path
from random import Random

import pytest

import yoto_core
from helpers import TINY
from yoto_core import Dataset, Example, Excerpt, Groups, InputError, create, without_copies
from yoto_core.data.keeping_out import kept_out
from yoto_tasks.user_files.splitting import twin_key

LICENCE = "# Anyone may copy and change this file, as long as this notice stays at its top.\n" * 2


def prose(seed, lines, letters=string.ascii_lowercase):
    random = Random(seed)
    words = ["".join(random.choices(letters, k=random.randint(2, 8))) for _ in range(8 * lines)]
    return "".join(" ".join(words[at : at + 8]) + "\n" for at in range(0, len(words), 8))


def load(files, **settings):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text, "utf-8")
    return create("task", "text", {"text": {"data": "data", "span": 128} | settings}).load(0)


def passages(texts, length=40):
    folded = ("".join(text.lower().split()) for text in texts)
    return {text[at : at + length] for text in folded for at in range(len(text) - length + 1)}


def answers(examples):
    return [span.answer for span in examples]


def assert_apart(dataset):
    train, validation, test = (passages(answers(split)) for split in (dataset.train, dataset.validation, dataset.test))
    assert len(validation) > 400
    assert not (train & validation or train & test or validation & test)


@pytest.mark.parametrize("letters", [string.ascii_lowercase, "ACGT", "абвгд日本語"])
@pytest.mark.parametrize("setting", ["val_data", "test_data"])
def test_a_file_cut_from_the_corpus_leaves_it(setting, letters):
    text = prose(0, 1000, letters)
    held_out = text[20_007:24_011]
    dataset = load({"data/all.txt": text, "own.txt": held_out}, **{setting: "own.txt"})
    assert_apart(dataset)
    scored = answers(dataset.validation if setting == "val_data" else dataset.test)
    assert len("".join(scored)) > 0.98 * len(held_out)
    assert len("".join(answers(dataset.train))) > 0.85 * (0.9 * len(text) - len(held_out))
    assert "training spans overlapped" in dataset.notes[-1]


@pytest.mark.parametrize(
    "changed",
    [
        lambda text: text + "\n",
        lambda text: "A title\n" + text.upper(),
        lambda text: text.replace("\n", " ").replace(" ", "  "),
        lambda text: text.replace("q", "other", 2),
        lambda text: unicodedata.normalize("NFD", text).replace("\n", ".\n"),
    ],
)
def test_near_copies_stay_together_and_cost_no_training_text(changed):
    parts = [prose(number, 8, "abcdefghqабвгдё") for number in range(110)]
    files = {f"data/{at}.txt": part for at, part in enumerate(parts)}
    dataset = load(files | {f"{name}.copy": changed(part) for name, part in files.items()})
    assert_apart(dataset)
    assert dataset.notes == ["Near copies are kept together: 220 documents in 110 clusters."]


@pytest.mark.parametrize("copies", [1, 2, 6])
def test_other_editions_of_a_long_text_are_cut(copies):
    """One alone may differ in every few lines."""
    text = prose(0, 600)
    edition = text.replace(" a", " the") if copies == 1 else text
    dataset = load({"data/a.txt": prose(1, 600) + f"Another\n{edition}" * copies, "own.txt": text}, val_data="own.txt")
    validation = passages(answers(dataset.validation))
    assert len(validation & passages(answers(dataset.train))) < 0.005 * len(validation)


@pytest.mark.parametrize("cached", [False, True])
def test_a_concatenation_beside_its_parts_is_kept_apart_in_a_sample(monkeypatch, cached):
    monkeypatch.setenv("YOTO_CACHE", "cache")
    monkeypatch.setattr("yoto_core.data.shingles._BATCH_CHARACTERS", 3_000)
    if cached:
        monkeypatch.setattr("yoto_tasks.text.CACHED_FROM_BYTES", 0)
    files = {f"data/{number}.txt": prose(number, 20) for number in range(150)}
    dataset = load(files | {"data/all.txt": "".join(files.values())}, sample_rows=1_500)
    assert any("seeded sample" in line for line in dataset.summary)
    assert "the overlap was removed" in dataset.notes[-1]
    assert_apart(dataset)


@pytest.mark.parametrize("length", [9, 25])
def test_short_documents_with_a_twin_are_kept_apart(length):
    lines = [line[:length].strip() for line in prose(0, 400).splitlines()]
    rows = [*lines, *(f"{line.upper()}." for line in sorted(lines))]
    dataset = load({"data/a.txt": "\n".join(rows)}, format="lines")
    train, validation = (
        {text.lower().rstrip(".") for text in answers(part)} for part in (dataset.train, dataset.validation)
    )
    assert len(train) > 300 and not train & validation


@pytest.mark.parametrize("span", [128, 512])
@pytest.mark.parametrize("kind", ["licence", "log", "forms", "one form", "dna"])
def test_templates_stay_in_training_and_are_scored(kind, span):
    random, templates = Random(0), [line * 2 for line in prose(0, 40).splitlines()]
    make = {
        "licence": lambda number: LICENCE + prose(number, 8).replace("\n", "\n" + " " * 48),
        "log": lambda _: "".join(
            f"INFO {line} id={random.randrange(9999)}\n" for line in random.choices(templates, k=9)
        ),
        "forms": lambda _: ". ".join(random.sample(templates, 6)),
        "one form": lambda number: f"Dear {prose(number, 1)} {' '.join(templates[:5])} {random.randrange(9999)}",
        "dna": lambda _: "".join(random.choices("ACGT", k=700)),
    }[kind]
    dataset = load({f"data/{number}.txt": make(number) for number in range(300)}, span=span)
    assert not any("overlapped" in note for note in dataset.notes)
    assert len(dataset.train) > 0.75 * len(load({}, span=span, overlap=0).train) / 0.8


@pytest.mark.parametrize(
    ("letters", "worth"), [("abcdefgh", 1), ("абвгдежз", 1), ("கஙசஞாிீு", 1), ("日本語中国文字学", 3)]
)
def test_a_passage_is_as_long_in_every_script(letters, worth):
    text = "".join(Random(0).choices(letters, k=900))
    short, long = text[: 90 // worth], text[300 : 300 + 108 // worth]
    spans = [Example("", f"{FILLER}{passage}{FILLER}") for passage in (short, long)]
    assert list(without_copies(spans, [Excerpt("", text, "")])) == [1]


FILLER = "Nothing here is in any other text, and it is long enough to be a span"
QUESTION = "Which of these is long enough to be found wherever it stands?"


def left_of(spans, texts):
    dataset = Dataset([Example("", span) for span in [*spans, "other"]], [], [], objective="corpus")
    return answers(kept_out(dataset, texts, "it", whole_rows=True).train)[:-1]


@pytest.mark.parametrize(
    ("span", "row", "left"),
    [
        (f"{FILLER}\nDie STRASSE  ist\nlang und breit\nend", "die Straße ist lang und breit", [f"{FILLER}\n"]),
        (f"{FILLER} ACGTTGCAACGTTGCAACGT{FILLER}", "ACGTTGCAACGTTGCAACGT", [FILLER, FILLER]),
        (f"CCO\n{FILLER}\nCCO", "CCO", [f"{FILLER}\n"]),
        (f"{FILLER} one two\nCCOC", "one two", [f"{FILLER} one two\nCCOC"]),
        (f"{FILLER} {QUESTION[:30]}", QUESTION, [f"{FILLER} {QUESTION[:30]}"]),
        (FILLER, "?!", [FILLER]),
    ],
)
def test_a_row_is_cut_out_and_the_rest_of_its_span_stays(span, row, left):
    assert left_of([span], [row]) == left


@pytest.mark.parametrize("batch", [1, 1_000])
def test_a_row_is_found_across_two_spans(monkeypatch, batch):
    monkeypatch.setattr("yoto_core.data.shingles._BATCH_CHARACTERS", batch)
    assert left_of([f"{FILLER} one two thr", f"ee four five {FILLER}"], ["One two three four five"]) == [FILLER, FILLER]


def test_a_row_leaves_however_often_it_is_copied_but_a_common_line_stays():
    assert left_of([f"Yes\n{FILLER} {QUESTION}"] * 30, [QUESTION, "yes"]) == [f"Yes\n{FILLER}"] * 30


def test_groups_follow_the_spans_that_are_left():
    spans = [Example("", text) for text in (QUESTION, FILLER, "other")]
    dataset = Dataset(spans, [], [], groups=Groups(["en", "de"], [0, 0, 1], [], []), objective="corpus")
    assert kept_out(dataset, [QUESTION], "it").groups.train == [0, 1]
    with pytest.raises(InputError, match="no training text is left in the group 'en'"):
        kept_out(dataset, [QUESTION, FILLER], "it")


def test_a_corpus_that_is_all_repetition_is_refused_with_the_cause():
    with pytest.raises(InputError, match=r"repeats itself too much .*text\.overlap"):
        load({f"data/{number}.txt": prose(0, 20) + str(number) for number in range(150)})


def test_what_recurs_only_in_the_held_out_text_is_no_boilerplate():
    files = {"data/a.txt": prose(0, 600) + prose(1, 30), "own.txt": prose(1, 30) * 20}
    assert_apart(load(files, val_data="own.txt"))


def test_a_refit_leaves_out_the_runs_held_out_text():
    dataset = load({"data/a.txt": prose(0, 600), "more.txt": prose(1, 600) + prose(0, 600)})
    yoto_core.run("run", TINY | {"task": "text", "data": "data", "text.span": 128, "tokenizers": ["bytes"]})
    fitted = passages(yoto_core.TrainedModel("run").training_texts({"data": ["more.txt"]}))
    assert len(fitted) > 10_000
    assert not fitted & passages(answers([*dataset.validation, *dataset.test]))


@pytest.mark.parametrize(
    "twin",
    [
        "what is tom's 12 + 3?",
        "WHAT  IS\tTOM'S 12+3",
        "What is Tom’s 12+3 ?",
        "What is, Tom's １２+3.",
        "W\u200bhat is Tom's 12+3",
    ],
)
def test_twins_have_one_key(twin):
    assert twin_key(f"{twin}=") == twin_key("What is Tom's 12+3?=")


def test_other_problems_have_other_keys():
    prompts = ["12 3", "1 23", "123", "1.23", "1,23", "123!", "-123", "12³", "(123)"]
    assert len({twin_key(f"{prompt}=") for prompt in prompts}) == len(prompts)


@pytest.mark.parametrize("own_validation", [False, True])
def test_twins_stay_in_one_set_and_are_counted(own_validation):
    def write(name, words, numbers):
        rows = ({"question": f"{word} is {n}+1?", "answer": n + 1} for n in numbers for word in words)
        Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))

    write("a.jsonl", ["What", "what"], range(300))
    write("b.jsonl", ["WHAT"], range(40))
    dataset = create(
        "task", "file", {"file": {"data": "a.jsonl", "val_data": "b.jsonl" if own_validation else ""}}
    ).load(0)
    train, validation, test = (set(answers(split)) for split in (dataset.train, dataset.validation, dataset.test))
    assert len(train) + len(validation) + len(test) == 300
    notes = " ".join(dataset.notes)
    assert f"{260 if own_validation else 300} differ in letter case" in notes
    assert ("40 validation rows are also in the training data" in notes) == own_validation
