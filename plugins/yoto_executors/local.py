"""The `local` executor: several models at once, each in a process of its own.

A worker is a plain subprocess that imports only yoto, so a user's script needs no `if __name__ == "__main__"`.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe, wait

from yoto_core import Event, Executor, Interrupted, RunFailed, Trial, Work, YotoError

_STOP = "stop"
_DONE = "done"


class Local(Executor):
    def __init__(self) -> None:
        self._workers: dict[Connection, subprocess.Popen[bytes]] = {}
        # torch's random state and thread count belong to the whole process, so only its main thread trains in it.
        self._may_train_here = threading.current_thread() is threading.main_thread()

    def start(self, work: Work) -> None:
        """The workers load while the screen trains, and stay for the whole job."""
        if work.jobs == 1 and self._may_train_here:
            return
        for slot in range(work.jobs):
            ours, theirs = Pipe()
            self._workers[ours] = _start_worker(theirs.fileno())
            theirs.close()
            _send(ours, (work, slot))

    def run(self, work: Work, trials: Sequence[Trial], emit: Callable[[Event], None], stop: Callable[[], bool]) -> None:
        if self._may_train_here and (not self._workers or (len(trials) == 1 and not trials[0].alone)):
            for trial in trials:
                work.train(trial, emit, stop)
        else:
            self._run_on_workers(trials, emit, stop)

    def _run_on_workers(self, trials: Sequence[Trial], emit: Callable[[Event], None], stop: Callable[[], bool]) -> None:
        waiting = list(trials)
        busy: set[Connection] = set()
        failure: YotoError | None = None
        while waiting or busy:
            for pipe in [each for each in self._workers if each not in busy][: len(waiting)]:
                _send(pipe, waiting.pop(0))
                busy.add(pipe)
            found = None
            for ready in wait(list(busy), timeout=0.2):
                assert isinstance(ready, Connection)
                message = self._receive(ready)
                if isinstance(message, Event):
                    emit(message)
                    continue
                busy.remove(ready)
                found = found or (message if isinstance(message, YotoError) else None)
            if not failure and (failure := Interrupted() if stop() else found):
                waiting.clear()
                for pipe in busy:
                    _send(pipe, _STOP)
        if failure:
            raise failure

    def _receive(self, pipe: Connection) -> object:
        try:
            return pipe.recv()
        except (EOFError, OSError):
            return RunFailed(f"a worker ended with code {self._workers[pipe].wait()}. If memory ran out, lower --jobs")

    def close(self) -> None:
        for pipe, process in self._workers.items():
            process.kill()
            process.communicate()
            pipe.close()


def _start_worker(descriptor: int) -> subprocess.Popen[bytes]:
    """A terminal signals the whole group, but the parent says when to stop. A mask holds even during the imports."""
    command = [sys.executable, "-P", "-m", __name__, str(descriptor)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(each or "." for each in sys.path)}
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, env=environment, pass_fds=[descriptor])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _send(pipe: Connection, message: object) -> None:
    # If the worker has gone, the next read shows it.
    with suppress(OSError):
        pipe.send(message)


def _die_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    # The parent's lock is free now, so nothing more may be written.
    os._exit(1)


def _serve(pipe: Connection) -> None:
    terminated = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: terminated.set())
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # What the imports and the data make lasts, so scanning it for garbage only slows the start.
    gc.disable()
    with suppress(EOFError, ConnectionError):
        work, slot = pipe.recv()
        try:
            work.load()
            gc.freeze()
            gc.enable()
            while isinstance(trial := pipe.recv(), Trial):
                work.train(trial, pipe.send, lambda: terminated.is_set() or pipe.poll(), slot)
                pipe.send(_DONE)
        except YotoError as error:
            pipe.send(error)


if __name__ == "__main__":
    _serve(Connection(int(sys.argv[1])))
