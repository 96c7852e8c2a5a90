"""What the environment asks of a compiler, here or across a network."""

from collections.abc import Sequence
from typing import Any, Protocol

from xla_ml.compiler.messages import Spaces, Stepped
from xla_ml.env.benchmarks import Benchmark


class Compiler(Protocol):
    """Holds sessions. A failure of XLA's raises CompilerError, and costs that session alone."""

    def spaces(self) -> Spaces: ...

    def features(self, benchmark: Benchmark, embeddings: bool = False) -> dict[str, Any]:
        """Its feature record, even if its constants were elided."""

    def add_benchmark(self, benchmark: Benchmark, threads: int) -> None:
        """Makes it the one that `start` begins on."""

    def start(self, observations: Sequence[str]) -> tuple[int, Stepped]: ...

    def step(
        self, session: int, actions: Sequence[str], observations: Sequence[str], force: bool
    ) -> Stepped:
        """With `force`, masked actions are taken too, as a replay takes them."""

    def fork(self, session: int) -> int: ...

    def end(self, session: int) -> None: ...

    def close(self) -> None: ...
