"""The examples in docstrings, run as written."""

import doctest
import importlib
import re
import shutil
import textwrap
from pathlib import Path
from random import Random
from types import SimpleNamespace

import numpy as np
import pytest

import yoto_core
from helpers import ROOT, TINY, tiny

SOURCES = {
    ".".join(path.relative_to(top).with_suffix("").parts): path.read_text()
    for top, pattern in ((ROOT, "yoto_core"), (ROOT / "cli", "yoto_cli"), (ROOT / "plugins", "yoto_*"))
    for path in sorted(top.glob(f"{pattern}/**/*.py"))
}
EXAMPLE = re.compile(r"^( +)Example:\n((?:\1 +.*\n|\n)+)", re.MULTILINE)


def names_of(module):
    """An example may use its module's names, and the public ones."""
    public = {name: getattr(yoto_core, name) for name in yoto_core.__all__}
    return public | {"yoto_core": yoto_core, "np": np, "Random": Random} | vars(importlib.import_module(module))


@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if ">>> " in text])
def test_a_doctest_gives_what_it_shows(module):
    found = doctest.testmod(importlib.import_module(module), extraglobs=names_of(module))
    assert found.attempted and not found.failed


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The folders that examples name."""
    folder, random = tmp_path_factory.mktemp("examples"), Random(0)
    words = ["".join(random.choices("abcdefgh", k=5)) for _ in range(200)]
    (folder / "corpus.txt").write_text(" ".join(random.choices(words, k=3000)))
    corpus = {"task": "text", "data": str(folder / "corpus.txt"), "text.span": 32, "tokenizers": ["bpe:300"]}
    yoto_core.run(folder / "runs" / "corpus", TINY | corpus)
    yoto_core.run(folder / "runs" / "sums", tiny())
    shutil.copytree(folder / "runs" / "sums", folder / "runs" / "first")
    return folder


@pytest.mark.parametrize("module", [name for name, text in SOURCES.items() if EXAMPLE.search(text)])
def test_an_example_runs(module, runs, monkeypatch):
    shutil.copytree(runs, ".", dirs_exist_ok=True)
    trained, run = yoto_core.TrainedModel("runs/sums"), yoto_core.run
    given = {"trained": trained, "profile": trained.profile, "folder": "runs/sums", "Path": Path}
    given["model"] = SimpleNamespace(save_pretrained=trained.save)
    # An example's run is of the default size, in a folder that others read.
    monkeypatch.setattr(yoto_core, "run", lambda out, **options: run("new", tiny(), **options))
    for _, code in EXAMPLE.findall(SOURCES[module]):
        names = names_of(module) | given
        before = set(names)
        exec(textwrap.dedent(code), names)
        for defined in (names[name] for name in names.keys() - before):
            assert not getattr(defined, "__abstractmethods__", None), f"{defined} cannot be made"
