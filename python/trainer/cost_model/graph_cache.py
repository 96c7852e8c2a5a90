"""Keeps graphs on disk, since each costs a run of XLA's passes."""

import hashlib
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from xla_ml.compiler.kernel_graph import KernelGraph
from xla_ml.files import replacing

# By the fingerprints of their programs.
Graphs = dict[str, KernelGraph]


def cached_graphs(folder: Path, key: object, make: Callable[[], Graphs]) -> Graphs:
    path = folder / f"{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.npz"
    if (graphs := _read(path)) is None:
        graphs = make()
        arrays = {f"{p}/{name}": part for p, g in graphs.items() for name, part in vars(g).items()}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)
    return graphs


def _read(path: Path) -> Graphs | None:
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
