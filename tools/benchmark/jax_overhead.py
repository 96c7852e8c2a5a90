"""

What xla_ml.jax costs, and how the example scripts fare.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "jax"
FIXED_FLAGS = (
    "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=65536 "
    "--xla_cpu_experimental_ynn_fusion_type=-reduce"
)
REPEATS = 3


def import_secs() -> float:
    import jax  # noqa: F401

    start = time.perf_counter()
    import xla_ml.jax  # noqa: F401

    return time.perf_counter() - start


def call_secs() -> float:
    """What a call takes more than under jax.jit."""
    import jax

    import xla_ml.jax

    x = jax.numpy.ones(3)
    calls = [jit(lambda x: x + 1) for jit in (jax.jit, xla_ml.jax.jit)]
    rounds = [[timeit.timeit(lambda f=f: f(x), number=2000) for f in calls] for _ in range(15)]  # type: ignore[misc]
    return statistics.median(ours - stock for stock, ours in rounds) / 2000


def compile_secs(side: str, family: str) -> float:
    """Of a family's second program, as the first that a process compiles."""
    import jax

    import xla_ml.jax
    from xla_ml.corpus.programs import FAMILIES

    program: Any = list(FAMILIES[family]())[1]
    jax.config.update("jax_enable_x64", program.x64)
    jax.devices()
    start = time.perf_counter()
    jit: Any = jax.jit if side == "stock" else xla_ml.jax.jit
    jit(program.function).lower(*program.arguments).compile()
    return time.perf_counter() - start


def in_new_process(*command: str | Path, **variables: str) -> tuple[Any, float]:
    """What it prints, and the seconds that it takes."""
    start = time.perf_counter()
    printed = subprocess.check_output(command, env={**os.environ, **variables})
    return json.loads(printed), time.perf_counter() - start


def probe(*call: str, **variables: str) -> float:
    return in_new_process(sys.executable, __file__, *call, **variables)[0]


def report_compilations() -> None:
    from xla_ml.corpus.manifest import split_of
    from xla_ml.corpus.program import Program
    from xla_ml.corpus.programs import FAMILIES

    families = [
        family
        for family, programs in FAMILIES.items()
        if split_of(family) == "test" and all(isinstance(p, Program) for p in list(programs())[:2])
    ]
    extra, ratios = [], []
    for family in families[::3]:
        with tempfile.TemporaryDirectory() as cache:
            stock, first, cached = (
                probe("compile_secs", side, family, XLA_ML_CACHE=cache)
                for side in ("stock", "ours", "ours")
            )
        extra.append(first - stock)
        ratios.append(cached / stock)
    print(f"first compilation, of {len(extra)}: {statistics.median(extra):+.2f} s", end="")
    print(f" (worst {max(extra):+.2f} s)")
    print(f"cached: {statistics.geometric_mean(ratios):.2f} of jax.jit's (worst {max(ratios):.2f})")


def report_script(script: Path) -> None:
    xla_ml = Path(sys.executable).with_name("xla-ml")
    with tempfile.TemporaryDirectory() as cache:
        runs = {
            "stock": in_new_process(sys.executable, script),
            "fixed plan": in_new_process(sys.executable, script, XLA_FLAGS=FIXED_FLAGS),
            "ours": in_new_process(xla_ml, "optimize", script, XLA_ML_CACHE=cache),
            "ours, cached": in_new_process(xla_ml, "optimize", script, XLA_ML_CACHE=cache),
        }
    for side, (printed, secs) in runs.items():
        print(f"{script.name}, {side}: {secs:.1f} s in all; it printed {printed}")


def main() -> None:
    print(f"import: {statistics.median(probe('import_secs') for _ in range(REPEATS)):.3f} s")
    print(f"a call: {probe('call_secs') * 1e6:+.2f} us")
    report_compilations()
    for script in sorted(EXAMPLES.glob("*.py")):
        report_script(script)


if __name__ == "__main__":
    print(globals()[sys.argv[1]](*sys.argv[2:]))
