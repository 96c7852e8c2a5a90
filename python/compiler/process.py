"""A child process that answers each line of JSON with another."""

import contextlib
import ctypes
import io
import json
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
import typing
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, TypeVar

from xla_ml.compiler.codec import decode, encode
from xla_ml.compiler.messages import Request
from xla_ml.errors import CompilerError, CompilerKilled, CompilerTimeout, OutOfBudget, XlaMlError

# A command, and its environment.
Launch = tuple[Sequence[str], Mapping[str, str]]

R = TypeVar("R")

_PR_SET_PDEATHSIG = 1


def die_with(parent: int) -> None:
    """Has the kernel kill this process when the thread that started it ends."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    # It may have ended already.
    if os.getppid() != parent:
        os._exit(1)


def as_json(request: Request[Any]) -> dict[str, Any]:
    return {"op": type(request).__name__, **vars(request)}


def reply_to(request: Request[R], answer: dict[str, Any]) -> R:
    [kind] = typing.get_args(request.__orig_bases__[0])  # type: ignore[attr-defined]
    return decode(kind, answer)


def serve(answer: Callable[[dict[str, Any]], Any]) -> None:
    """The other end of a Process, for a child that is written in Python."""
    # If memory runs out, the kernel is to kill us, and not the user's program.
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # XLA can print to stdout, which would corrupt the answers.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    for line in sys.stdin:
        try:
            reply = answer(json.loads(line))
        except Exception as error:
            is_ours = isinstance(error, XlaMlError)
            reply = {"error": str(error) if is_ours else f"{type(error).__name__}: {error}"}
        answers.write(encode(reply) + b"\n")
        answers.flush()


class Process:
    """It starts at the first request, and again after a crash or a hang.

    To a fork of this process the child seems to have ended, so the fork starts its own.
    """

    def __init__(self, launch: Callable[[], Launch]) -> None:
        self._launch = launch
        self._child: subprocess.Popen[bytes] | None = None
        self._stderr: IO[bytes] = io.BytesIO()
        self._starts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def generation(self) -> int:
        """Differs for each start of the child, and is 0 while there is none."""
        return self._starts if self._child and self._child.poll() is None else 0

    def call(self, request: Request[R], timeout_secs: float, deadline: float = math.inf) -> R:
        """`ask`, for a message with a type."""
        about = getattr(request, "benchmark", request)
        name = about.name if hasattr(about, "name") else getattr(about, "subject", None)
        name = getattr(name, "path", name)
        return reply_to(request, self.ask(as_json(request), timeout_secs, deadline, name))

    def ask(
        self, request: Any, timeout_secs: float, deadline: float = math.inf, name: object = None
    ) -> dict[str, Any]:
        """Raises OutOfBudget past `deadline`, on time.monotonic(), and else CompilerError.

        `name` says what the request is about, if the child crashes or hangs.
        """
        self.start()
        assert self._child and self._child.stdin and self._child.stdout
        wait_secs = min(timeout_secs, max(deadline - time.monotonic(), 0))
        child, line = self._child, b""
        try:
            # A child that has died shows as the end of its answers.
            with contextlib.suppress(BrokenPipeError):
                self._child.stdin.write(encode(request) + b"\n")
                self._child.stdin.flush()
            poll = select.poll()
            poll.register(self._child.stdout, select.POLLIN)
            if answered := poll.poll(min(wait_secs, 1e6) * 1e3):
                line = self._child.stdout.readline()
        finally:
            # After Ctrl-C too, or the next request would get this one's answer.
            if not line.endswith(b"\n"):
                last_words = self._last_words()
                self.stop()
        if not line.endswith(b"\n"):
            if not answered and wait_secs < timeout_secs:
                raise OutOfBudget
            who = f"{name}: the compiler" if name else "the compiler"
            if not answered:
                raise CompilerTimeout(f"{who} took over {timeout_secs:g} s")
            if -child.returncode in (signal.SIGKILL, signal.SIGTERM):
                raise CompilerKilled(f"{who} was killed, perhaps for want of memory")
            raise CompilerError(f"{who} crashed{last_words}")
        answer = json.loads(line.decode(errors="replace"))
        if "error" in answer:
            raise CompilerError(answer["error"])
        return answer

    def stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            # Leaving the block closes the pipes and waits.
            with contextlib.suppress(BrokenPipeError), self._stderr, child:
                child.kill()

    def _last_words(self) -> str:
        self._stderr.seek(0)
        lines = self._stderr.read().decode(errors="replace").splitlines()
        fatal = [line.partition("] ")[2] for line in lines if line.startswith("F")]
        return f": {fatal[-1]}" if fatal else ""

    def start(self) -> None:
        """Unless it is running. It does not wait for the child."""
        if self.generation:
            return
        self.stop()
        self._starts += 1
        command, environment = self._launch()
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        self._child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            # Ctrl-C is for us: it must not look like a crash that a plan caused.
            start_new_session=True,
        )
