"""Takes real JAX programs through the embedded policy, and measures them beside stock XLA."""

import os
import sys
import tempfile
from pathlib import Path

from xla_ml.corpus.builder import add_modules
from xla_ml.corpus.from_jax import builtin_modules
from xla_ml.corpus.manifest import Corpus
from xla_ml.corpus.programs import FAMILIES
from xla_ml.evaluation.comparison import Contest
from xla_ml.evaluation.tables import print_report

# Two families from each of the built-in corpus's domains.
DEMO_FAMILIES = (
    "graph_network",
    "physics_informed_network",
    "cart_pole",
    "smoothed_particles",
    "gaussian_mixture",
    "metropolis",
    "k_means",
    "tridiagonal",
)


def main() -> int:
    # A family's first variant is mostly its toy size.
    names = [f"{family}/{list(FAMILIES[family]())[1].variant}" for family in DEMO_FAMILIES]
    print(f"Measuring {len(names)} small JAX programs ...", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        add_modules(Path(folder), builtin_modules(f"^({'|'.join(names)})$"))
        report = Contest(with_best_single_plan=False).run(Corpus.open(Path(folder)).select("test"))
    print_report(report)
    print("The policy was trained on these. docs/results.md has applications that it never saw.")
    for fault in report.faults():
        print(fault, file=sys.stderr)
    return 1 if report.faults() else 0


if __name__ == "__main__":
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    sys.exit(main())
