"""Data paths through whole runs: what is hashed, stored and found again."""

import shutil
from pathlib import Path

import pytest

import yoto_core
from helpers import TINY, cli
from yoto_core import InputError, content_hash, find_files

TEXT = TINY | {
    "task": "text",
    "text.span": 32,
    "text.validation_size": 20,
    "text.test_size": 5,
    "tokenizers": ["bytes"],
}
SUMS = TINY | {"tokenizers": ["1digit"]}


def stopped(folder, settings):
    class Stop(yoto_core.Observer):
        def on_event(self, event):
            raise KeyboardInterrupt

    with pytest.raises((KeyboardInterrupt, yoto_core.Interrupted)):
        yoto_core.run(folder, settings, observers=[Stop()])


def test_runs_and_exports_inside_a_corpus_are_not_part_of_it():
    Path("a.txt").write_text("".join(f"line {number} of the text\n" for number in range(600)))
    Path("mine").mkdir()
    Path("mine/run.json").write_text("{}")
    before = content_hash(".")
    stopped("runs/first", TEXT | {"data": "."})
    second = yoto_core.run("runs/second", TEXT | {"data": "."})
    cli("export", "runs/second", "exported")
    assert list(find_files(".")) == list(find_files("**/*")) == ["a.txt", "mine/run.json"]
    assert content_hash(".") == before
    assert yoto_core.resume("runs/first").ranking == second.ranking
    with pytest.raises(InputError, match="a folder that yoto wrote"):
        find_files("runs/first")


def test_several_paths_and_globs_are_found_again():
    for name, sign in (("add", "+"), ("times", "*")):
        Path(f"data/{name}").mkdir(parents=True)
        Path(f"data/{name}/1.txt").write_text("".join(f"{n}{sign}0={n * (sign == '+')}\n" for n in range(150)))
    stopped("run", SUMS | {"data": ["data/add/*.txt", "data/times"]})
    shutil.move("data", "moved")
    assert "say where it is with --data" in cli("resume", "run", code=2).stderr
    assert "2 of --data, not 1" in cli("resume", "run", "--data", "moved/add", code=2).stderr
    moved = "--data", "moved/add/*.txt", "--data", "moved/times"
    Path("moved/add/2.txt").write_text("1+1=2\n")
    assert "has changed" in cli("resume", "run", *moved, code=2).stderr
    Path("moved/add/2.txt").unlink()
    assert yoto_core.resume("run", files={"data": moved[1::2]}).order == ["1digit"]


def test_a_run_keeps_rows_that_were_given_in_memory():
    rows = [{"question": f"{n}+{n % 2}", "answer": n + n % 2, "kind": "ab"[n % 2]} for n in range(200)]
    config = yoto_core.load_config(SUMS | {"data": rows, "group": "kind"})
    stopped("run", config)
    Path(config.plugins["file"]["data"]).unlink()
    shutil.move("run", "moved")
    assert set(yoto_core.resume("moved")["1digit"].groups) == {"a", "b"}


def test_a_full_disk_under_rows_in_memory_is_explained(monkeypatch):
    Path("temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", "temporary")
    real = Path.open

    def full(path, *rest, **more):
        return real(Path("/dev/full") if path.name.endswith(".yoto-rows.jsonl") else path, *rest, **more)

    monkeypatch.setattr(Path, "open", full)
    with pytest.raises(InputError, match=r"rows of data .* No space left on device.*TMPDIR"):
        yoto_core.load_config(SUMS | {"data": [("1+1", "2")]})
    assert not list(Path("temporary").iterdir())
