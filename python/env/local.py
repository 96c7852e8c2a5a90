"""The compiler on this machine: in a child process or, through pybind11, in this one."""

import contextlib
import functools
import importlib.util
import itertools
import json
import shutil
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from xla_ml.compiler import messages
from xla_ml.compiler.arguments import write_arguments
from xla_ml.compiler.binaries import PYTHON_MODULE, child_environment, find_binary, find_tensorflow
from xla_ml.compiler.codec import encode
from xla_ml.compiler.messages import Spaces, Stepped, Subject
from xla_ml.compiler.process import Process, as_json, reply_to
from xla_ml.env.benchmarks import Benchmark
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.files import ScratchFolder
from xla_ml.quiet import import_tensorflow

R = TypeVar("R")

_BOUND_PYTHON = (3, 11)


class _Files:
    """A benchmark's files, which last while a session needs them."""

    def __init__(self, benchmark: Benchmark, threads: int) -> None:
        self._folder = ScratchFolder()
        path = self._folder.path / f"module{benchmark.extension}"
        path.write_bytes(benchmark.contents)
        subject = Subject(path, threads, write_arguments(path, benchmark.arguments))
        self.request = messages.AddBenchmark(subject, str(benchmark.source or benchmark.uri))


@dataclass
class _Session:
    files: _Files
    taken: tuple[str, ...]
    # The child's `starts` when it last had this session.
    generation: int


def _child(binary: str | Path | None) -> Process:
    program = shutil.which(binary or find_binary("hlo-ml-worker"))
    if not program:
        raise XlaMlError(f"{binary} is not a program; name a build of hlo-opt-ml")
    launch = [program, "--serve"], child_environment(Path(program))
    return Process(lambda: launch)


class LocalCompiler:
    """A child that crashes or hangs is started again, and the other sessions are replayed there."""

    def __init__(
        self, timeout_secs: float = 60, binary: str | Path | None = None, isolated: bool = True
    ) -> None:
        self._process = _child(binary) if isolated else _Bound()
        self._timeout_secs = timeout_secs
        self._lock = threading.RLock()
        self._numbers = itertools.count()
        self._sessions: dict[int, _Session] = {}
        self._latest: _Files | None = None
        self._loaded: tuple[_Files, int] | None = None

    def spaces(self) -> Spaces:
        return self._ask(messages.ListSpaces())

    def features(self, benchmark: Benchmark, embeddings: bool = False) -> dict[str, Any]:
        files = _Files(benchmark, threads=1)
        return self._ask(messages.RecordFeatures(files.request, embeddings)).record

    def add_benchmark(self, benchmark: Benchmark, threads: int) -> None:
        self._latest = _Files(benchmark, threads)

    def start(self, observations: Sequence[str]) -> tuple[int, Stepped]:
        if self._latest is None:
            raise XlaMlError("add a benchmark before starting a session")
        with self._lock:
            number = next(self._numbers)
            self._sessions[number] = _Session(self._latest, (), 0)
            try:
                return number, self._start(number, observations)
            except BaseException:
                self.end(number)
                raise

    def step(
        self, session: int, actions: Sequence[str], observations: Sequence[str], force: bool
    ) -> Stepped:
        with self._lock:
            record = self._restored(session)
            request = messages.StepSession(session, tuple(actions), tuple(observations), force)
            # After a failure the child may have taken a part, so it has to replay.
            generation, record.generation = record.generation, 0
            reply = self._ask(request)
            record.taken += reply.taken
            record.generation = generation
            return reply

    def fork(self, session: int) -> int:
        with self._lock:
            record, copy = self._restored(session), next(self._numbers)
            self._ask(messages.ForkSession(session, copy))
            self._sessions[copy] = _Session(record.files, record.taken, record.generation)
            return copy

    def end(self, session: int) -> None:
        with self._lock, contextlib.suppress(CompilerError):
            if self._sessions.pop(session, None) and self._process.generation:
                self._ask(messages.EndSession(session))

    def close(self) -> None:
        with self._lock:
            self._process.stop()
            self._sessions.clear()
            self._latest = self._loaded = None

    def _restored(self, session: int) -> _Session:
        if session not in self._sessions:
            raise XlaMlError("there is no such session; start one")
        record = self._sessions[session]
        if not record.generation or record.generation != self._process.generation:
            self._start(session, ())
        return record

    def _start(self, session: int, observations: Sequence[str]) -> Stepped:
        record = self._sessions[session]
        if self._loaded != (record.files, self._process.generation):
            self._loaded = None
            self._ask(record.files.request)
            self._loaded = record.files, self._process.generation
        request = messages.StepSession(session, record.taken, (*observations,), True, starts=True)
        reply = self._ask(request)
        record.generation = self._process.generation
        return reply

    def _ask(self, request: messages.Request[R]) -> R:
        with self._lock:
            return self._process.call(request, self._timeout_secs)


class _Bound:
    """Stands in for the child. Nothing contains a crash or a hang."""

    generation = 1

    def __init__(self) -> None:
        self._sessions = _python_module().Sessions()

    def call(self, request: messages.Request[R], _: float) -> R:
        answer = json.loads(self._sessions.handle(encode(as_json(request))))
        if "error" in answer:
            raise CompilerError(answer["error"])
        return reply_to(request, answer)

    def stop(self) -> None:
        self._sessions = None


@functools.cache
def _python_module() -> ModuleType:
    if sys.version_info[:2] != _BOUND_PYTHON:
        raise XlaMlError("isolated=False needs Python 3.11, which the module is built for")
    find_tensorflow("isolated=False")
    # That loads the libraries which hold XLA.
    import_tensorflow(legacy_keras=False)
    spec = importlib.util.spec_from_file_location("_sessions", find_binary(PYTHON_MODULE))
    assert spec
    return importlib.util.module_from_spec(spec)
