"""The measurement store's programs, as graphs."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xla_ml.compiler.codec import decode
from xla_ml.compiler.kernel_graph import KernelGraph
from xla_ml.compiler.messages import Measurement, Plan, Subject
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Module
from xla_ml.measure.store import Store, Target
from xla_ml.progress import say, track
from xla_ml.trainer.cost_model.graph_cache import Graphs, cached_graphs


@dataclass(frozen=True, eq=False)
class Example:
    """The programs of a module or a cut that one machine measured, each beside the first."""

    module: Module
    target: Target
    plans: list[Plan]
    graphs: list[KernelGraph]
    log_speedups: np.ndarray
    stock_secs: float


@dataclass(frozen=True)
class _Measured:
    module: Module
    target: Target
    # By fingerprint, with stock XLA's first.
    plans: dict[str, Plan]
    measurements: dict[str, Measurement]


def load_examples(
    modules: Sequence[Module], store: Store, farm: Farm, cache: Path, profiles: bool = True
) -> list[Example]:
    """`cache` keeps the graphs. With `profiles`, a module with loops that depend on data is run."""
    worker = farm.workers[0]
    targets = sorted(store.targets(), key=str)
    measured = []
    for module in modules:
        key = module.fingerprint or worker.inspect(module.path).fingerprint
        each = (_measured(module, key + module.arguments_digest, t, store) for t in targets)
        measured += [found for found in each if found]
    examples, lost = [], 0
    graphs = farm.map_here(lambda worker, found: _graphs(worker, found, cache, profiles), measured)
    for built, found in zip(track(graphs, "Lowering", len(measured)), measured, strict=True):
        if isinstance(built, CompilerError):
            built = {}
        stock, *others = found.plans
        kept = [program for program in others if program in built and stock in built]
        lost += len(others) - len(kept)
        if kept:
            examples.append(
                Example(
                    found.module,
                    found.target,
                    [found.plans[program] for program in (stock, *kept)],
                    [built[program] for program in (stock, *kept)],
                    np.array([0, *(math.log(found.measurements[p].speedup) for p in kept)]),
                    float(np.median([found.measurements[p].stock.time_secs for p in kept])),
                )
            )
    if lost:
        say(f"Left out {lost} measurements, whose plans no longer build the same program")
    return examples


def _measured(module: Module, key: str, target: Target, store: Store) -> _Measured | None:
    measurements = {
        program: decode(Measurement, record)
        for program, record in store.all("programs", target, key).items()
        if "error" not in record and not record.get("mismatch")
    }
    plans: dict[str, Plan] = {}
    for name, built in sorted(store.plans_of_any_build(target, key), key=lambda p: len(p[0])):
        if "program" in built and (not name or built["program"] in measurements):
            plans.setdefault(built["program"], tuple(name.split(",")) if name else ())
    return (
        _Measured(module, target, plans, measurements)
        if len(plans) > 1 and () in plans.values()
        else None
    )


def _graphs(worker: Worker, found: _Measured, cache: Path, profiles: bool) -> Graphs:
    columns = worker.info.kernel_features, worker.info.kernel_amounts
    # A profile depends on the arguments.
    profiled_on = profiles and (found.module.arguments_digest or True)
    key = found.plans, found.target.threads, columns, profiled_on
    return cached_graphs(cache, key, lambda: _lower(worker, found, profiles))


def _lower(worker: Worker, found: _Measured, profiles: bool) -> Graphs:
    subject = Subject(found.module.path, found.target.threads, found.module.arguments)
    profiled, has_profile = Subject(worker.scratch / "profiled.pb", found.target.threads), False
    # Only JAX can run a callback or a call of LAPACK.
    with contextlib.suppress(CompilerError):
        has_profile = profiles and worker.profile_loops(subject, profiled.path) > 0
    graphs = {}
    for program, plan in found.plans.items():
        with contextlib.suppress(CompilerError):
            built, graph = worker.graph(profiled if has_profile else subject, plan)
            if built == program or (
                has_profile and worker.fingerprint_program(subject, plan) == program
            ):
                graphs[program] = graph
    return graphs
