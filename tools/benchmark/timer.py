"""CORPUS [EVERY]

Tests the timer on equal programs. Stock XLA's program for one in EVERY modules is built twice, and
the twins are timed against each other. The timer claims a gain when its whole interval is above it.
"""

from pathlib import Path

import numpy as np

from xla_ml.compiler.messages import Timer
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import Corpus
from xla_ml.measure.case import Case
from xla_ml.progress import track


def main(corpus: str, every: str = "5") -> None:
    modules = Corpus.open(Path(corpus)).modules[:: int(every)]
    with Worker() as worker:
        runs = [
            worker.measure(Case(module).subject, (), Timer(), twin=True)
            for module in track(modules, "Timing twins")
        ]
    ratios, low, high = np.array([(run.speedup, *run.speedup_interval) for run in runs]).T
    print(f"Of {len(runs)} runs on equal programs:")
    print(f"  the interval lies above 1.05 in {np.sum(low > 1.05)}")
    print(f"  the estimate lies above 1.05 in {np.sum(ratios > 1.05)}")
    print(f"  the interval holds 1 in {np.sum((low <= 1) & (high >= 1))}")
    print(f"  the estimates run from {ratios.min():.2f} to {ratios.max():.2f}")
