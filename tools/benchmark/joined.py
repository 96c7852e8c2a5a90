"""

Joins two programs that want opposite settings, and times the policy's plan for the whole beside the
tuner's best for each part.
"""

import statistics
import tempfile
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp

from xla_ml.compiler.messages import Plan, Timer
from xla_ml.compiler.plans import FIXED_PLAN
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.from_jax import extract
from xla_ml.measure.case import Case, Module
from xla_ml.search.tuner import tune

TUNE_SECS = 12
ROUNDS = 5
TIMER = Timer(budget_secs=0.3, min_rounds=7, hopeless_speedup=0)


def layer_norm(x: jax.Array) -> jax.Array:
    return (x - x.mean(-1, keepdims=True)) * jax.lax.rsqrt(x.var(-1, keepdims=True) + 1e-5)


def potentials(points: jax.Array) -> jax.Array:
    return jax.lax.rsqrt(jnp.square(points[:, None] - points).sum(-1) + 0.01).sum(1)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch))


def compare(folder: Path) -> None:
    def case_of(name: str, function: Any, *shapes: tuple[int, ...]) -> Case:
        path = folder / f"{name}.pb"
        path.write_bytes(
            extract(function, *(jax.ShapeDtypeStruct(s, "float32") for s in shapes))[0]
        )
        return Case(Module(name, path, name, "test"))

    rows, points = (4096, 512), (2048, 3)
    parts = case_of("layer norm", layer_norm, rows), case_of("potentials", potentials, points)
    joined = case_of("joined", lambda x, p: (layer_norm(x), potentials(p)), rows, points)
    best = {part: tune(part, TUNE_SECS).plan for part in parts}
    with Worker() as worker:

        def report(case: Case, title: str, plan: Plan) -> float:
            measured = worker.measure(case.subject, plan, TIMER)
            millis = 1e3 * measured.optimized.time_secs
            print(f"{case.name}, {title}: {millis:.2f} ms, {measured.speedup:.2f}x stock", plan)
            return millis

        for case in (*parts, joined):
            report(case, "fixed plan", FIXED_PLAN)
        chosen, ratios = worker.ask_policy(joined.subject, "runtime"), []
        # The machine drifts from one measurement to the next, so they alternate.
        for _ in range(ROUNDS):
            apart = sum(report(part, "tuned", plan) for part, plan in best.items())
            ratios.append(report(joined, "policy", chosen) / apart)
    spread = f"{min(ratios):.2f} to {max(ratios):.2f}"
    print(f"joined, over the sum of the parts: {statistics.median(ratios):.2f} ({spread})")
