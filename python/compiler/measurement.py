"""A plan's program beside stock XLA's, and a fresh one from hlo-opt-ml."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xla_ml.compiler.binaries import find_binary
from xla_ml.errors import CompilerError

Plan = tuple[str, ...]

# The two flags that help most programs. A policy has to beat applying them to everything.
FIXED_PLAN: Plan = ("small-loops=64KiB", "no-library-reduce")


@dataclass(frozen=True)
class Measurement:
    speedup: float
    speedup_interval: tuple[float, float]
    stock_secs: float
    optimized_secs: float
    outputs_agree: bool

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> "Measurement":
        low, high = record["speedup_interval"]
        times = record["stock"]["time_secs"], record["optimized"]["time_secs"]
        return cls(record["speedup"], (low, high), *times, record["outputs_agree"])


def measure_afresh(module: Path, *flags: str) -> tuple[Plan, Measurement]:
    """Runs `hlo-opt-ml --measure` in a process of its own, as a user would."""
    command = [str(find_binary("hlo-opt-ml")), "--measure", *flags, "--", str(module)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise CompilerError(done.stderr.strip())
    record = json.loads(done.stdout)
    return tuple(record["actions"]), Measurement.from_json(record)
