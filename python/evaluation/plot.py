"""A report as a plot."""

from pathlib import Path

import numpy as np

from xla_ml.evaluation.report import Report
from xla_ml.evaluation.tables import title_of
from xla_ml.files import replacing

FORMATS = (".png", ".svg", ".pdf")


def plot_report(report: Report, path: Path) -> None:
    """Each contender's speed-ups, sorted: its worst cases are on the left."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import FormatStrFormatter, NullFormatter

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    edges = np.linspace(0, 100, len(report.rows) + 1)
    for contender in report.contenders:
        speedups = sorted(row.measurements[contender].speedup for row in report.rows)
        label = f"{title_of(contender)}: {report.summary(contender).speedup.value:.2f}x"
        axes.stairs(speedups, edges, baseline=None, label=label, linewidth=1.5)
    axes.axhline(1, color="grey", linewidth=0.8, label="stock XLA")
    axes.set_yscale("log", base=2)
    axes.yaxis.set_major_formatter(FormatStrFormatter("%gx"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.set(
        xlabel=f"% of {len(report.rows)} programs, slowest first", ylabel="speed-up", xlim=(0, 100)
    )
    axes.legend(title="geometric mean")
    with replacing(path) as draft:
        figure.savefig(draft, format=path.suffix[1:].lower())
