"""Processes that tokenize the next step's rows, so that a GPU does not wait for Python."""

import gc
import multiprocessing
import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Generic, TypeVar

import torch

from yoto_core.errors import CandidateFailed, RunFailed

RequestT = TypeVar("RequestT")
AnswerT = TypeVar("AnswerT")

_MOST_PROCESSES = 8


def spare_cores(device: torch.device) -> int:
    """How many of them to start. On a CPU, the cores are better spent on models."""
    if device.type != "cuda" or not hasattr(os, "sched_getaffinity") or multiprocessing.current_process().daemon:
        return 0
    cores = len(os.sched_getaffinity(0)) // torch.cuda.device_count()
    # A cluster's worker may see more cores than it has reserved.
    if (reserved := os.environ.get("YOTO_RESERVED_CORES", "")).isdecimal():
        cores = min(cores, int(reserved))
    return max(0, min(_MOST_PROCESSES, cores - 1))


class TokenizingProcesses(Generic[RequestT, AnswerT]):
    """They are forked, as a DataLoader's are, so `work` and its tokenizers need not be pickled or loaded again."""

    def __init__(self, work: Callable[[RequestT], AnswerT], count: int) -> None:
        context = multiprocessing.get_context("fork")
        self._pipes: list[Connection] = []
        self._processes: list[BaseProcess] = []
        self._asked = 0
        for _ in range(count):
            ours, theirs = context.Pipe()
            self._pipes.append(ours)
            self._processes.append(context.Process(target=_serve, args=(work, theirs, self._pipes), daemon=True))
            self._processes[-1].start()
            theirs.close()

    def ask(self, requests: Sequence[RequestT]) -> None:
        """One for each process at the most. Their answers must be taken before the next ones are asked for."""
        self._asked = len(requests)
        for pipe, request in zip(self._pipes, requests):
            # If the process has gone, reading its answer shows it.
            with suppress(OSError):
                pipe.send(request)

    def answers(self) -> list[AnswerT]:
        try:
            answers = [pipe.recv() for pipe in self._pipes[: self._asked]]
        except (EOFError, OSError):
            raise RunFailed("a process that tokenizes rows has ended. Memory may have run out") from None
        for answer in answers:
            if isinstance(answer, CandidateFailed):
                raise answer
        return answers

    def close(self) -> None:
        for pipe, process in zip(self._pipes, self._processes):
            pipe.close()
            process.kill()
            process.join()


def _serve(work: Callable[[RequestT], AnswerT], pipe: Connection, parents_ends: Sequence[Connection]) -> None:
    # Collecting the parent's garbage could free its GPU tensors from here.
    gc.freeze()
    # The parent says when to stop. If it is killed, its end of the pipe closes, once no copy of that is left.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    for end in parents_ends:
        end.close()
    with suppress(EOFError, OSError):
        while True:
            try:
                pipe.send(work(pipe.recv()))
            except CandidateFailed as failure:
                pipe.send(failure)
