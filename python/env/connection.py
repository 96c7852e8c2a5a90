"""One compiler, shared by an environment and its forks."""

import os
import threading
from collections.abc import Sequence
from pathlib import Path

from xla_ml.compiler.messages import Stepped
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.compiler import Compiler
from xla_ml.env.local import LocalCompiler
from xla_ml.errors import XlaMlError

TOKEN_VARIABLE = "XLA_ML_TOKEN"


def connect(
    service: str | None = None,
    token: str | None = None,
    binary: str | Path | None = None,
    isolated: bool = True,
    timeout_secs: float = 60,
) -> Compiler:
    if bool(service) + bool(binary) + (not isolated) > 1:
        raise XlaMlError("give only one of service, local_service_binary and isolated=False")
    if not service:
        return LocalCompiler(timeout_secs, binary, isolated)
    from xla_ml.env.service_client import RemoteCompiler

    return RemoteCompiler(service, token or os.environ.get(TOKEN_VARIABLE), timeout_secs)


class Connection:
    """The compiler closes when the last of its users has left."""

    def __init__(self, compiler: Compiler) -> None:
        self.compiler = compiler
        self._lock = threading.Lock()
        self._users = 1
        self._added: tuple[Benchmark, int] | None = None

    def start(
        self, benchmark: Benchmark, threads: int, observations: Sequence[str]
    ) -> tuple[int, Stepped]:
        with self._lock:
            added, self._added = self._added, None
            if added != (benchmark, threads):
                self.compiler.add_benchmark(benchmark, threads)
            started = self.compiler.start(observations)
            self._added = benchmark, threads
            return started

    def join(self) -> None:
        with self._lock:
            self._users += 1

    def leave(self) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self.compiler.close()
