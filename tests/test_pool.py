"""The pool of workers that the executors share: lost workers, stops and failures."""

import os
import threading
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue

import pytest
import torch
from attrs import evolve

import yoto_core
from light_work import LightWork, trials
from yoto_core import InputError, Interrupted, RunFailed
from yoto_core.tokens.tokenizing_processes import spare_cores
from yoto_executors import pool


class InThread(pool.Worker):
    def __init__(self, work):
        self._inbox, self._outbox = SimpleQueue(), SimpleQueue()
        threading.Thread(target=pool.serve, args=(work, self._inbox, self._outbox.put), daemon=True).start()

    def send(self, message):
        self._inbox.put(message)

    def receive(self):
        return [self._outbox.get() for _ in range(self._outbox.qsize())]

    def status(self):
        return "it is a thread"

    def kill(self):
        self.send(pool.Signal.STOP)


def in_threads(work, labels, stop=lambda: False):
    with closing(pool.Pool(lambda: InThread(work))) as workers:
        workers.grow(work.jobs)
        left = trials(*labels)
        while left:
            left = workers.advance(left, lambda event: None, stop)


def test_a_trial_is_tried_again_only_while_it_gets_further():
    work = LightWork()
    in_threads(work, ["pre-empted often"])
    assert work.tries("pre-empted often") == 8
    with pytest.raises(RunFailed, match="stuck lost its worker 5 times"):
        in_threads(work, ["stuck"])


def test_a_stop_or_a_failure_waits_until_the_others_have_saved():
    with pytest.raises(Interrupted):
        in_threads(LightWork(), ["endless", "plain"], Path("endless").exists)
    Path("saved").unlink()
    with pytest.raises(RunFailed, match="KeyError: 'a bug'"):
        in_threads(LightWork(jobs=2), ["endless", "faulty"])
    assert Path("saved").exists()
    with pytest.raises(InputError, match="cannot load"):
        in_threads(LightWork(loads=False), ["plain"])
    assert not Path("plain").exists()


def test_a_local_worker_that_dies_is_replaced_on_its_own_gpu():
    work = LightWork(jobs=2)
    with closing(yoto_core.create("executor", "local")) as executor:
        executor.start(work)
        executor.run(work, trials("killed once", "plain"), lambda event: None, lambda: False)
        assert sorted(member.worker._slot for member in executor._pool._members) == [0, 1]
    assert work.tries("killed once") == 2


def test_the_last_of_several_screens_stays_with_its_worker():
    work, screens = LightWork(jobs=2), [evolve(trial, alone=False) for trial in trials("slow", "plain")]
    with closing(yoto_core.create("executor", "local")) as executor:
        executor.start(work)
        executor.run(work, screens, lambda event: None, lambda: False)
    assert (work.tries("slow"), work.tries("plain")) == (1, 1)


def test_a_worker_tokenizes_on_no_more_cores_than_it_has_reserved(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    for reserved, processes in (("", 8), ("1", 0), ("4", 3)):
        monkeypatch.setenv(pool.RESERVED_CORES, reserved)
        assert spare_cores(torch.device("cuda")) == processes
