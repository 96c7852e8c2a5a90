"""The client of hlo-ml-worker, and a pool of them."""

import functools
import json
import os
import queue
import select
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from xla_ml.compiler.binaries import find_binary
from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.training_log import Trace, read_log
from xla_ml.errors import CompilerError

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class CompilerInfo:
    xla_version: str
    cores: int
    # Each action, with a key that is shared by settings which exclude each other. A rewrite's is "".
    setting_keys: dict[str, str]


@dataclass(frozen=True)
class ModuleInfo:
    fingerprint: str
    instructions: int


@dataclass(frozen=True)
class Timer:
    budget_secs: float = 0.12
    min_rounds: int = 5
    hopeless_speedup: float = 0.6


class Worker:
    """One compiler process. A crash or a hang costs only the request that caused it."""

    def __init__(self, timeout_secs: float = 60, threads: int | None = None) -> None:
        self._timeout_secs = timeout_secs
        self._threads = threads
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="xla-ml-")
        self._stderr = Path(self._scratch.name) / "stderr"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._stop()
        self._scratch.cleanup()

    @functools.cached_property
    def info(self) -> CompilerInfo:
        answer = self._ask({"op": "describe"})
        keys = {action["name"]: action["setting_key"] for action in answer["actions"]}
        return CompilerInfo(answer["xla_version"], answer["cores"], keys)

    @property
    def threads(self) -> int:
        return self._threads or self.info.cores

    def inspect(self, module: Path) -> ModuleInfo:
        return ModuleInfo(**self._ask_about(module, "inspect"))

    def replay(self, module: Path, plan: Plan) -> Trace:
        return self._episode(module, actions=plan)

    def run_policy(self, module: Path, policy: Path, seed: int = 0) -> Trace:
        """The policy stays loaded until another folder is named."""
        return self._episode(module, policy=str(policy), seed=seed)

    def fingerprint_program(self, module: Path, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program."""
        return self._ask_about(module, "lower", actions=plan)["fingerprint"]

    def measure(self, module: Path, plan: Plan, timer: Timer) -> dict[str, Any]:
        """Returns the record that `hlo-opt-ml --measure` prints."""
        return self._ask_about(module, "measure", actions=plan, timer=asdict(timer))

    def _episode(self, module: Path, **source: Any) -> Trace:
        log = Path(self._scratch.name) / "log"
        self._ask_about(module, "episode", log=str(log), **source)
        return read_log(log)[0]

    def _ask_about(self, module: Path, op: str, **fields: Any) -> dict[str, Any]:
        return self._ask({"op": op, "module": str(module), "threads": self.threads, **fields})

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._process is None or self._process.poll() is not None:
            self._start()
        assert self._process and self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps(request).encode() + b"\n")
        self._process.stdin.flush()
        answered = select.select([self._process.stdout], [], [], self._timeout_secs)[0]
        line = self._process.stdout.readline() if answered else b""
        if not line:
            self._stop()
            fate = self._crash_report() if answered else f"took over {self._timeout_secs:g} s"
            raise CompilerError(f"{request.get('module', 'hlo-ml-worker')}: the compiler {fate}")
        answer = json.loads(line)
        if "error" in answer:
            raise CompilerError(answer["error"])
        return answer

    def _crash_report(self) -> str:
        lines = self._stderr.read_text(errors="replace").splitlines()
        fatal = [line.partition("] ")[2] for line in lines if line.startswith("F")]
        return f"crashed: {fatal[-1]}" if fatal else "crashed"

    def _start(self) -> None:
        self._stop()
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [find_binary("hlo-ml-worker")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                # Ctrl-C is for us: it must not look like a crash that a plan caused.
                start_new_session=True,
            )

    def _stop(self) -> None:
        if self._process is not None:
            self._process.kill()
            self._process.communicate()
            self._process = None


class WorkerPool:
    """Workers for jobs that time nothing, and so can share the machine."""

    def __init__(self, size: int | None = None, timeout_secs: float = 60) -> None:
        size = size or len(os.sched_getaffinity(0))
        self._workers = [Worker(timeout_secs) for _ in range(size)]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(size)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()

    def map(self, job: Callable[[Worker, T], R], items: Iterable[T]) -> Iterator[R | CompilerError]:
        """Yields, in order, each item's result or the error that it met."""

        def run(item: T) -> R | CompilerError:
            worker = self._idle.get()
            try:
                return job(worker, item)
            except CompilerError as error:
                return error
            finally:
                self._idle.put(worker)

        return self._threads.map(run, items)
