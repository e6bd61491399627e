"""A job stores what its user set, and later jobs resolve their settings from that."""

import json
import shutil
from pathlib import Path

import pytest

import yoto_core
from helpers import TESTS, distribution, tiny
from yoto_core import load_config

PLUGIN = """
from attrs import frozen
from yoto_core import Architecture, Plugin, hookimpl, setting
from yoto_core.model.llama import Llama

@frozen
class Gentle(Architecture):
    spare: int = setting(0, "has no effect")

    def defaults(self, hardware):
        return {"train": {"rate": 0.001, "warmup": 0.5}}

    def build(self, shape):
        return Llama(shape)

@hookimpl
def yoto_plugins():
    yield Plugin("backbone", "gentle", "a Llama with defaults of its own", Gentle)
"""


@pytest.fixture
def gentle(tmp_path, install):
    site = distribution(tmp_path / "site", "gentle", {"gentle": "gentle_plugin"})
    (site / "gentle_plugin.py").write_text(PLUGIN)
    install(site)


def stored(folder):
    return json.loads(Path(folder, "run.json").read_text())["overrides"]


def verified(folder, settings=None, **chosen):
    return yoto_core.plan_verify(folder, settings, tokenizers=["1digit"], **chosen).config


def test_a_config_knows_what_was_set_even_to_its_default():
    Path("mine.toml").write_text("finals = 12\n")
    config = load_config({"preset": "cpu", "train.steps": 1800}, "mine.toml")
    assert config.overrides == {"finals": 12, "preset": "cpu", "train.steps": 1800}
    assert (config.is_set("finals"), config.is_set("train.steps")) == (True, True)
    assert not config.is_set("train.alone_steps")


def test_what_was_set_stays_on_another_model_and_the_rest_follows_it(gentle):
    # The learning rate is set to its default, which no comparison with the defaults could tell.
    settings = tiny(**{"train.rate": 0.02, "train.sync_every": 3, "model.positions": "none"})
    yoto_core.run("run", load_config(settings))
    assert stored("run") == settings
    for config in (verified("run", {"model": "gentle"}), load_config({"model": "gentle"}, "run/config.toml")):
        assert (config.train.rate, config.train.warmup, config.model.width) == (0.02, 0.5, 16)
    for config in (verified("run", models=["10M"]), verified("run", models=["1x16", "10M"])):
        assert (config.train.sync_every, config.model.positions, config.model.shape.width) == (3, "none", 384)
    for more in ({"model": "gentle"}, {"preset": "paper"}, {"model.width": 32}):
        assert load_config(more, "run/config.toml") == load_config(settings | more)


def test_overrides_pass_down_a_line_of_jobs(gentle):
    yoto_core.run("run", tiny(model="gentle", **{"backbone.spare": 1}))
    yoto_core.extend("run", "extended", tokenizers=["3digit"], finals=1)
    yoto_core.verify("extended", "check", {"train.clip": 2.0}, tokenizers=["1digit"])
    config = verified("check", {"model.backbone": ""})
    assert (config.train.rate, config.train.clip, config.train.batch_size) == (0.02, 2.0, 16)
    assert "backbone" not in config.plugins
    assert not config.is_set("backbone.spare")


def test_an_edit_of_a_jobs_file_counts_as_set():
    yoto_core.run("run", tiny())
    file = Path("run/config.toml")
    assert load_config(file=file).overrides == stored("run")
    file.write_text(file.read_text().replace("clip = 1.0", "clip = 3.0"))
    config = load_config({"model": "10M"}, file)
    assert (config.train.clip, config.threads) == (3.0, 0)


def test_a_scaled_length_stays_scaled():
    Path("mine.toml").write_text("[train]\nsteps = 12\nalone_steps = 8\n")
    yoto_core.run("run", load_config(tiny(), "mine.toml"))
    assert verified("run", models=["1x24"]).train.alone_steps == 4


@pytest.mark.parametrize("in_memory", [False, True])
def test_no_data_and_no_absolute_path_is_stored(easy, in_memory):
    rows = [(f"{number}=", str(number)) for number in range(1000, 1500)]
    yoto_core.run("run", easy | {"train.steps": 6, "data": rows if in_memory else easy["data"]})
    assert stored("run")["file.data"] is None
    assert verified("run", models=["1x24"]).is_set("file.data")
    assert Path(load_config({"model.width": 24}, "run/config.toml").plugins["file"]["data"]).exists()


def test_a_path_in_a_name_is_not_stored():
    from tokenizers import Tokenizer, models

    path = Path("tokenizer.json").resolve()
    Tokenizer(models.BPE()).save(str(path))
    config = load_config(tiny(baseline=f"hf:{path}", tokenizers=["1digit", f"hf:{path}+xval"]))
    assert config.is_set("baseline")
    assert str(path) not in json.dumps(config.overrides)


@pytest.mark.parametrize("old", ["format-1", "format-2"])
def test_an_older_folder_keeps_what_differs_from_the_defaults(gentle, old):
    shutil.copytree(TESTS / "fixtures" / old, "old")
    config = verified("old/finished", {"model": "gentle"})
    assert (config.train.rate, config.train.batch_size, config.model.width) == (0.001, 48, 16)
