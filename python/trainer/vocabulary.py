"""What a policy knows: its actions, and the range of each of its features.

On disk, `vocabulary.json` names both, and `FEATURE.buckets` holds quantiles, one a line.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xla_ml.compiler.plans import action_of
from xla_ml.compiler.training_log import ACTION, LOGITS, MASK, REWARD, TAKEN, Trace
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, read_text, write_bytes, write_json

VOCABULARY_VERSION = 1
INDEX = "vocabulary.json"


@dataclass(frozen=True)
class Vocabulary:
    actions: tuple[str, ...]
    buckets: dict[str, list[float]]

    @classmethod
    def of(cls, traces: Sequence[Trace], num_buckets: int = 50) -> "Vocabulary":
        """Holds `stop` and the actions that `traces` take: of the others they teach nothing."""
        taken = {action_of(step) for trace in traces for step in trace.allowed_actions()}
        names = set.intersection(*(set(trace.columns) for trace in traces))
        columns = {
            name: np.concatenate([trace.columns[name] for trace in traces])
            for name in sorted(names - {ACTION, LOGITS, MASK, REWARD, TAKEN})
        }
        return cls(("stop", *sorted(taken)), cls.quantiles(columns, num_buckets))

    @staticmethod
    def quantiles(columns: Mapping[str, Any], num_buckets: int) -> dict[str, list[float]]:
        levels = (np.arange(num_buckets) + 0.5) / num_buckets
        return {name: np.quantile(values, levels).tolist() for name, values in columns.items()}

    @classmethod
    def load(cls, folder: Path) -> "Vocabulary":
        index = read_json(folder / INDEX, VOCABULARY_VERSION)
        try:
            buckets = {
                name: [float(line) for line in read_text(folder / f"{name}.buckets").split()]
                for name in index["features"]
            }
            if not all(buckets.values()):
                raise ValueError("a .buckets file is empty")
            return cls(tuple(index["actions"]), buckets)
        except (KeyError, TypeError, ValueError) as error:
            raise XlaMlError(f"{folder} is damaged ({error}); run `xla-ml vocab` again") from None

    def save(self, folder: Path) -> None:
        for name, quantiles in self.buckets.items():
            lines = "".join(f"{quantile:.7g}\n" for quantile in quantiles)
            write_bytes(folder / f"{name}.buckets", lines.encode())
        names = {"actions": self.actions, "features": list(self.buckets)}
        write_json(folder / INDEX, {"version": VOCABULARY_VERSION, **names})
