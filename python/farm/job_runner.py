"""A worker's side of a farm: its cores, its files and its compiler."""

import fcntl
import os
import pickle
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm.packing import UnpackedFiles
from xla_ml.files import ScratchFolder

# A worker that was just killed may still hold its cores.
_CLAIM_SECS = 10


def claim_cores(count: int) -> list[int]:
    """Cores that no other worker on this host has, until this process ends.

    Ray only counts cores, and two of its nodes can share a host.
    """
    folder = Path(tempfile.gettempdir()) / f"xla-ml-cores-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    deadline = time.monotonic() + _CLAIM_SECS
    while time.monotonic() < deadline:
        held = {}
        for core in sorted(os.sched_getaffinity(0)):
            lock = os.open(folder / str(core), os.O_RDWR | os.O_CREAT, 0o600)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(lock)
                continue
            held[core] = lock
            if len(held) == count:
                return list(held)
        for lock in held.values():
            os.close(lock)
        time.sleep(0.2)
    raise XlaMlError(f"its host has no {count} cores free; give `ray start` a lower --num-cpus")


class JobRunner:
    def __init__(self) -> None:
        self._scratch = ScratchFolder()
        self._files = UnpackedFiles(self._scratch.path)
        self._workers: dict[tuple[Callable[[float], Worker], float], Worker] = {}

    def open(self, cores: Sequence[int] | int) -> None:
        """Takes those cores, or so many. Raises if this machine cannot compile."""
        os.sched_setaffinity(0, claim_cores(cores) if isinstance(cores, int) else cores)
        self._worker(Worker, 60).info  # noqa: B018

    def work(self, packed: bytes) -> bytes:
        """Returns a pickle of the job's result, or of the error that it raised on purpose."""
        job, item, make_worker, timeout_secs = self._files.unpack(packed)
        try:
            return pickle.dumps(job(self._worker(make_worker, timeout_secs), item))
        except XlaMlError as error:
            kind = CompilerError if isinstance(error, CompilerError) else XlaMlError
            return pickle.dumps(kind(self._files.in_senders_terms(str(error))))

    def _worker(self, make_worker: Callable[[float], Worker], timeout_secs: float) -> Worker:
        key = make_worker, timeout_secs
        if key not in self._workers:
            while self._workers:
                self._workers.popitem()[1].close()
            self._workers[key] = make_worker(timeout_secs)
        return self._workers[key]
