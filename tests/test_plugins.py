import json
import re
import runpy
import sys
import zipfile
from pathlib import Path
from random import Random
from typing import get_args

import pytest
from hatchling.builders.wheel import WheelBuilder
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import yoto_core
from helpers import ROOT, TINY, cli, distribution, flags, pip_install, tiny
from yoto_core.plugins.hooks import Kind
from yoto_core.plugins.registry import registry
from yoto_core.testing import check_plugin

DIGITS = registry().expand(["?digit*"])
# Each word is in one of these at least. A seeded sample stands for the other combinations.
EVERY_WORD = [
    "3digit-ltr-length",
    "2digit-reverse-pad-hints",
    "1digit-reverse-answer-abacus",
    "1digit-reverse-coupled",
    "2digit-length-coupled",
    "3digit-reverse-ntl",
]
NAMED = [plugin.name for plugin in registry().installed if not plugin.name.endswith(":") and plugin.kind != "task"]
# These are checked in test_trackers.py, where they are kept offline.
TRACKERS = ["wandb", "mlflow"]
# These need an engine, which test_clusters.py starts.
CLUSTERS = ["ray", "slurm"]
FIRST_PARTY = [name for name in NAMED if name not in DIGITS + TRACKERS + CLUSTERS]
FIRST_PARTY += [*EVERY_WORD, *Random(0).sample(DIGITS, 10)]


def unpacked_wheels(site, *sources):
    """What pip would install, without its three processes a package. FoNE's test goes through pip itself."""
    for source in sources:
        (wheel,) = WheelBuilder(str(Path(source).resolve())).build(directory=str(site), versions=["standard"])
        with zipfile.ZipFile(wheel) as archive:
            archive.extractall(site)
    return site


def test_the_kit_is_run_on_every_word():
    assert {word for name in EVERY_WORD for word in name.split("-")} == set("-".join(DIGITS).split("-"))


@pytest.mark.parametrize("name", [*FIRST_PARTY, "bpe:300", "unigram:300:digits"])
def test_first_party_plugins_pass_the_kit(name):
    check_plugin(name)


def test_first_party_tasks_pass_the_kit(easy):
    for name in ("addition", "multiplication"):
        check_plugin(name, {"train_size": 2000})
    check_plugin("file", {"data": easy["data"]})
    check_plugin("text", {"data": easy["data"], "span": 32})


@pytest.mark.parametrize(
    ("name", "check", "problem"),
    [
        ("DropsZeros", "come back", "the smallest failing number is 10:"),
        ("Undeclared", "declared", "'.' is not among its tokens"),
        ("Erratic", "same output twice", "and then"),
        ("Forgetful", "state restores", "its tokens"),
        ("NanGradient", "finite gradients", "not finite"),
        ("Unimportable", "it starts", "planted.nowhere"),
        ("Clingy", "allowed", "0 where a candidate is pruned"),
        ("Amnesiac", "state restores", "otherwise"),
        ("Ruthless", "allowed", "never all"),
        ("Leaky", "share no prompt", "in two sets"),
        ("Crashing", "events", "planted"),
    ],
)
def test_the_kit_catches_a_planted_fault(planted, name, check, problem):
    failures = re.findall(r"FAILED (.*)\n(.*)", cli("check-plugin", name, code=1).stdout)
    assert any(check in title and problem in said for title, said in failures)


def test_a_tokenizer_that_changes_a_value_is_refused_before_training(planted):
    message = cli("run", *flags(tiny(tokenizers=["1digit", "DropsZeros"])), code=2).stderr
    assert re.search(r"'DropsZeros' is not declared lossy, but '.*0.*' comes back as", message)
    assert not Path("runs").exists()


def test_a_broken_plugin_harms_only_those_who_ask_for_it(tmp_path, install):
    site = distribution(tmp_path / "site", "aaa", {"aaa": "explodes", "exits": "exits"})
    (site / "explodes.py").write_text("import not_installed_anywhere")
    (site / "exits.py").write_text("raise SystemExit(3)")
    install(site)
    listed = {plugin["name"]: plugin for plugin in json.loads(cli("list-plugins", "--json").stdout)}
    assert "not_installed_anywhere" in listed["aaa"]["error"]
    assert "SystemExit" in listed["exits"]["error"]
    assert yoto_core.run("run", tiny()).ranking
    assert "not_installed_anywhere" in cli("run", "--tokenizer", "aaa", code=2).stderr


def test_neither_claim_to_a_name_wins_until_one_is_switched_off(tmp_path, install, monkeypatch):
    site = distribution(tmp_path / "site", "rival", {"xval": "rival"})
    (site / "rival.py").write_text(
        "from yoto_core import Plugin, hookimpl\n"
        "@hookimpl\n"
        "def yoto_plugins(): return [Plugin('tokenizer', 'xval', 'a rival', 'yoto_xval.tokenizer:XVal')]\n"
    )
    install(site)
    assert "claimed by both rival and yoto" in cli("run", code=2).stderr
    monkeypatch.setenv("YOTO_DISABLE", "yoto/xval")
    install()
    yoto_core.run("run", tiny())
    versions = json.loads(Path("run/run.json").read_text())["plugins"]
    assert versions["tokenizer xval"] == "rival 1.2.3"
    assert versions["selector uniform"].startswith("yoto ")


def test_each_scaffold_installs_passes_its_test_and_runs(tmp_path, install):
    # test_backbone_kit.py has the backbone's.
    names = {kind: f"my-{kind}" for kind in get_args(Kind) if kind != "backbone"}
    for kind, name in names.items():
        cli("new-plugin", name, "--kind", kind)
    install(unpacked_wheels(tmp_path / "site", *names.values()))
    for name in names.values():
        runpy.run_path(f"{name}/tests/test_plugin.py")["test_keeps_the_contract"]()
    kinds = ("tokenizer", "selector", "scheduler", "searcher", "executor", "task")
    options = [part for kind in kinds for part in (f"--{kind}", names[kind])]
    settings = TINY | {"finals": 2, "observers": ["my-observer"]}
    result = json.loads(
        cli("run", *options, "--tokenizer", "1digit", "--out", "run", "--json", *flags(settings)).stdout
    )
    assert [trial["stop_at"] for trial in result["trials"] if trial["alone"]] == [None, None]
    assert {entry["name"] for entry in result["ranking"] if entry["rows"]} == {"my-tokenizer", "1digit"}
    assert '"1digit, seed 1000",3,1digit,' in Path("run/scores.csv").read_text()
    cli("export", "run", "out", "--to", "my-exporter")
    assert "7" in json.loads(Path("out/tokens.json").read_text())
    assert yoto_core.run("scored", TINY | {"task": "my-objective", "tokenizers": ["1digit"]}).metric == "surprise"
    Path("a.labelled").write_text("news The river rose.\n")
    inspection = json.loads(cli("inspect", "--task", "text", "--data", "a.labelled", "--json").stdout)
    assert [example["answer"] for example in inspection["examples"]] == ["The river rose."]


@pytest.mark.parametrize(
    ("name", "message"), [("../up", "letters and digits"), ("xval", "already has"), ("train", "settings")]
)
def test_a_bad_name_for_a_new_plugin_is_refused(name, message):
    assert message in cli("new-plugin", name, code=2).stderr


def test_fone_installs_and_learns(tmp_path, install, easy):
    assert "fone" not in registry().names("tokenizer")
    install(pip_install(tmp_path / "site", ROOT / "plugins" / "yoto-fone"))
    check_plugin("fone")
    result = yoto_core.run("run", easy | {"tokenizers": ["fone", "3digit"], "train.steps": 200})
    assert result.winner == "fone"
    assert result["fone"].score > 0.5


def test_the_tutorial_works_as_written(tmp_path, install):
    tutorial = (ROOT / "docs" / "plugins.md").read_text()
    commands = [line.split() for block in re.findall(r"```sh\n(.*?)```", tutorial, re.S) for line in block.splitlines()]
    path, code = re.search(r"`(\S+\.py)`[^`]*```python\n(.*?)```", tutorial, re.S).groups()
    assert [command[:2] for command in commands] == [
        ["yoto", "new-plugin"],
        ["pip", "install"],
        ["yoto", "check-plugin"],
        ["yoto", "tokenize"],
        ["yoto", "run"],
    ]
    cli(*commands[0][1:])
    assert Path(path).exists()
    Path(path).write_text(code)
    install(unpacked_wheels(tmp_path / "site", commands[1][-1]))
    cli(*commands[2][1:])
    assert cli(*commands[3][1:]).stdout in tutorial
    settings = {key: value for key, value in tiny().items() if key != "tokenizers"}
    said = cli(*(part.strip("'") for part in commands[4][1:]), "--json", *flags(settings)).stdout
    assert commands[0][2] in [entry["name"] for entry in json.loads(said)["ranking"]]


def test_a_missing_extra_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setitem(sys.modules, "gpytorch", None)
    assert "pip install '.[bo]'" in cli("run", "--selector", "bo", *flags(tiny()), code=2).stderr
    assert not list(Path().iterdir())


def test_tensorboard_gets_the_scores():
    result = yoto_core.run("run", tiny(observers=["tensorboard"]))
    board = EventAccumulator("run/tensorboard").Reload()
    assert [scalar.step for scalar in board.Scalars("mae/xval")] == [3, 6]
    assert board.Scalars("mae/xval")[-1].value == pytest.approx(result["xval"].metrics["mae"])
