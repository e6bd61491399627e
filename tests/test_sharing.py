"""The report, its figures, a comparison and what the trackers upload quote none of the user's rows."""

import base64
import json
import re
from pathlib import Path
from random import Random

import pytest
from attrs import evolve

import yoto_core
from helpers import TINY, cli, flags, read_result
from yoto_cli.report import write_report
from yoto_core import Entry
from yoto_core.store.sharing import without_data

SECRET = "zqxjv"


def text_of(*paths):
    """With the pictures in a page, and with tokens joined again."""
    files = [file for path in map(Path, paths) for file in [path, *path.rglob("*")] if file.is_file()]
    text = "".join(file.read_text() for file in files if file.suffix != ".pdf")
    text = re.sub('base64,([^"]+)', lambda picture: base64.b64decode(picture[1]).decode(), text)
    return re.sub(r'</span> <span class="token">|",\s*"', "", text)


def test_problems_are_quoted_on_a_page_of_their_own():
    Path("proj,x").mkdir()
    rows = [f"{SECRET} {number}+1=,{number + 1}" for number in range(300)] + [f"{SECRET} 900+1=,901 {SECRET}"]
    Path("proj,x/marks.csv").write_text("\n".join(["prompt,answer", *rows]))
    settings = TINY | {"tokenizers": ["1digit", "3digit"], "train.alone_steps": 2, "seeds": 1}
    cli("run", "--data", "proj,x/marks.csv", *flags(settings), "--out", "run")
    yoto_core.sweep("sweep", settings | {"data": "proj,x/marks.csv"})
    cli("compare", "run", "sweep", "--out", "both")
    shared = text_of("run/report.html", "run/figures", "both")
    assert SECRET not in shared + json.dumps(read_result(Path("run")).to_records())
    assert "proj,x" not in shared
    assert "marks.csv" in Path("run/command.txt").read_text()
    assert "Answers with text beside a number" in shared
    _, mistakes, tokens, notes = text_of("run/samples.html").split("<h2>")
    assert all(SECRET in section for section in (mistakes, tokens, notes))


def test_so_is_a_corpus():
    Path("corpus.txt").write_text(" ".join(f"{SECRET}{number}" for number in Random(0).choices(range(10**6), k=2000)))
    yoto_core.run("run", TINY | {"task": "text", "data": "corpus.txt", "text.span": 64, "tokenizers": ["bytes"]})
    assert SECRET not in text_of(write_report("run"), "run/figures")
    assert SECRET in text_of("run/samples.html")


@pytest.mark.parametrize(
    ("whole", "shared"),
    [
        ("3 rows repeat another's prompt, as it's said", "3 rows repeat another's prompt, as it's said"),
        ("as {!r} and {!r} do".format("a secret", "O'Brien"), "as '…' and '…' do"),
        ("as {!r}.".format('it\'s "x" 5'), "as '…'."),
        ("not used: 'a', 'cut sh", "not used"),
        ("5 fields are not used: 'a', 'b', 'c' and 2 more.", "5 fields are not used."),
        ("failed: raised ValueError: cannot write 1234", "failed: raised ValueError"),
    ],
)
def test_a_note_loses_its_quotes(easy_run, whole, shared):
    result = without_data(evolve(read_result(easy_run), notes=[whole], ranking=[Entry("a", reason=whole)]))
    assert (result.notes, result.ranking[0].reason) == ([shared], shared)
