"""Measures a policy afresh, beside stock XLA and the fixed plan."""

import statistics
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from xla_ml.compiler.measurement import FIXED_PLAN, Measurement, Plan, measure_afresh
from xla_ml.corpus.manifest import Module
from xla_ml.errors import CompilerError
from xla_ml.progress import track

REPORT_VERSION = 1


@dataclass(frozen=True)
class Row:
    module: str
    plan: Plan
    policy: Measurement
    fixed_plan: Measurement


@dataclass(frozen=True)
class Report:
    rows: list[Row]
    # Why each of the other modules could not be measured.
    failures: dict[str, str]

    def summary(self) -> dict[str, dict[str, float]]:
        sides = {
            "policy": [row.policy for row in self.rows],
            "fixed_plan": [row.fixed_plan for row in self.rows],
        }
        return {
            side: {
                "geometric_mean": statistics.geometric_mean(m.speedup for m in measurements),
                "worst": min(m.speedup for m in measurements),
                "under_0.9": sum(m.speedup < 0.9 for m in measurements),
                "wrong_outputs": sum(not m.outputs_agree for m in measurements),
            }
            for side, measurements in sides.items()
        }

    def to_json(self) -> dict[str, Any]:
        return {"version": REPORT_VERSION, "summary": self.summary(), **asdict(self)}

    def faults(self) -> list[str]:
        wrong = [
            f"{row.module}: outputs differ" for row in self.rows if not row.policy.outputs_agree
        ]
        return [*wrong, *self.failures.values()]

    def print(self) -> None:
        numbers = ("stock ms", "ours ms", "speed-up", "fixed plan", "outputs")
        table = Table(
            Column("program", overflow="fold"),
            Column("plan chosen", overflow="fold"),
            *(Column(title, justify="right", min_width=7) for title in numbers),
        )
        for row in self.rows:
            table.add_row(
                Text(row.module),
                Text("\n".join(row.plan) or "(stock XLA)"),
                f"{row.policy.stock_secs * 1e3:.3f}",
                f"{row.policy.optimized_secs * 1e3:.3f}",
                f"{row.policy.speedup:.2f}x",
                f"{row.fixed_plan.speedup:.2f}x",
                "agree" if row.policy.outputs_agree else "DIFFER",
            )
        table.add_section()
        for title, key in (("geometric mean", "geometric_mean"), ("worst case", "worst")):
            ratios = (f"{side[key]:.2f}x" for side in self.summary().values())
            table.add_row(title, "", "", "", *ratios)
        Console(width=None if sys.stdout.isatty() else 140).print(table)


def evaluate(
    modules: Sequence[Module], policy: str = "embedded", measure_secs: float = 0.5
) -> Report:
    """Each ratio comes from one process that alternates stock XLA's program with the other."""
    timer = f"--measure_secs={measure_secs}"
    report = Report([], {})
    for module in track(modules, "Measuring"):
        try:
            plan, ours = measure_afresh(module.path, timer, f"--policy={policy}")
            _, fixed = measure_afresh(module.path, timer, f"--actions={','.join(FIXED_PLAN)}")
            report.rows.append(Row(module.name, plan, ours, fixed))
        except CompilerError as error:
            report.failures[module.name] = str(error)
    if not report.rows:
        raise CompilerError(f"nothing could be measured: {next(iter(report.failures.values()))}")
    return report
