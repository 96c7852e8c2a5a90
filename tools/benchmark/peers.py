"""REPORT.json

Times xla_ml.jax.jit beside the fastest other way to do each kind of work: PyTorch for networks,
Numba or NumPy for loops, and IREE as another compiler of the JAX program. Run it in the peers'
environment.
"""

import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import iree.compiler
import iree.runtime
import jax
import numpy as np
from _fixed_plan import compiled_under_fixed_plan
from _peer_loops import collatz, diffusion, kalman_filter, medians
from _peer_networks import convolutional_gradient, lstm_gradient
from _peer_work import Work

import xla_ml.jax
from xla_ml.files import write_json

WORK = lstm_gradient, convolutional_gradient, diffusion, collatz, kalman_filter, medians
ROUNDS, CALLS = 7, 3
# The idle threads of one library spin for a while, and would slow the next.
REST_SECS = 0.05


def in_iree(work: Work) -> dict[str, Callable[[], Any]]:
    """Empty if the program calls LAPACK, which IREE cannot."""
    text = jax.jit(work.function).lower(*work.arrays).as_text()
    if "custom_call" in text:
        return {}
    flags = ["--iree-llvmcpu-target-cpu=host", "--iree-opt-level=O3"]
    built = iree.compiler.compile_str(text, target_backends=["llvm-cpu"], extra_args=flags)
    main = iree.runtime.load_vm_flatbuffer(built, driver="local-task").main
    return {"IREE": lambda: main(*work.arrays)}


def assert_same(name: str, got: Any, wanted: Any) -> None:
    for own, stock in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(own, stock, atol=1e-3 * np.abs(stock).max(), err_msg=name)


def secs_of(run: Callable[[], Any]) -> float:
    time.sleep(REST_SECS)
    run()
    start = time.perf_counter()
    for _ in range(CALLS):
        run()
    return (time.perf_counter() - start) / CALLS


def speeds_of(work: Work) -> dict[str, float]:
    """Each over stock XLA's, in the median of rounds in which all take turns."""
    arrays = jax.device_put(list(work.arrays))
    programs = {
        "stock": jax.jit(work.function).lower(*arrays).compile(),
        "fixed plan": compiled_under_fixed_plan(work.function, arrays)[0],
        "xla-ml": xla_ml.jax.jit(work.function).lower(*arrays).compile(),
    }
    runs: dict[str, Callable[[], Any]] = {
        name: functools.partial(lambda own: jax.block_until_ready(own(*arrays)), program)
        for name, program in programs.items()
    }
    runs |= {**work.peers, **in_iree(work)}
    for name, run in runs.items():
        assert_same(name, run(), runs["stock"]())
    rounds = [{name: secs_of(run) for name, run in runs.items()} for _ in range(ROUNDS)]
    return {n: statistics.median(r["stock"] / r[n] for r in rounds) for n in runs if n != "stock"}


def main(output: str) -> None:
    report = {}
    for make in WORK:
        speeds = report[make.__name__] = speeds_of(make())
        print(make.__name__, *(f"{name} {speed:.2f}x" for name, speed in speeds.items()), sep="; ")
        write_json(Path(output), report)
