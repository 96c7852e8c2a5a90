"""A report as tables."""

import sys
from collections import Counter
from dataclasses import astuple

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.plans import action_of
from xla_ml.evaluation.report import POLICY, Mean, Report


def title_of(contender: str) -> str:
    return contender.replace("_", " ")


def print_report(report: Report) -> None:
    console = Console(width=None if sys.stdout.isatty() else 160)
    console.print(_by_module(report))
    console.print(_by_contender(report))
    if any(row.ablations for row in report.rows):
        console.print(_by_action(report))


def _by_action(report: Report) -> Table:
    titles = "programs", "families", "speed there", "best", "overall", "memory there", "overall"
    table = Table(
        "action",
        *(Column(title, justify="right") for title in titles),
        title="The policy, over the policy without one action",
    )
    for action in sorted({action for row in report.rows for action in row.ablations}):
        modules, families, *ratios = astuple(report.worth_of(action))
        table.add_row(action, str(modules), str(families), *(f"{ratio:.3f}" for ratio in ratios))
    return table


def _in_brief(plan: Plan) -> str:
    counts = Counter(map(action_of, plan))
    return "\n".join(name + f" x{count}" * (count > 1) for name, count in counts.items())


def _by_module(report: Report) -> Table:
    titles = ["stock ms", "ours ms", *map(title_of, report.contenders), "outputs"]
    table = Table(
        Column("program", overflow="fold"),
        Column("plan chosen", overflow="fold"),
        *(Column(title, justify="right", min_width=7) for title in titles),
        title="Speed-up over stock XLA",
    )
    for row in report.rows:
        ours = row.measurements[POLICY]
        table.add_row(
            Text(row.module),
            Text(_in_brief(row.plans[POLICY]) or "(stock XLA)"),
            f"{ours.stock.time_secs * 1e3:.3f}",
            f"{ours.optimized.time_secs * 1e3:.3f}",
            *(f"{measured.speedup:.2f}x" for measured in row.measurements.values()),
            "DIFFER" if ours.mismatch else "agree",
        )
    return table


def _by_contender(report: Report) -> Table:
    def interval(mean: Mean) -> str:
        return f"{mean.value:.2f}x ({mean.low:.2f} to {mean.high:.2f})"

    table = Table(
        "",
        *(Column(title_of(contender), justify="right") for contender in report.contenders),
        title=f"Over stock XLA, in geometric mean of {len(report.rows)} programs",
    )
    columns = [
        {
            "speed (95% interval)": interval(summary.speedup),
            "speed over the fixed plan": interval(summary.over_fixed_plan),
            "median speed": f"{summary.median_speedup:.2f}x",
            "worst speed": f"{summary.worst_speedup:.2f}x",
            "programs under 0.9x": str(summary.slower_by_a_tenth),
            "temporary bytes": f"{summary.memory:.2f}",
            "instructions": f"{summary.size:.2f}",
            "compile time": f"{summary.compile_time:.2f}",
            "wrong outputs": str(summary.wrong_outputs),
        }
        for summary in map(report.summary, report.contenders)
    ]
    for title in columns[0]:
        table.add_row(title, *(column[title] for column in columns))
    return table
