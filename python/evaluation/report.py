"""An evaluation's measurements, and the statistics of them."""

import statistics
from collections import defaultdict
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from xla_ml.compiler.codec import decode
from xla_ml.compiler.messages import Measurement, Plan
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, write_json

REPORT_VERSION = 1

POLICY = "policy"
OTHER_POLICY = "other_policy"
FIXED = "fixed_plan"
BEST_SINGLE = "best_single_plan"
TUNER = "tuner"

_RESAMPLES = 2000


@dataclass(frozen=True)
class Row:
    module: str
    family: str
    # Both are keyed by contender.
    plans: dict[str, Plan]
    measurements: dict[str, Measurement]
    # Why the policy is worse here than what it is compared to; empty if it is not.
    regression: str = ""
    # For each action in the policy's plan, what the policy gets when that is forbidden.
    ablations: dict[str, Measurement] = field(default_factory=dict)
    # That measured it.
    cpu: str = ""


@dataclass(frozen=True)
class Mean:
    """A geometric mean, with its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Summary:
    speedup: Mean
    over_fixed_plan: Mean
    median_speedup: float
    worst_speedup: float
    slower_by_a_tenth: int
    memory: float
    size: float
    compile_time: float
    wrong_outputs: int


@dataclass(frozen=True)
class Worth:
    """The policy with an action, over the policy without it: where it is used, and overall."""

    modules: int
    families: int
    speed: float
    best_speed: float
    overall_speed: float
    memory: float
    overall_memory: float


@dataclass
class Report:
    # What was evaluated, and on what machine.
    settings: dict[str, Any]
    rows: list[Row] = field(default_factory=list)
    # Why each of the other modules could not be measured.
    failures: dict[str, str] = field(default_factory=dict)

    @property
    def contenders(self) -> list[str]:
        return list(self.rows[0].plans) if self.rows else []

    def mean(self, ratio: Callable[[Row], float]) -> Mean:
        """The interval resamples whole families, since their modules are alike."""
        logs = defaultdict(list)
        for row in self.rows:
            logs[row.family].append(np.log(ratio(row)))
        sums, counts = np.array([(sum(family), len(family)) for family in logs.values()]).T
        drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
        low, high = np.quantile(sums[drawn].sum(1) / counts[drawn].sum(1), [0.025, 0.975])
        return Mean(*np.exp([sums.sum() / counts.sum(), low, high]).tolist())

    def summary(self, contender: str) -> Summary:
        measured = [row.measurements[contender] for row in self.rows]
        return Summary(
            speedup=self.mean(lambda row: row.measurements[contender].speedup),
            over_fixed_plan=self.mean(
                lambda row: row.measurements[contender].speedup / row.measurements[FIXED].speedup
            ),
            median_speedup=statistics.median(m.speedup for m in measured),
            worst_speedup=min(m.speedup for m in measured),
            slower_by_a_tenth=sum(m.speedup < 0.9 for m in measured),
            memory=statistics.geometric_mean(m.memory for m in measured),
            size=statistics.geometric_mean(m.size for m in measured),
            compile_time=statistics.geometric_mean(m.compile_time for m in measured),
            wrong_outputs=sum(bool(m.mismatch) for m in measured),
        )

    def worth_of(self, action: str) -> Worth:
        rows = [row for row in self.rows if action in row.ablations]
        pairs = [(row.measurements[POLICY], row.ablations[action]) for row in rows]
        speeds = [whole.speedup / without.speedup for whole, without in pairs]
        memory = statistics.geometric_mean(
            whole.memory / without.memory for whole, without in pairs
        )
        speed, used = statistics.geometric_mean(speeds), len(rows) / len(self.rows)
        families = len({row.family for row in rows})
        return Worth(len(rows), families, speed, max(speeds), speed**used, memory, memory**used)

    def faults(self) -> list[str]:
        """The modules that could not be measured, or whose outputs the policy changed."""
        mismatches = ((row.module, row.measurements[POLICY].mismatch) for row in self.rows)
        return [*(f"{name}: {why}" for name, why in mismatches if why), *self.failures.values()]

    def save(self, path: Path) -> None:
        summaries = {contender: asdict(self.summary(contender)) for contender in self.contenders}
        write_json(path, {"version": REPORT_VERSION, "summary": summaries, **asdict(self)})

    @classmethod
    def load(cls, path: Path) -> "Report":
        saved = read_json(path, REPORT_VERSION)
        try:
            rows = [
                Row(
                    row["module"],
                    row["family"],
                    {name: tuple(plan) for name, plan in row["plans"].items()},
                    {name: decode(Measurement, m) for name, m in row["measurements"].items()},
                    row["regression"],
                    {a: decode(Measurement, m) for a, m in row.get("ablations", {}).items()},
                    row.get("cpu", ""),
                )
                for row in saved["rows"]
            ]
            return cls(saved["settings"], rows, saved["failures"])
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise XlaMlError(f"{path} is not a report of `xla-ml evaluate` ({error!r})") from None
