"""The interface, and the farm that is only this process."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, Self, TypeVar

from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError

T = TypeVar("T")
R = TypeVar("R")


class Pool(Protocol):
    """A Farm, or a WorkerPool."""

    def map(
        self, job: Callable[[Worker, T], R], items: Iterable[T]
    ) -> Iterator[R | CompilerError]: ...


class Farm:
    """Gives each job a compiler and cores of its own, so both sides of a ratio are timed there.

    A job may run more than once, and elsewhere. So it has to pickle, and to return all that it
    makes. The files of every Path in it or in its item travel with it.
    """

    # Whether jobs leave this process, and whether they leave this machine.
    is_spread = False
    is_remote = False

    def __init__(self, timeout_secs: float = 60, cores: int | None = None) -> None:
        self.timeout_secs = timeout_secs
        # Of each job.
        self.cores = cores or len(os.sched_getaffinity(0))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def run(
        self,
        job: Callable[[Worker, T], R],
        items: Iterable[T],
        make_worker: Callable[[float], Worker] = Worker,
        timeout_secs: float | None = None,
    ) -> Iterator[tuple[int, R | CompilerError]]:
        """Yields each item's number, with its result or the error that it met, as they finish."""
        with make_worker(timeout_secs or self.timeout_secs) as worker:
            for number, item in enumerate(items):
                try:
                    yield number, job(worker, item)
                except CompilerError as error:
                    yield number, error

    def map(self, job: Callable[[Worker, T], R], items: Iterable[T]) -> Iterator[R | CompilerError]:
        """The same, in the order of `items`."""
        early: dict[int, R | CompilerError] = {}
        due = 0
        for number, result in self.run(job, items):
            early[number] = result
            while due in early:
                yield early.pop(due)
                due += 1
