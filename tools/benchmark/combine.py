"""REPORT.json [SPLIT]

Compares the plan `combine` alone with jax.jit and the fixed plan, on the applications: their
instructions after XLA's passes, kernel launches, run time, compile time and bits. It goes on from
what the report holds. Run it in the applications' environment.
"""

import functools
import os
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
from _fixed_plan import compiled_under_fixed_plan, timed_compilation
from in_jax import TIMER, outputs_of, seconds_of

import xla_ml.jax
from xla_ml.corpus.applications import SPLIT_OF, applications_of
from xla_ml.corpus.from_jax import settings_of
from xla_ml.files import read_json, write_json
from xla_ml.jax import internals, kernel_trace
from xla_ml.jax.profiling import bounded_trace
from xla_ml.measure import native
from xla_ml.measure.scorer import cpu_model
from xla_ml.progress import track

SIDES = ("stock", "combine", "fixed")
COSTS = ("instructions", "launches", "secs", "compile_secs")


def launches_of(run: Callable[[], float], secs: float, lowered: str) -> int | None:
    """None if the profiler could not hold them all."""
    trace, is_whole = bounded_trace(run, secs)
    return kernel_trace.launches(trace, lowered) if is_whole else None


def measure(plan: Path, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
    sides = jax.jit(function), xla_ml.jax.jit(function, plan=plan)
    built = [timed_compilation(side, arguments) for side in sides]
    built.append(compiled_under_fixed_plan(function, arguments))
    bits = [[leaf.tobytes() for leaf in outputs_of(compiled, arguments)] for compiled, _ in built]
    arguments = jax.device_put(arguments)
    runs = [functools.partial(seconds_of, compiled, arguments) for compiled, _ in built]
    timings = native.time_in_turns(runs, TIMER)
    return {
        side: {
            "instructions": compiled.as_text().count(" = "),
            "launches": launches_of(runs[i], timings[i].secs, compiled.as_text()),
            "secs": timings[0].secs / timings[i].speedup if i else timings[0].secs,
            "compile_secs": compile_secs,
            "has_same_bits": bits[i] == bits[0],
        }
        for i, (side, (compiled, compile_secs)) in enumerate(zip(SIDES, built, strict=True))
    }


def summarise(rows: dict[str, Any]) -> None:
    for side in SIDES[1:]:
        differing = [name for name, row in rows.items() if not row[side]["has_same_bits"]]
        print(f"{side}: the same bits on {len(rows) - len(differing)} of {len(rows)}", *differing)
        for cost in COSTS:
            pairs = [(row[side][cost], row["stock"][cost]) for row in rows.values()]
            ratios = [own / stock for own, stock in pairs if own and stock]
            print(
                f"  {cost}: {statistics.geometric_mean(ratios):.3f} of stock XLA's, "
                f"median {statistics.median(ratios):.3f}, worst {max(ratios):.3f}, "
                f"over {len(ratios)}"
            )


def main(output: str, split: str = "test") -> None:
    path, settings = Path(output), {"versions": internals.versions(), "cpu": cpu_model()}
    rows = read_json(path, 1)["rows"] if path.exists() else {}
    programs = {
        f"{library}/{program.variant}": program
        for library, own_split in SPLIT_OF.items()
        if own_split == split
        for program in applications_of(library)
    }
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XLA_ML_CACHE"] = folder
        write_json(plan := Path(folder, "plan.json"), {"version": 1, "actions": ["combine"]})
        for name in track([name for name in programs if name not in rows], "Measuring"):
            with settings_of(programs[name]):
                rows[name] = measure(plan, *programs[name].build())
            jax.clear_caches()
            write_json(path, {"version": 1, "settings": settings, "rows": rows})
    summarise(rows)
