"""A worker whose measurements come from jaxlib's XLA, which is not the one that we link."""

import dataclasses
import functools
import os
import sys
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
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.extras import require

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
        if subject.threads not in (None, self.info.cores):
            raise CompilerError("JAX runs on all cores; choose fewer with taskset")
        defaults = self._jax.call(DescribeJax(), _START_SECS, self.deadline).in_hex
        options = self._options or bytes.fromhex(defaults)
        stock = self.as_proto(subject)
        ours = self.rewrite(subject, plan, compile_options=options)
        names = "stock", "options", "precise", "ours", "our_options"
        files = tuple(self.scratch / name for name in names)
        contents = stock, options, self.widened(subject), ours.module, ours.compile_options
        for path, content in zip(files, contents, strict=True):
            path.write_bytes(content)
        request = MeasureInJax(subject, files, timer or Timer(budget_secs=0, min_rounds=1), twin)
        return self._jax.call(request, self.timeout_secs, self.deadline)

    def stop(self) -> None:
        super().stop()
        self._jax.stop()

    def close(self) -> None:
        super().close()
        self._jax.close()


# What runs the programs that are measured, by the name that --runtime takes.
RUNTIMES: dict[str, type[Worker]] = {"xla": Worker, "jax": JaxWorker}
