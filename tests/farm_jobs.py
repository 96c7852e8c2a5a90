"""Jobs that workers in other processes can import."""

import os
import signal
import time
from pathlib import Path


def describe(worker, path):
    return str(path), worker.inspect(path).instructions, frozenset(os.sched_getaffinity(0))


def misbehave(_, item):
    """The first try of a job does what `fault` says. Every try does if there is no `note`."""
    fault, note = item
    if not note or not os.path.exists(note):
        if note:
            Path(note).touch()
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "hang":
            time.sleep(3600)
    return fault
