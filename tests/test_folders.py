"""Folders that protect themselves, and those of earlier formats. Fixtures are never regenerated."""

import errno
import fcntl
import json
import os
import shutil
from pathlib import Path

import pytest

import yoto_core
from helpers import TESTS, Notices, at_step, cli, contents, read_result, tiny
from yoto_core import InputError, Interrupted, RunFailed, Status, new_folder

DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-40]),
    "changed": lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"3")),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole") / "run"
    yoto_core.run(folder, tiny(finals=2, tokenizers=["1digit", "xval"]))
    return folder


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("where", [".", "parts/screen", "parts/0-1digit-seed-1000"])
def test_a_damaged_result_file_is_named_and_computed_again(whole, where, damage):
    for name in ("metrics.jsonl", "model.safetensors", "scores.safetensors", "checksums.json", "result.json"):
        folder, notices = shutil.copytree(whole, name), Notices()
        DAMAGES[damage](Path(folder, where, name))
        assert yoto_core.resume(folder, observers=[notices]) == read_result(whole)
        assert contents(Path(folder, where)) == contents(whole / where)
        assert any(name in text for text in notices.texts) or (name, damage) == ("result.json", "missing")


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["run.json", "tokenizers.json", "config.toml", "model.safetensors", "result.json"])
def test_predict_names_a_damaged_file(whole, name, damage):
    DAMAGES[damage](Path(shutil.copytree(whole, "run"), name))
    message = "not finished" if (name, damage) == ("result.json", "missing") else name
    assert message in cli("predict", "run", "1+2", code=2).stderr


def test_the_report_names_a_damaged_log(whole):
    DAMAGES["empty"](Path(shutil.copytree(whole, "run"), "metrics.jsonl"))
    assert "run/metrics.jsonl is empty. To compute it again: yoto resume run" in cli("report", "run", code=2).stderr


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["yoto-model.json", "model.safetensors", "checksums.json"])
def test_predict_names_a_damaged_file_of_an_export(whole, name, damage):
    with new_folder(Path("out")) as folder:
        yoto_core.TrainedModel(whole, "xval").save(folder)
    assert cli("predict", "out", "12+34").stdout == cli("predict", whole, "12+34", "--tokenizer", "xval").stdout
    DAMAGES[damage](Path("out", name))
    assert name in cli("predict", "out", "12+34", code=2).stderr


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("name", ["comparison.json", "checksums.json"])
def test_the_report_names_a_damaged_file_of_a_comparison(name, damage):
    old = TESTS / "fixtures" / "format-1"
    yoto_core.compare(old / "finished", old / "sweep", "compared")
    DAMAGES[damage](Path("compared", name))
    assert name in cli("report", "compared", code=2).stderr


def test_a_file_that_cannot_be_read_just_now_is_not_thrown_away(whole, monkeypatch):
    shutil.copytree(whole, "run")
    real = Path.open

    def failing(path, *arguments, **named):
        if path.name == "scores.safetensors":
            raise OSError(errno.EIO, os.strerror(errno.EIO))
        return real(path, *arguments, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", failing)
        assert "scores.safetensors: Input/output error" in cli("resume", "run", code=2).stderr
    assert contents("run") == contents(whole)


def test_a_lock_from_another_machine_is_named_where_there_is_no_flock(whole, monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))

    Path(shutil.copytree(whole, "run"), "result.json").unlink()
    Path("run/.lock").write_text("1\nanother-machine\n")
    monkeypatch.setattr(fcntl, "flock", missing)
    assert "delete run/.lock" in cli("resume", "run", code=2).stderr


def fill(path, fail=False):
    with new_folder(Path(path)) as folder:
        (folder / "inner").mkdir()
        for name in ("a", "inner/b", "run.json"):
            (folder / name).write_text(name)
        if fail:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


@pytest.mark.parametrize("existing", [False, True])
def test_a_failure_leaves_nothing_in_a_new_folder(existing):
    if existing:
        Path("out").mkdir()
    with pytest.raises(RunFailed, match="cannot write out: No space left"):
        fill("out", fail=True)
    assert list(map(str, Path().rglob("*"))) == ["out"] * existing
    fill("out")
    assert sorted(map(str, Path().rglob("*"))) == ["out", "out/a", "out/inner", "out/inner/b", "out/run.json"]


@pytest.mark.parametrize("moved", [0, 1, 2])
def test_a_kill_while_an_empty_folder_is_filled_does_not_block_the_retry(moved):
    Path("out").mkdir()
    inode = Path("out").stat().st_ino
    if not (child := os.fork()):
        real, done = Path.rename, []
        Path.rename = lambda *paths: os._exit(9) if len(done) == moved else done.append(real(*paths))
        try:
            fill("out")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 9
    Path("out/mine").touch()
    with pytest.raises(InputError, match="not an empty folder"):
        fill("out")
    Path("out/mine").unlink()
    fill("out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "inner", "run.json"]
    assert Path("out").stat().st_ino == inode


def test_an_empty_folder_has_one_writer():
    Path("out").mkdir()
    with new_folder(Path("out")) as folder:
        (folder / "first").touch()
        with pytest.raises(InputError, match="another process"):
            fill("out")
    assert [path.name for path in Path("out").iterdir()] == ["first"]


def edit(path, old, new):
    assert old in Path(path).read_text()
    Path(path).write_text(Path(path).read_text().replace(old, new))


def test_an_edited_setting_is_refused_by_name():
    with pytest.raises(Interrupted):
        yoto_core.sweep("sweep", tiny(), observers=[at_step(1)])
    edit("sweep/config.toml", "\nrate = 0.02", "\nrate = 0.5")
    assert "train.rate was 0.02 and is 0.5" in cli("resume", "sweep", code=2).stderr
    edit("sweep/config.toml", "\nrate = 0.5", "\n# As it was.\nrate = 0.020")
    edit("sweep/config.toml", "minutes = 10.0", "minutes = 1.0")
    assert yoto_core.resume("sweep").ranking


@pytest.fixture
def format_1():
    return shutil.copytree(TESTS / "fixtures" / "format-1", Path("old"))


def test_a_finished_folder_of_format_1_opens_whole(format_1):
    stored, result = json.loads(Path("old/finished/result.json").read_text()), yoto_core.resume("old/finished")
    opened = result.to_dict()
    assert all(opened[key] == stored[key] for key in stored.keys() - {"format", "ranking"})
    assert all(new.items() >= old.items() for new, old in zip(opened["ranking"], stored["ranking"]))
    assert [entry.status is Status.PRUNED for entry in result.ranking] == [
        bool(e["pruned_at"]) for e in stored["ranking"]
    ]
    assert yoto_core.predict("old/finished", "4821") == ["4821"]
    assert "5-digit number" in cli("predict", "old/finished", "48211").stderr
    assert "no training prompt has '+'" in cli("predict", "old/finished", "48+21", code=2).stderr
    assert "it is empty" in cli("predict", "old/finished", "=", code=2).stderr
    assert "Winner: 1digit" in cli("resume", "old/finished").stdout
    assert yoto_core.compare("old/finished", "old/sweep").best_in_top_two
    cli("export", "old/finished", "exported")
    cli("report", "old/sweep")
    assert yoto_core.verify("old/finished", "verified", {"train.alone_steps": 50}).winner
    assert yoto_core.extend("old/finished", "extended", finals=2).finals == 2


def test_a_stopped_folder_of_format_1_resumes(format_1):
    resumed, unbroken = yoto_core.resume("old/stopped"), read_result(Path("old/finished"))
    assert resumed["1digit"].test_metrics["exact_match"] > 0.9
    assert set(resumed.order[:2]) == set(unbroken.order[:2])
    assert resumed["xval"].metrics["mae"] == pytest.approx(unbroken["xval"].metrics["mae"], rel=0.2)
    assert yoto_core.predict("old/stopped", "4821") == ["4821"]


def test_a_stopped_sweep_of_format_1_resumes_unless_it_was_edited(format_1):
    before = read_result(Path("old/sweep"))
    Path("old/sweep/result.json").unlink()
    shutil.rmtree("old/sweep/parts/2-xval-seed-0")
    edit("old/sweep/config.toml", "alone_steps = 80", "alone_steps = 90")
    with pytest.raises(InputError, match="alone_steps was 80 and is 90"):
        yoto_core.resume("old/sweep")
    edit("old/sweep/config.toml", "alone_steps = 90", "alone_steps = 80")
    assert yoto_core.resume("old/sweep").order == before.order


def holds(opened, stored):
    """Whether all that was stored is there. Later formats add fields."""
    if isinstance(stored, dict):
        return all(holds(opened[key], value) for key, value in stored.items())
    if isinstance(stored, list):
        return len(opened) == len(stored) and all(map(holds, opened, stored))
    return opened == stored


@pytest.fixture
def format_2():
    return shutil.copytree(TESTS / "fixtures" / "format-2", Path("old"))


def test_a_finished_folder_of_format_2_opens_whole(format_2):
    stored = json.loads(Path("old/finished/result.json").read_text())
    assert holds(yoto_core.resume("old/finished").to_dict(), stored)
    assert yoto_core.predict("old/finished", "4821") == ["4821"]
    assert yoto_core.compare("old/finished", "old/sweep").regret == 0
    cli("export", "old/finished", "exported")
    cli("report", "old/sweep")
    assert yoto_core.verify("old/finished", "verified").winner
    assert yoto_core.extend("old/finished", "extended", finals=1).finals == stored["stages"]["finals"]["models"] + 1


def test_a_folder_of_format_2_resumes_in_its_finals(format_2):
    kept = contents("old/stopped/parts/screen")
    resumed = yoto_core.resume("old/stopped")
    assert resumed["1digit"].alone.score > 0.9 > resumed["xval"].alone.score
    assert contents("old/stopped/parts/screen") == kept


@pytest.fixture(params=[3, 4])
def raced(request):
    return shutil.copytree(TESTS / "fixtures" / f"format-{request.param}", Path("old"))


def test_a_finished_folder_of_format_3_or_4_opens_whole(raced):
    stored = json.loads(Path("old/finished/result.json").read_text())
    assert holds(yoto_core.resume("old/finished").to_dict(), stored)
    assert yoto_core.predict("old/finished", "4821") == ["4821"]
    assert yoto_core.compare("old/finished", "old/sweep").regret == 0
    cli("export", "old/finished", "exported")
    assert yoto_core.extend("old/finished", "extended", finals=1).total_flops.total > stored["flops"]["training"]


def test_a_folder_of_format_3_or_4_resumes_among_its_stopped_models(raced):
    kept = contents("old/stopped/parts/screen")
    resumed = yoto_core.resume("old/stopped")
    assert resumed["1digit"].alone.score > 0.9
    assert contents("old/stopped/parts/screen") == kept
