"""A plan's program beside stock XLA's."""

from dataclasses import dataclass, field
from typing import Any

Plan = tuple[str, ...]

# The two flags that help most programs. A policy has to beat applying them to everything.
FIXED_PLAN: Plan = ("small-loops=64KiB", "no-library-reduce")

# Added to both sides of a ratio of temporaries, because a program can have none at all.
PAGE_BYTES = 4096


def action_of(step: str) -> str:
    """A plan's step without its site: "block" for "block@2"."""
    return step.partition("@")[0]


@dataclass(frozen=True)
class Costs:
    time_secs: float
    temp_bytes: int
    instructions: int
    compile_secs: float = 0


@dataclass(frozen=True)
class Measurement:
    speedup: float
    speedup_interval: tuple[float, float]
    stock: Costs
    optimized: Costs
    # How the outputs differ from stock XLA's; empty if they agree.
    mismatch: str = ""
    # If they were read: for "stock" and "optimized", with why any are "unavailable".
    counters: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Measurement":
        low, high = record["speedup_interval"]
        sides = Costs(**record["stock"]), Costs(**record["optimized"])
        return cls(
            record["speedup"],
            (low, high),
            *sides,
            record.get("mismatch", ""),
            record.get("counters", {}),
        )

    @property
    def memory(self) -> float:
        """Our temporaries over stock XLA's."""
        return (self.optimized.temp_bytes + PAGE_BYTES) / (self.stock.temp_bytes + PAGE_BYTES)

    @property
    def size(self) -> float:
        return self.optimized.instructions / self.stock.instructions

    @property
    def compile_time(self) -> float:
        return self.optimized.compile_secs / self.stock.compile_secs
