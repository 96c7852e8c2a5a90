"""Compares two evaluations by the processor's counters."""

import statistics
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from xla_ml.errors import XlaMlError
from xla_ml.evaluation.report import POLICY, Report


def unavailable(report: Report) -> str:
    """Which counters the machine did not give, and why."""
    notes = (row.measurements[POLICY].counters.get("unavailable") for row in report.rows)
    return next(filter(None, notes), "")


def counter_ratios(first: Path, second: Path) -> dict[str, dict[str, float]]:
    """For each module and counter that both have: the second policy's count over the first's."""
    before, after = _counts(first), _counts(second)
    modules = [module for module in before if module in after]
    if not modules:
        raise XlaMlError(f"{first} and {second} have no module in common")
    shared = [
        name
        for name in before[modules[0]]
        if all(name in side[m] for side in (before, after) for m in modules)
    ]
    if not shared:
        raise XlaMlError(f"{first} and {second} have no counter in common")
    # A small program can have no cache miss at all.
    return {
        m: {name: (after[m][name] + 1) / (before[m][name] + 1) for name in shared} for m in modules
    }


def ratio_table(ratios: dict[str, dict[str, float]]) -> Table:
    names = list(next(iter(ratios.values())))
    columns = (Column(Text(name), justify="right") for name in names)
    table = Table("program", *columns, title="The second run's count, over the first's")
    for module, own in ratios.items():
        table.add_row(Text(module), *(f"{own[name]:.3f}" for name in names))
    table.add_section()
    means = (statistics.geometric_mean(own[name] for own in ratios.values()) for name in names)
    table.add_row("geometric mean", *(f"{mean:.3f}" for mean in means))
    return table


def _counts(path: Path) -> dict[str, dict[str, float]]:
    report = Report.load(path)
    counts = {
        row.module: row.measurements[POLICY].counters.get("optimized", {}) for row in report.rows
    }
    if not any(counts.values()):
        why = unavailable(report) or "run `xla-ml evaluate` with --counters"
        raise XlaMlError(f"{path} has no counters; {why}")
    return counts
