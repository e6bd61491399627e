"""Ray is real, with a head and two nodes. Slurm's four commands are stood in for, under the real submitit."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
import torch

import ray_cluster
import yoto_core
from helpers import TESTS, StepWatcher, cli, contents, flags, started, tiny, wait_for
from light_work import LightWork, trials
from yoto_core import InputError, RunFailed
from yoto_executors import pool, slurm_jobs

# A screen that is long enough to lose twice, then rounds in which models stop and go on.
JOB = tiny() | {
    "tokenizers": ["1digit", "2digit"],
    "train.steps": 300,
    "train.alone_steps": 10,
    "checkpoint.times": 15,
    "finals": 3,
}


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    folder, steps = tmp_path_factory.mktemp("local") / "run", StepWatcher()
    yoto_core.run(folder, JOB, jobs=1, observers=[steps])
    return contents(folder), sorted(steps.heard)


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def leftovers(folder):
    return [path.name for path in Path(folder).glob(".yoto-*") if path.is_dir()]


@pytest.fixture
def ray_environment(monkeypatch):
    for name, value in ray_cluster.ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    # In case Ray was imported before.
    monkeypatch.setattr("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    # A socket's path has to be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        monkeypatch.setenv("RAY_TMPDIR", folder)
        yield


@pytest.fixture
def ray_head(ray_environment, monkeypatch):
    command = [sys.executable, TESTS / "ray_cluster.py"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        monkeypatch.setenv("RAY_ADDRESS", address)
        yield psutil.Process(process.pid)


def training_under(root):
    """The processes that hold a trial's lock."""
    found = []
    for process in root.children(recursive=True):
        with suppress(psutil.Error):
            if any(".yoto-leases" in file.path for file in process.open_files()):
                found.append(process)
    return found


def test_on_ray_a_killed_driver_and_a_lost_node_change_nothing(ray_head, local):
    driver = started("run", "--executor", "ray", "--jobs", 1, "--out", "run", *flags(JOB))
    wait_for(lambda: any(Path().glob("run/**/step-*.safetensors")), driver)
    driver.kill()
    driver.communicate()

    def lose_the_node():
        (worker,) = training_under(ray_head)
        worker.parent().kill()
        worker.kill()

    steps = StepWatcher(0, lose_the_node)
    yoto_core.resume("run", observers=[steps])
    assert any("A worker was lost" in text for text in steps.texts)
    assert (contents("run"), sorted(steps.heard)) == local
    assert not leftovers("run")


def test_an_address_with_no_ray_is_an_error_and_the_job_can_go_on_locally(ray_environment, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", f"127.0.0.1:{unheard.getsockname()[1]}")
        errors = cli("run", "--executor", "ray", "--out", "run", *flags(tiny()), code=2).stderr
    assert "cannot join a Ray cluster at '127.0.0.1:" in errors
    assert not Path("run/metrics.jsonl").exists()
    cli("resume", "run", "--executor", "local")
    assert Path("run/result.json").exists()


def test_a_driver_that_is_no_node_is_told_how_to_become_one(ray_environment, monkeypatch):
    monkeypatch.setattr(psutil, "process_iter", lambda _: [])
    monkeypatch.setattr("ray.init", lambda *_, **__: pytest.fail("Ray would wait a minute for a node"))
    with socket.create_server(("127.0.0.1", 0)) as head:
        executor = yoto_core.create("executor", "ray", {"ray": {"address": f"127.0.0.1:{head.getsockname()[1]}"}})
        with pytest.raises(InputError, match=r"no node of it.*ray start --address"):
            executor.start(LightWork())


def test_a_missing_engine_is_named_before_anything_is_written(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert "needs Slurm's sbatch" in cli("sweep", "--executor", "slurm", code=2).stderr
    for package, extra in (("ray", "ray"), ("submitit", "slurm")):
        monkeypatch.setitem(sys.modules, package, None)
        assert f"pip install '.[{extra}]'" in cli("run", "--executor", extra, code=2).stderr
    assert not Path("runs").exists()


@pytest.fixture
def slurm(tmp_path_factory, monkeypatch):
    """Gives the process of each job that is running."""
    jobs = tmp_path_factory.mktemp("jobs")
    monkeypatch.setenv("STAND_IN_JOBS", str(jobs))
    monkeypatch.setenv("PATH", str(TESTS / "slurm_stand_in"), prepend=os.pathsep)
    monkeypatch.setenv("PYTHONPATH", str(TESTS), prepend=os.pathsep)
    monkeypatch.setattr(slurm_jobs, "_SECONDS_BETWEEN_QUERIES", 0.3)
    yield lambda: [int(job_file.read_text()) for job_file in jobs.iterdir()]
    eventually(lambda: not any(jobs.iterdir()))


def on_slurm(work, labels, emit=lambda event: None, **settings):
    with closing(yoto_core.create("executor", "slurm", {"slurm": settings})) as executor:
        executor.start(work)
        executor.run(work, trials(*labels), emit, lambda: False)


def test_on_slurm_a_pre_empted_worker_changes_nothing(slurm, local):
    steps = StepWatcher(20, lambda: os.kill(slurm()[0], signal.SIGTERM))
    yoto_core.run("run", JOB | {"executor": "slurm"}, jobs=1, observers=[steps])
    assert any("pre-empted" in text for text in steps.texts)
    assert (contents("run"), sorted(steps.heard)) == local
    assert not leftovers("run")


def test_a_slurm_job_that_dies_with_no_word_is_replaced(slurm):
    work = LightWork()
    on_slurm(work, ["killed once", "plain"])
    assert (work.tries("killed once"), work.tries("plain")) == (2, 1)


def test_a_slurm_worker_saves_and_ends_when_its_driver_is_silent(slurm, monkeypatch):
    monkeypatch.setattr(slurm_jobs, "_SECONDS_OF_SILENCE", 0.3)
    monkeypatch.setattr(slurm_jobs, "_SECONDS_BETWEEN_BEATS", 1000)
    with slurm_jobs.jobs(LightWork(), {}, []) as launch:
        launch().send(*trials("endless"))
        eventually(Path("saved").exists)


def test_slurms_refusals_are_named(slurm):
    with pytest.raises(InputError, match=r"Slurm refused a worker: .* invalid partition"):
        on_slurm(LightWork(), ["plain"], partition="unheard-of")
    # A node that cannot open its log ends the job before it runs anything.
    with pytest.raises(RunFailed, match=r"no worker could start: .* its node does not see"):
        on_slurm(LightWork(), ["plain"], setup=["exit 1"])
    assert not Path("plain").exists()


def test_slurms_variables_neither_override_the_settings_nor_hide_a_worker(slurm, monkeypatch):
    variables = {"SBATCH_PARTITION": "other", "SBATCH_QOS": "low", "SBATCH_JOB_NAME": "mine", "SQUEUE_PARTITION": "x"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    work = LightWork()
    on_slurm(work, ["slow", "settings"], partition="gpu", options=["cpus-per-task=3"], setup=['cp "$0" script'])
    script, seen = Path("script").read_text(), json.loads(Path("seen.json").read_text())
    assert work.tries("slow") == 1
    assert {"#SBATCH --partition=gpu", "#SBATCH --qos=low"} <= set(script.splitlines())
    assert "--cpus-per-task=3" in script.partition("\nsrun")[2]
    assert not seen.keys() & variables.keys()
    assert seen[pool.RESERVED_CORES] == "3"


def test_a_cluster_with_gpus_needs_none_here(slurm, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    settings = tiny() | {"executor": "slurm", "device": "cuda"}
    assert yoto_core.plan(settings).config.train.precision == "bf16"
    with pytest.raises(InputError, match="budget in time"):
        yoto_core.plan(settings | {"budget": "1h"})
    with pytest.raises(RunFailed, match="no worker could start"):
        yoto_core.run("run", settings | {"slurm.setup": ['cp "$0" script; exit 1'], "slurm.options": ["mem=2G"]})
    assert {"#SBATCH --gres=gpu:1", "#SBATCH --mem=2G"} <= set(Path("script").read_text().splitlines())


def test_a_mailbox_gives_only_whole_messages():
    mailbox, path = slurm_jobs.Mailbox(Path("box")), Path("box")
    mailbox.send("first")
    mailbox.send("second")
    whole = path.read_bytes()
    path.write_bytes(whole[:-5] + b"\0\0\0\0\n")
    assert mailbox.receive() == ["first"]
    path.write_bytes(whole)
    assert mailbox.receive() == ["second"]
