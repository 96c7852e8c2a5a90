"""The farm that is only this process."""

import functools
import queue
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from typing import Self, TypeVar

from xla_ml.compiler.worker import Worker
from xla_ml.cores import available_cores
from xla_ml.errors import CompilerError

T = TypeVar("T")
R = TypeVar("R")


class Farm:
    """Hands out jobs, each with a compiler. A job's CompilerError stands in for its result.

    On a spread farm a job may run more than once, and elsewhere. So it has to pickle, and to return
    all that it makes. The files of every Path in it or in its item travel with it.
    """

    # Whether jobs leave this process, and whether they leave this machine.
    is_spread = False
    is_remote = False

    def __init__(
        self, size: int | None = None, timeout_secs: float = 60, embedded: bool = False
    ) -> None:
        """`size` jobs that time nothing share this machine: by default, one a core."""
        self.timeout_secs = timeout_secs
        # Of each job that times.
        self.cores = available_cores()
        self._size, self._embedded = size or self.cores, embedded
        self._threads = ThreadPoolExecutor(self._size)
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        self._closing = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        self._closing.close()

    @functools.cached_property
    def workers(self) -> list[Worker]:
        """Those of `map_here`."""
        workers = [Worker(self.timeout_secs, self._embedded) for _ in range(self._size)]
        for worker in workers:
            self._idle.put(self._closing.enter_context(worker))
        return workers

    def run(
        self,
        job: Callable[[Worker, T], R],
        items: Iterable[T],
        make_worker: Callable[[float], Worker] = Worker,
        timeout_secs: float | None = None,
    ) -> Iterator[tuple[int, R | CompilerError]]:
        """For jobs that time programs, and so have cores of their own.

        Yields each item's number with its result, as they finish.
        """
        with make_worker(timeout_secs or self.timeout_secs) as worker:
            for number, item in enumerate(items):
                yield number, or_failure(job, worker, item)

    def map(self, job: Callable[[Worker, T], R], items: Iterable[T]) -> Iterator[R | CompilerError]:
        """For jobs that time nothing. Yields their results in the order of `items`."""
        return self.map_here(job, items)

    def map_here(
        self, job: Callable[[Worker, T], R], items: Iterable[T]
    ) -> Iterator[R | CompilerError]:
        """The same on threads of this process, for jobs that are too short to send away."""

        def run(item: T) -> R | CompilerError:
            worker = self._idle.get()
            try:
                return or_failure(job, worker, item)
            finally:
                self._idle.put(worker)

        assert self.workers
        return self._threads.map(run, items)

    def stop_at(self, deadline: float) -> None:
        """On time.monotonic(). A job of `map_here` that runs past it raises OutOfBudget."""
        for worker in self.workers:
            worker.deadline = deadline


def or_failure(function: Callable[..., R], *arguments: object) -> R | CompilerError:
    try:
        return function(*arguments)
    except CompilerError as error:
        return error
