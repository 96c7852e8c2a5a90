"""The client of hlo-ml-worker, and a pool of them."""

import functools
import json
import math
import os
import queue
import select
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

from xla_ml.compiler.binaries import find_binary
from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.training_log import Trace, read_log
from xla_ml.errors import CompilerError, OutOfBudget

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class CompilerInfo:
    xla_version: str
    cores: int
    # Each action but `stop`, with a key that is shared by settings which exclude each other. A
    # rewrite's is "".
    setting_keys: dict[str, str]

    def canonical(self, plan: Plan) -> Plan:
        """Rewrites in their order, then settings, which take effect together, in a fixed one."""
        return tuple(sorted(plan, key=lambda action: self.setting_keys.get(action, "")))

    def check_actions(self, actions: Iterable[str]) -> None:
        if unknown := sorted(set(actions) - set(self.setting_keys)):
            raise CompilerError(
                f"unknown action {unknown[0]!r}; `hlo-opt-ml --list-actions` shows them all"
            )


@dataclass(frozen=True)
class Subject:
    """A module's file, with how it runs. A bare path means all cores and generated arguments."""

    path: Path
    threads: int | None = None
    arguments: Path | None = None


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

    def __init__(self, timeout_secs: float = 60) -> None:
        self.timeout_secs = timeout_secs
        # On time.monotonic(). A request that runs past it raises OutOfBudget.
        self.deadline = math.inf
        self._process: subprocess.Popen[bytes] | None = None
        self._scratch = tempfile.TemporaryDirectory(prefix="xla-ml-")
        self._stderr = Path(self._scratch.name) / "stderr"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.stop()
        self._scratch.cleanup()

    @functools.cached_property
    def info(self) -> CompilerInfo:
        answer = self._ask({"op": "describe"})
        keys = {action["name"]: action["setting_key"] for action in answer["actions"][1:]}
        return CompilerInfo(answer["xla_version"], answer["cores"], keys)

    def inspect(self, module: Path) -> ModuleInfo:
        return ModuleInfo(**self._ask_about(module, "inspect"))

    def replay(self, module: Path | Subject, plan: Plan) -> Trace:
        return self._episode(module, actions=plan)

    def run_policy(
        self,
        module: Path | Subject,
        policy: Path,
        seed: int = 0,
        pinned: Plan = (),
        forbidden: Plan = (),
    ) -> Trace:
        """The policy stays loaded until another folder is named."""
        return self._episode(module, policy=str(policy), seed=seed, pin=pinned, forbid=forbidden)

    def fingerprint_program(self, module: Path | Subject, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program."""
        return self._ask_about(module, "lower", actions=plan)["fingerprint"]

    def measure(
        self, module: Path | Subject, plan: Plan, timer: Timer, twin: bool = False
    ) -> dict[str, Any]:
        """Returns the record that `hlo-opt-ml --measure` prints, with compile times.

        Stock XLA's own program scores exactly 1, unless `twin` has it built and timed again.
        """
        return self._ask_about(module, "measure", actions=plan, timer=asdict(timer), twin=twin)

    def _episode(self, module: Path | Subject, **source: Any) -> Trace:
        log = Path(self._scratch.name) / "log"
        self._ask_about(module, "episode", log=str(log), **source)
        return read_log(log)[0]

    def _ask_about(self, module: Path | Subject, op: str, **fields: Any) -> dict[str, Any]:
        subject = module if isinstance(module, Subject) else Subject(module)
        fields["threads"] = subject.threads or self.info.cores
        fields["arguments"] = str(subject.arguments or "")
        return self._ask({"op": op, "module": str(subject.path), **fields})

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        if self._process is None or self._process.poll() is not None:
            self._start()
        assert self._process and self._process.stdin and self._process.stdout
        wait_secs = min(self.timeout_secs, max(self.deadline - time.monotonic(), 0))
        line = b""
        try:
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
            if answered := select.select([self._process.stdout], [], [], wait_secs)[0]:
                line = self._process.stdout.readline()
        finally:
            # After Ctrl-C too, or the next request would get this one's answer.
            if not line:
                self.stop()
        if not line:
            if not answered and wait_secs < self.timeout_secs:
                raise OutOfBudget
            fate = self._crash_report() if answered else f"took over {self.timeout_secs:g} s"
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
        self.stop()
        with self._stderr.open("wb") as stderr:
            self._process = subprocess.Popen(
                [find_binary("hlo-ml-worker")],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
                # Ctrl-C is for us: it must not look like a crash that a plan caused.
                start_new_session=True,
            )

    def stop(self) -> None:
        """Ends the process. The next request starts a new one."""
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
