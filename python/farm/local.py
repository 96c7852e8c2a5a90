"""Workers in processes on this machine, each on its own share of the cores."""

import functools
import multiprocessing
import os
import signal
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import Any

from xla_ml.compiler.process import die_with
from xla_ml.cores import available_cores
from xla_ml.errors import XlaMlError
from xla_ml.farm.job_runner import JobRunner


class ThisMachine:
    is_remote = False

    def __init__(self, cores: int) -> None:
        self.cores = cores
        self._available = sorted(os.sched_getaffinity(0))[: available_cores()]
        if cores > len(self._available):
            raise XlaMlError(
                f"a worker cannot have {cores} cores, since this machine gives us "
                f"{len(self._available)}; ask for fewer"
            )

    def places(self) -> Sequence[tuple[int, ...]]:
        starts = range(0, len(self._available) - self.cores + 1, self.cores)
        return [tuple(self._available[start : start + self.cores]) for start in starts]

    def start(self, place: tuple[int, ...]) -> "_Process":
        return _Process(place)

    def close(self) -> None:
        pass


class _Process:
    def __init__(self, cores: tuple[int, ...]) -> None:
        self._cores = cores
        self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._children: set[multiprocessing.process.BaseProcess] = set()

    def open(self) -> Future[Any]:
        others = set(multiprocessing.active_children())
        opened = self._executor.submit(_open, os.getpid(), self._cores)
        self._children = set(multiprocessing.active_children()) - others
        return opened

    def work(self, packed: bytes) -> Future[bytes]:
        try:
            return self._executor.submit(_work, packed)
        except BrokenProcessPool as error:
            lost: Future[bytes] = Future()
            lost.set_exception(error)
            return lost

    def kill(self) -> None:
        for child in self._children:
            child.kill()
        self._executor.shutdown()


@functools.cache
def _job_runner() -> JobRunner:
    return JobRunner()


def _open(parent: int, cores: tuple[int, ...]) -> None:
    die_with(parent)
    # Ctrl-C is for the parent, which then ends us.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    _job_runner().open(cores)


def _work(packed: bytes) -> bytes:
    return _job_runner().work(packed)
