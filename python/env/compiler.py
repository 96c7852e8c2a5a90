"""What the environment asks of a compiler, here or across a network."""

from collections.abc import Sequence
from typing import Any, Protocol

from xla_ml.env.benchmarks import Benchmark

# "had_effect", the actions that were "taken", and the "observations", as JSON values.
Reply = dict[str, Any]


class Compiler(Protocol):
    """Holds sessions. A failure of XLA's raises CompilerError, and costs that session alone."""

    def spaces(self) -> dict[str, Any]: ...

    def features(self, benchmark: Benchmark, embeddings: bool = False) -> dict[str, Any]:
        """Its feature record, even if its constants were elided."""

    def add_benchmark(self, benchmark: Benchmark, threads: int) -> None:
        """Makes it the one that `start` begins on."""

    def start(self, observations: Sequence[str]) -> tuple[int, Reply]: ...

    def step(
        self, session: int, actions: Sequence[str], observations: Sequence[str], force: bool
    ) -> Reply:
        """With `force`, masked actions are taken too, as a replay takes them."""

    def fork(self, session: int) -> int: ...

    def end(self, session: int) -> None: ...

    def close(self) -> None: ...
