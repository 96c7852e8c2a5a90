"""What the cost model reads of a program, and what it says."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np

from xla_ml.compiler.measurement import Plan


@dataclass(frozen=True)
class KernelGraph:
    # A row for each kernel, and a column for each name that `CompilerInfo` has.
    features: np.ndarray
    amounts: np.ndarray
    # Rows of a producer and its consumer.
    edges: np.ndarray
    # What XLA's own HloCostAnalysis says.
    analytical_secs: float

    @classmethod
    def from_json(cls, answer: dict[str, Any], features: int, amounts: int) -> "KernelGraph":
        def rows(key: str, dtype: type, columns: int) -> np.ndarray:
            return np.frombuffer(base64.b64decode(answer[key]), dtype).reshape(-1, columns)

        return cls(
            rows("features", np.float32, features),
            rows("amounts", np.float32, amounts),
            rows("edges", np.int32, 2),
            answer["analytical_secs"],
        )


@dataclass(frozen=True)
class Steering:
    """How a search overrules a policy. A step is an action at one site, or at all."""

    # Whole-module actions, which come before the policy's.
    pinned: Plan = ()
    preferred: frozenset[str] = frozenset()
    avoided: frozenset[str] = frozenset()


@dataclass(frozen=True)
class VisitedSite:
    number: int
    choices: list[str]
    time_share: float
    memory_share: float


@dataclass(frozen=True)
class Prediction:
    plan: Plan
    # Its fingerprint.
    program: str
    time_secs: float
    speedup: float
    # One standard deviation of the error in the speed-up's logarithm.
    doubt: float
    # By each of the model's networks.
    log_speedups: tuple[float, ...]
    instructions: int
    # 0 unless it was asked for.
    temp_bytes: int
    # Those that a steered policy was asked about.
    sites: tuple[VisitedSite, ...]

    @classmethod
    def from_json(cls, answer: dict[str, Any]) -> "Prediction":
        return cls(
            tuple(answer["actions"]),
            answer["fingerprint"],
            answer["optimized"]["time_secs"],
            answer["speedup"],
            answer["doubt"],
            tuple(answer["log_speedups"]),
            answer["instructions"],
            answer.get("temp_bytes", 0),
            tuple(VisitedSite(**site) for site in answer["sites"]),
        )
