"""Hands jobs to workers that may die, hang, or come and go."""

import pickle
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm.base import Farm, R, T
from xla_ml.farm.packing import pack
from xla_ml.progress import say

# Of one job, and of starting a worker in one place.
_MOST_TRIES = 3
# Once no job waits, an idle worker repeats one that has taken this many times the usual.
_SLOW_FACTOR = 3
_LEAST_SLOW_SECS = 2.0
_FIRST_SLOW_SECS = 300.0
_LOOK_SECS = 1.0
_MOST_SECS_WITHOUT_WORKERS = 300


class WorkerProcess(Protocol):
    """A process with a JobRunner. Its futures fail if it dies."""

    def open(self) -> Future[Any]: ...

    def work(self, packed: bytes) -> Future[bytes]: ...

    def kill(self) -> None: ...


class Machines(Protocol):
    """Where workers can run."""

    cores: int
    is_remote: bool

    def places(self) -> Sequence[Hashable]:
        """One for each worker that there is room for now."""

    def start(self, place: Any) -> WorkerProcess: ...

    def close(self) -> None: ...


@dataclass
class _Post:
    process: WorkerProcess
    # None while it is idle.
    future: Future[Any] | None
    is_open: bool = False
    number: int | None = None
    since: float = 0


class _Backlog:
    """The jobs of one run. They are packed only as workers come free, since each may be large."""

    def __init__(self, packed_jobs: Iterable[bytes]) -> None:
        self._fresh = enumerate(packed_jobs)
        self._losses: Counter[int] = Counter()
        self._recent_secs: deque[float] = deque(maxlen=101)
        # Of the jobs that wait or run.
        self.packed_jobs: dict[int, bytes] = {}
        self.waiting: deque[int] = deque()
        self._draw()

    def take(self) -> int:
        number = self.waiting.popleft()
        self._draw()
        return number

    def retry(self, number: int, cause: str) -> bool:
        if number in self.waiting:
            return True
        self._losses[number] += 1
        if self._losses[number] >= _MOST_TRIES:
            return False
        say(f"A worker was lost, and its job runs again: {cause}")
        self.waiting.appendleft(number)
        return True

    def finish(self, number: int, secs: float) -> None:
        del self.packed_jobs[number]
        self._recent_secs.append(secs)
        if number in self.waiting:
            self.waiting.remove(number)
            self._draw()

    def slow_secs(self) -> float:
        if not self._recent_secs:
            return _FIRST_SLOW_SECS
        return max(_SLOW_FACTOR * statistics.median(self._recent_secs), _LEAST_SLOW_SECS)

    def _draw(self) -> None:
        if not self.waiting and (drawn := next(self._fresh, None)):
            number, self.packed_jobs[drawn[0]] = drawn
            self.waiting.append(number)


class SpreadFarm(Farm):
    is_spread = True

    def __init__(self, machines: Machines, size: int | None, timeout_secs: float) -> None:
        super().__init__(size, timeout_secs)
        self.cores, self.is_remote = machines.cores, machines.is_remote
        self._machines = machines
        self._posts: dict[Hashable, _Post] = {}
        self._failed_starts: Counter[Hashable] = Counter()
        self._last_failure = "the cluster has no free cores"
        self._looked = self._staffed = 0.0

    def __exit__(self, *_: object) -> None:
        for place in list(self._posts):
            self._dismiss(place)
        self._machines.close()
        super().__exit__()

    def map(self, job: Callable[[Worker, T], R], items: Iterable[T]) -> Iterator[R | CompilerError]:
        early: dict[int, R | CompilerError] = {}
        due = 0
        for number, result in self.run(job, items):
            early[number] = result
            while due in early:
                yield early.pop(due)
                due += 1

    def run(
        self,
        job: Callable[[Worker, T], R],
        items: Iterable[T],
        make_worker: Callable[[float], Worker] = Worker,
        timeout_secs: float | None = None,
    ) -> Iterator[tuple[int, R | CompilerError]]:
        timeout_secs = timeout_secs or self.timeout_secs
        backlog = _Backlog(pack((job, item, make_worker, timeout_secs)) for item in items)
        self._staffed = time.monotonic()
        try:
            while backlog.packed_jobs:
                self._hire()
                self._hand_out(backlog)
                for number, secs, outcome in self._collect():
                    if number not in backlog.packed_jobs:
                        continue
                    if isinstance(outcome, bytes):
                        result = pickle.loads(outcome)
                    elif self._running(number) or backlog.retry(number, outcome):
                        continue
                    else:
                        result = CompilerError(f"{_MOST_TRIES} workers died on it: {outcome}")
                    if isinstance(result, XlaMlError) and not isinstance(result, CompilerError):
                        raise result
                    backlog.finish(number, secs)
                    for place in self._running(number):
                        self._dismiss(place)
                    yield number, result
        finally:
            for place in [p for p, post in self._posts.items() if post.number is not None]:
                self._dismiss(place)

    def _hire(self) -> None:
        now = time.monotonic()
        if now - self._looked > _LOOK_SECS:
            self._looked, places = now, self._machines.places()
            usable = [place for place in places if self._failed_starts[place] < _MOST_TRIES]
            if places and not usable:
                raise XlaMlError(f"no worker can start: {self._last_failure}")
            for place in usable:
                if place not in self._posts:
                    process = self._machines.start(place)
                    self._posts[place] = _Post(process, process.open())
        if any(post.is_open for post in self._posts.values()):
            self._staffed = now
        elif now - self._staffed > _MOST_SECS_WITHOUT_WORKERS:
            raise XlaMlError(
                f"no worker came in {_MOST_SECS_WITHOUT_WORKERS} s: {self._last_failure}; the same "
                "command resumes"
            )

    def _hand_out(self, backlog: _Backlog) -> None:
        for post in self._posts.values():
            if post.future is not None:
                continue
            number = backlog.take() if backlog.waiting else self._straggler(backlog.slow_secs())
            if number is None:
                return
            post.future = post.process.work(backlog.packed_jobs[number])
            post.number, post.since = number, time.monotonic()

    def _collect(self) -> list[tuple[int, float, bytes | str]]:
        """Each job that ended: its number, its seconds, and its result or why it was lost."""
        futures = [post.future for post in self._posts.values() if post.future]
        wait(futures or [Future()], _LOOK_SECS / 2, FIRST_COMPLETED)
        ended: list[tuple[int, float, bytes | str]] = []
        for place, post in list(self._posts.items()):
            if not post.future or not post.future.done():
                continue
            if error := post.future.exception():
                outcome = (str(error).strip() or repr(error)).splitlines()[-1][:300]
                self._dismiss(place)
                if not post.is_open:
                    self._note_failed_start(place, outcome)
            else:
                outcome, post.is_open = post.future.result(), True
            if post.number is not None:
                ended.append((post.number, time.monotonic() - post.since, outcome))
            post.future = post.number = None
        return ended

    def _note_failed_start(self, place: Hashable, cause: str) -> None:
        self._last_failure = cause
        self._failed_starts[place] += 1
        if self._failed_starts[place] == _MOST_TRIES:
            say(f"Going on without a worker that cannot start: {cause}")

    def _running(self, number: int) -> list[Hashable]:
        return [place for place, post in self._posts.items() if post.number == number]

    def _straggler(self, slow_secs: float) -> int | None:
        busy = sorted((h.since, h.number) for h in self._posts.values() if h.number is not None)
        copies = Counter(number for _, number in busy)
        latest = {number: since for since, number in busy}
        late = time.monotonic() - slow_secs
        return next((n for n in latest if latest[n] < late and copies[n] < _MOST_TRIES), None)

    def _dismiss(self, place: Hashable) -> None:
        self._posts.pop(place).process.kill()
