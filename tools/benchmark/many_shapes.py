"""[SHAPES]

Compiles one function for so many shapes, 5,000 by default, as a server might in its life. It shows
what the process and our child then hold, under jax.jit and under xla_ml.jax.jit.
"""

import multiprocessing
import os
import re
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def mebibytes(process: str, field: str) -> int:
    [kibibytes] = re.findall(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(kibibytes) >> 10


def compile_all(shapes: int, is_ours: bool, cache: str) -> None:
    os.environ["XLA_ML_CACHE"] = cache
    import jax
    import numpy as np

    import xla_ml.jax

    warnings.simplefilter("error", xla_ml.jax.FallbackWarning)
    jit = xla_ml.jax.jit if is_ours else jax.jit
    count = jit(lambda x: jax.lax.fori_loop(0, 3001, lambda _, x: -x, x))
    for size in range(1, shapes + 1):
        assert np.asarray(count(np.ones(size, np.float32))).sum() == -size
        if size in (1, shapes // 10, shapes):
            children = [
                f"; child {mebibytes(child, 'VmRSS')} MiB, {mebibytes(child, 'RssAnon')} its own"
                for listed in Path("/proc/self/task").glob("*/children")
                for child in listed.read_text().split()
            ]
            mappings = Path("/proc/self/maps").read_text().count("\n")
            stored = sum(path.stat().st_size for path in Path(cache).glob("*/*")) >> 20
            print(
                f"{'xla_ml.' * is_ours}jax.jit, {size} shapes: {mebibytes('self', 'VmRSS')} MiB, "
                f"{mappings} mappings, {stored} MiB cached{''.join(children)}",
                flush=True,
            )


def main(shapes: str = "5000") -> None:
    for is_ours in (False, True):
        with (
            tempfile.TemporaryDirectory() as cache,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            process.submit(compile_all, int(shapes), is_ours, cache).result()
