"""Workers that share a job's folder: each sees the right one, and no two write the same trial."""

import errno
import os
import pickle
import shutil
import signal
import threading
from pathlib import Path

import pytest

import yoto_core
from helpers import TESTS, StepWatcher, at_step, read_result, tiny
from light_work import trials
from yoto_core import InputError, Interrupted
from yoto_core.data.study import new_study
from yoto_core.jobs import devices
from yoto_core.jobs.leases import new_lease
from yoto_core.jobs.work import FolderWork
from yoto_core.store.outcome import read_trial


def test_a_worker_that_sees_another_folder_of_that_name_refuses():
    study = new_study(devices.resolve_auto(yoto_core.load_config(tiny())))
    yoto_core.run("run", tiny())
    shutil.copytree("run", "copy")
    with new_lease(Path("run")) as lease:
        sent = pickle.dumps(FolderWork(Path("run"), study, 1, lease))
        pickle.loads(sent).load()
        Path("run").rename("elsewhere")
        Path("copy").rename("run")
        with pytest.raises(InputError, match=r"does not see .*run\. Put the job's folder"):
            pickle.loads(sent).load()


def test_a_resumed_job_waits_for_an_orphan_which_then_may_write_no_more():
    with pytest.raises(Interrupted):
        yoto_core.run("run", tiny() | {"train.sync_every": 1}, observers=[at_step(2)])
    (trial,), log = trials("screen"), Path("run/metrics.jsonl")
    before, steps = log.read_bytes(), StepWatcher()

    class Orphan(yoto_core.Observer):
        """Stalled, until the new driver says that it waits."""

        def on_event(self, event):
            if "Waiting for an earlier worker" in getattr(event, "text", ""):
                assert (log.read_bytes(), steps.heard, lease.is_valid()) == (before, [], False)
                held.__exit__(None, None, None)

    with new_lease(Path("run")) as lease:
        held = lease.holding(trial, print, lambda: False)
        held.__enter__()
        deadline = threading.Timer(60, os.kill, (os.getpid(), signal.SIGTERM))
        deadline.start()
        yoto_core.resume("run", observers=[steps, Orphan()])
        deadline.cancel()
        assert any("Waiting for an earlier worker" in text for text in steps.texts)
        with pytest.raises(Interrupted), lease.holding(trial, print, lambda: False):
            pass


def test_one_trial_has_one_worker_at_a_time():
    first, other = trials("first", "other")
    with new_lease(Path()) as lease, lease.holding(first, print, lambda: False):
        with pytest.raises(Interrupted), lease.holding(first, print, iter([False, True]).__next__):
            pass
        with lease.holding(other, print, lambda: True):
            pass


def test_a_result_is_found_where_nfs_has_cached_that_it_is_missing(monkeypatch):
    """As in Linux's client, a name stays missing until its folder is opened."""
    missing, stat, open_, listdir = set(), os.stat, os.open, os.listdir

    def cached_stat(path, **options):
        if Path(path) in missing or not os.path.lexists(path) or missing & set(Path(path).parents):
            missing.add(next(name for name in [*reversed(Path(path).parents), Path(path)] if is_missing(name)))
            raise FileNotFoundError(errno.ENOENT, "", path)
        return stat(path, **options)

    def is_missing(name):
        return name in missing or not os.path.lexists(name)

    def asking_the_server(call):
        def opened(path, *arguments, **options):
            missing.difference_update([name for name in missing if name.parent == Path(path)])
            return call(path, *arguments, **options)

        return opened

    trial = read_result(shutil.copytree(TESTS / "fixtures/format-3/finished", Path("elsewhere"))).trials[0]
    Path("job").mkdir()
    with monkeypatch.context() as nfs:
        nfs.setattr(os, "stat", cached_stat)
        nfs.setattr(os, "open", asking_the_server(open_))
        nfs.setattr(os, "listdir", asking_the_server(listdir))
        assert read_trial(Path("job"), trial) is None
        Path("elsewhere/parts").rename("job/parts")
        assert not Path("job", trial.folder).exists()
        assert read_trial(Path("job"), trial).scores
