"""Shows long work: a bar on a terminal, and a line now and then in a log."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

import rich.console
import rich.progress

T = TypeVar("T")

_SECS_BETWEEN_LINES = 30


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    if total is None:
        items = list(items)
        total = len(items)
    if sys.stderr.isatty():
        console = rich.console.Console(stderr=True)
        yield from rich.progress.track(items, description, total, console=console, transient=True)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > _SECS_BETWEEN_LINES:
            say(f"{description}: {done} of {total}")
            last_line = time.monotonic()
        yield item
