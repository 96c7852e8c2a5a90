"""The child process that decides and rewrites for this one, while there is work."""

import atexit
import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from xla_ml.compiler.messages import CompilerInfo, Plan
from xla_ml.compiler.worker import Worker
from xla_ml.errors import XlaMlError
from xla_ml.files import ScratchFolder
from xla_ml.runtime import cache
from xla_ml.runtime.fallback import is_switched_off

R = TypeVar("R")

# Then the child ends and frees its memory. Starting it again takes a fraction of a second.
IDLE_SECS = 30.0
# The child reads these when it starts, and a script may change them later.
_VARIABLES = ("XLA_FLAGS", "XLA_ML_MEMORY_MIB", "XLA_ML_BIN")


def ask_compiler(module: bytes, job: Callable[[Worker, Path], R]) -> R:
    """Runs `job` on the worker and on a file that holds `module`. Any thread may call it."""
    with _shared(os.getpid()).borrowed() as worker, ScratchFolder() as folder:
        path = folder / "program.pb"
        path.write_bytes(module)
        return job(worker, path)


def start_compiler() -> None:
    """It loads in the background. If it cannot start, the first job will say why."""
    shared = _shared(os.getpid())
    if not shared.lock.locked():
        with contextlib.suppress(XlaMlError, OSError), shared.borrowed() as worker:
            worker.start()


@functools.cache
def expect_work() -> None:
    """Starts it, unless this script has run before and so may find all that it needs cached."""
    with contextlib.suppress(XlaMlError, OSError):
        key = cache.cache_key("has run", os.path.abspath(sys.argv[0] if sys.argv else ""))
        if not is_switched_off() and not cache.read(cache.NOTES, key):
            start_compiler()
            cache.write(cache.NOTES, key, True)


def settings_of_user(info: CompilerInfo, options: str = "") -> Plan:
    """The actions that would override what XLA_FLAGS or `options` have chosen."""
    chosen = f"{os.environ.get('XLA_FLAGS', '')} {options}"
    item_lists = ("xla_disable_hlo_passes", "xla_backend_extra_options")

    def is_chosen(key: str) -> bool:
        flag, _, item = key.partition("/")
        return flag in options or (item if flag in item_lists else flag) in chosen

    return tuple(action for action, key in info.setting_keys.items() if key and is_chosen(key))


class _SharedWorker:
    """Jobs run on their callers' threads, so Ctrl-C ends the one that it interrupts."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._worker: Worker | None = None
        self._started_under: list[str | None] = []
        self._timer: threading.Timer | None = None
        atexit.register(self._close_if_idle)

    @contextlib.contextmanager
    def borrowed(self) -> Iterator[Worker]:
        with self.lock:
            variables = [os.environ.get(name) for name in _VARIABLES]
            if variables != self._started_under:
                self._close()
            self._started_under = variables
            self._worker = self._worker or Worker(embedded=True)
            try:
                yield self._worker
            finally:
                self._restart_timer()

    def _restart_timer(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = threading.Timer(IDLE_SECS, self._close_if_idle)
        self._timer.daemon = True
        # Python starts no thread once it has begun to exit.
        with contextlib.suppress(RuntimeError):
            self._timer.start()

    def _close_if_idle(self) -> None:
        if self.lock.acquire(blocking=False):
            try:
                self._close()
            finally:
                self.lock.release()

    def _close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()


_by_process: dict[int, _SharedWorker] = {}


def _shared(process_id: int) -> _SharedWorker:
    """A fork has one of its own."""
    return _by_process.get(process_id) or _by_process.setdefault(process_id, _SharedWorker())
