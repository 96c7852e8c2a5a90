"""The measurement store's programs, as graphs."""

import hashlib
import math
import zipfile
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
from xla_ml.files import replacing
from xla_ml.measure.case import Module
from xla_ml.measure.store import Store, Target
from xla_ml.progress import say, track


@dataclass(frozen=True, eq=False)
class Example:
    """The programs of one module that one machine measured. Stock XLA's is the first."""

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
    targets = sorted(
        (t for t in store.targets() if t.xla_version == worker.info.xla_version), key=str
    )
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


def _graphs(
    worker: Worker, found: _Measured, cache: Path, profiles: bool
) -> dict[str, KernelGraph]:
    threads, columns = (
        found.target.threads,
        (worker.info.kernel_features, worker.info.kernel_amounts),
    )
    # A profile depends on the arguments.
    profiled_on = profiles and (found.module.arguments_digest or True)
    name = hashlib.sha256(repr((found.plans, threads, columns, profiled_on)).encode()).hexdigest()
    path = cache / f"{name[:32]}.npz"
    if (graphs := _read(path)) is not None:
        return graphs
    subject = Subject(found.module.path, threads, found.module.arguments)
    profiled = Subject(worker.scratch / "profiled.pb", threads)
    has_profile = profiles and worker.profile_loops(subject, profiled.path) > 0
    graphs = {}
    for program, plan in found.plans.items():
        try:
            built, graph = worker.graph(profiled if has_profile else subject, plan)
            if built == program or (
                has_profile and worker.fingerprint_program(subject, plan) == program
            ):
                graphs[program] = graph
        except CompilerError:
            continue
    arrays = {f"{p}/{key}": value for p, g in graphs.items() for key, value in vars(g).items()}
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez_compressed(file, **arrays)
    return graphs


def _read(path: Path) -> dict[str, KernelGraph] | None:
    """None if it has to be made again."""
    try:
        with np.load(path) as arrays:
            return {
                program: KernelGraph(
                    arrays[f"{program}/features"],
                    arrays[f"{program}/amounts"],
                    arrays[f"{program}/edges"],
                    float(arrays[f"{program}/analytical_secs"]),
                )
                for program in {name.partition("/")[0] for name in arrays}
            }
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return None
