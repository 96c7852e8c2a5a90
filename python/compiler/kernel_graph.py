"""What the cost model reads of a program."""

import base64
from dataclasses import dataclass
from typing import Any

import numpy as np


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
