"""A worker whose measurements come from jaxlib's XLA, which is not the one that we link."""

import dataclasses
import functools
import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import (
    CompilerInfo,
    Describe,
    Measurement,
    Plan,
    Request,
    Subject,
    Timer,
)
from xla_ml.compiler.process import Process
from xla_ml.compiler.trials import Kernel, Trial
from xla_ml.compiler.worker import R, Timed, Worker
from xla_ml.errors import CompilerError
from xla_ml.extras import require
from xla_ml.measure.case import Module

# Starting JAX is no candidate's fault.
_START_SECS = 60


@dataclass(frozen=True)
class JaxOptions:
    # A CompileOptionsProto.
    in_hex: str


@dataclass(frozen=True)
class DescribeJax(Request[JaxOptions]):
    pass


@dataclass(frozen=True)
class MeasureInJax(Request[Measurement]):
    subject: Subject
    # Stock XLA's module and options, the module in f64, and the plan's module and options.
    files: tuple[Path, ...]
    timer: Timer
    twin: bool


@dataclass(frozen=True)
class TrialFiles:
    arguments: Path | None
    # Each program's fingerprint, module and options.
    programs: tuple[tuple[str, Path, Path], ...]


@dataclass(frozen=True)
class TimedTrial:
    # Of each program, beside the first.
    measurements: tuple[Measurement, ...]
    error: str = ""


@dataclass(frozen=True)
class TimedTrials:
    trials: tuple[TimedTrial, ...]


@dataclass(frozen=True)
class TimeTrials(Request[TimedTrials]):
    trials: tuple[TrialFiles, ...]
    timer: Timer


@dataclass(frozen=True)
class Traced:
    kernels: tuple[Kernel, ...]


@dataclass(frozen=True)
class TraceInJax(Request[Traced]):
    subject: Subject
    # The module and its options.
    files: tuple[Path, ...]


class JaxWorker(Worker):
    """`compile_options` is the CompileOptionsProto of stock's program; by default, JAX's own."""

    def __init__(self, timeout_secs: float = 60, compile_options: bytes = b"") -> None:
        require("jax", "timing in JAX")
        super().__init__(timeout_secs)
        command = [sys.executable, "-P", "-m", "xla_ml.jax.timing_server", str(os.getpid())]
        self._jax = Process(lambda: (command, os.environ))
        self._options = compile_options

    @functools.cached_property
    def info(self) -> CompilerInfo:
        import importlib.metadata  # It takes 20 ms, and `import xla_ml.jax` comes through here.

        version = f"jaxlib-{importlib.metadata.version('jaxlib')}"
        return dataclasses.replace(self.ask(Describe()), xla_version=version)

    def measure(
        self, module: Path | Subject, plan: Plan, timer: Timer | None = None, twin: bool = False
    ) -> Measurement:
        subject = module if isinstance(module, Subject) else Subject(module)
        options, stock = self.compile_options(), self._as_proto(subject)
        ours = self.rewrite(subject, plan, compile_options=options)
        files = self._files(
            stock, options, self.widened(subject), ours.module, ours.compile_options
        )
        return self._ask_jax(MeasureInJax(subject, files, timer or Timer(0, min_rounds=1), twin))

    def time_trials(self, trials: Sequence[Trial], timer: Timer) -> list[Timed]:
        options = self.compile_options()
        contents = (
            part
            for trial in trials
            for ours in trial.programs
            for part in (
                ours.module or self._as_proto(trial.subject),
                ours.compile_options or options,
            )
        )
        files = iter(self._files(*contents))
        sent = tuple(
            TrialFiles(
                t.subject.arguments,
                tuple((p.program, next(files), next(files)) for p in t.programs),
            )
            for t in trials
        )
        try:
            timed = self._ask_jax(TimeTrials(sent, timer)).trials
        # A crash or a hang names no trial.
        except CompilerError as error:
            if len(trials) == 1:
                return [error]
            return [self.time_trials([trial], timer)[0] for trial in trials]
        return [CompilerError(each.error) if each.error else each.measurements for each in timed]

    def trace_kernels(self, subject: Subject) -> tuple[Kernel, ...]:
        files = self._files(self._as_proto(subject), self.compile_options())
        return self._ask_jax(TraceInJax(subject, files)).kernels

    def compile_options(self) -> bytes:
        self._options = self._options or bytes.fromhex(self._start_jax().in_hex)
        return self._options

    def _start_jax(self) -> JaxOptions:
        return self._jax.call(DescribeJax(), _START_SECS, self.deadline)

    def _ask_jax(self, request: Request[R]) -> R:
        if not self._jax.generation:
            self._start_jax()
        return self._jax.call(request, self.timeout_secs, self.deadline)

    def _as_proto(self, subject: Subject) -> bytes:
        if subject.threads not in (None, self.info.cores):
            raise CompilerError("JAX runs on all cores; choose fewer with taskset")
        return self.as_proto(subject)

    def _files(self, *contents: bytes) -> tuple[Path, ...]:
        return tuple(self.scratch_file(f"for_jax_{n}", part) for n, part in enumerate(contents))

    def stop(self) -> None:
        super().stop()
        self._jax.stop()


def calls_into_jax(module: Module) -> bool:
    """Whether it has a callback or a call of LAPACK, which our own XLA cannot run."""
    return bool(re.search(rb"python_cpu_callback|lapack_\w+_ffi", module.path.read_bytes()))


# What runs the programs that are measured, by the name that --runtime takes.
RUNTIMES: dict[str, type[Worker]] = {"xla": Worker, "jax": JaxWorker}
