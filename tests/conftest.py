import os

import pytest
import torch
from hypothesis import settings

import yoto_core
from helpers import EASY, ROOT, TESTS, distribution, pip_install, write_copy_task
from yoto_core.plugins.registry import registry

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")
torch.set_num_threads(1)
os.environ["OMP_NUM_THREADS"] = "1"


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Makes a folder's distributions visible, to this process and to its children."""

    def install(*folders):
        for folder in folders:
            monkeypatch.syspath_prepend(folder)
            monkeypatch.setenv("PYTHONPATH", str(folder), prepend=os.pathsep)
        registry.cache_clear()

    yield install
    registry.cache_clear()


@pytest.fixture
def planted(tmp_path, install):
    """The faulty plugins of tests/planted."""
    install(distribution(tmp_path / "site", "planted", {"planted": "planted"}), TESTS)


@pytest.fixture(scope="session")
def sequences_site(tmp_path_factory):
    return pip_install(tmp_path_factory.mktemp("site"), ROOT / "plugins" / "yoto-sequences")


@pytest.fixture
def sequences_package(sequences_site, install):
    """plugins/yoto-sequences, installed by pip."""
    install(sequences_site)


@pytest.fixture(scope="session")
def easy(tmp_path_factory):
    """Settings under which single digits learn within seconds, and three-digit chunks do not."""
    return EASY | {"data": str(write_copy_task(tmp_path_factory.mktemp("data") / "copy.txt"))}


@pytest.fixture(scope="session")
def easy_run(easy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy") / "run"
    yoto_core.run(folder, easy)
    return folder


@pytest.fixture(scope="session")
def easy_sweep(easy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("easy") / "sweep"
    yoto_core.sweep(folder, easy | {"seeds": 2, "train.alone_steps": 40})
    return folder
