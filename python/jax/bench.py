"""Runs a module in jaxlib's XLA, beside stock: what xla_ml_pass/cpu/bench.cc does in ours."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.compiler.worker import Timer
from xla_ml.corpus.arguments import Arguments
from xla_ml.jax import internals

_TOLERANCES = {"float64": 1e-10, "float32": 5e-5, "float16": 2e-3, "bfloat16": 1.6e-2}
# Inputs are perturbed once, but a program rounds at every operation.
_SENSITIVITY_MARGIN = 16
_BATCH_SECS = 3e-3
_MOST_ROUNDS = 201
_FLOAT_RANGES = ("signed", "positive", "small")


def generate(shape: Sequence[int], dtype: Any, random: np.random.Generator, span: str) -> Any:
    """Floats are scaled as weights are, so that a chain of products stays near 1."""
    dtype = np.dtype(dtype)
    if not jnp.issubdtype(dtype, jnp.inexact):
        # Unsigned integers are mostly random keys, or pixels.
        end = 2 if dtype.kind == "b" else 2**32 if dtype.kind == "u" else 8
        return random.integers(end, size=shape).astype(dtype)
    scale = 1 / math.sqrt(max(min(shape[-2:]), 1)) if len(shape) > 1 else 1
    values = random.uniform(-scale if span == "signed" else scale / 4, scale, shape)
    return np.asarray(values * (scale / 4 if span == "small" else 1)).astype(dtype)


def choose_inputs(
    make: Callable[[np.random.Generator, str], Any], run: Callable[[Any], Sequence[Any]]
) -> Any:
    """NaN would hide a wrong result, so this looks for inputs that give none."""
    tried = []
    for span in _FLOAT_RANGES:
        inputs = make(np.random.default_rng(0), span)
        floats = [_floats(output) for output in run(inputs) if _tolerance(output)]
        tried.append((sum(np.count_nonzero(~np.isfinite(values)) for values in floats), inputs))
        if not tried[-1][0]:
            break
    return min(tried, key=lambda pair: pair[0])[1]


def perturbed(array: np.ndarray) -> np.ndarray:
    """With the last bit of half of its floats flipped."""
    if not _tolerance(array):
        return array
    parts = np.array(array, order="C").reshape(-1).view(jnp.finfo(array.dtype).dtype)
    flips = np.random.default_rng(0).integers(2, size=parts.size) & np.isfinite(parts)
    parts.view(np.uint8)[:: parts.itemsize] ^= flips.astype(np.uint8)
    return parts.view(array.dtype).reshape(array.shape)


def mismatch(expected: Sequence[Any], moved: Sequence[Any], actual: Sequence[Any]) -> str:
    """`moved` is stock XLA's result on perturbed inputs. Empty if rounding explains `actual`."""
    for number, (want, other, got) in enumerate(zip(expected, moved, actual, strict=True)):
        if want.tobytes() == got.tobytes():
            continue
        if not (tolerance := _tolerance(want)):
            return f"output {number} differs, and its type must match exactly"
        want, other, got = map(_floats, (want, other, got))
        finite = np.isfinite(want) & np.isfinite(got)
        if not np.array_equal(want[~finite], got[~finite], equal_nan=True):
            return f"output {number} has NaN or infinity where stock XLA has not, or the reverse"
        want, other, got = want[finite], other[finite], got[finite]
        sensitivity = np.abs(other - want)[np.isfinite(other)].max(initial=0)
        allowed = tolerance * np.abs(want).max(initial=0) + _SENSITIVITY_MARGIN * sensitivity
        if (error := np.abs(got - want).max(initial=0)) > allowed:
            return f"output {number} is off by {error:g}, where rounding explains {allowed:g}"
    return ""


def time_in_turns(runs: Sequence[Callable[[], float]], timer: Timer) -> list[list[float]]:
    """Each run returns its seconds. The result has a time for each of them, for each round."""
    deadline = time.monotonic() + timer.budget_secs
    times: list[list[float]] = [[] for _ in runs]
    for turn in range(_MOST_ROUNDS):
        for side in np.roll(range(len(runs)), turn):
            batch = [runs[side]()]
            while sum(batch) < _BATCH_SECS:
                batch.append(runs[side]())
            times[side].append(statistics.median(batch[1:] or batch))
        is_hopeless = times[0][0] / times[-1][0] < timer.hopeless_speedup
        if is_hopeless or (turn + 1 >= timer.min_rounds and time.monotonic() > deadline):
            break
    return times


def speedup(stock: Sequence[float], ours: Sequence[float]) -> dict[str, Any]:
    """The median ratio, and the sign test's interval for it."""
    ratios = sorted(np.divide(stock, ours).tolist())
    outside = int(max(0, (len(ratios) - 1.96 * math.sqrt(len(ratios)) - 1) / 2))
    interval = [ratios[outside], ratios[-1 - outside]]
    return {"speedup": statistics.median(ratios), "speedup_interval": interval}


@dataclass(frozen=True)
class _Program:
    executable: Any
    compile_secs: float

    @classmethod
    def of(cls, hlo: bytes, options: bytes) -> "_Program":
        start = time.perf_counter()
        return cls(internals.compile_hlo(hlo, options), time.perf_counter() - start)

    def outputs(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        return [np.array(a) for a in internals.execute(self.executable, [*map(_copy, inputs)])]

    def costs(self, times: Sequence[float]) -> dict[str, Any]:
        [module] = self.executable.hlo_modules()
        return {
            "time_secs": statistics.median(times),
            "temp_bytes": self.executable.get_compiled_memory_stats().temp_size_in_bytes,
            "instructions": sum(len(part.instructions()) for part in module.computations()),
            "compile_secs": self.compile_secs,
        }


class Bench:
    """Stock's program for one module, with its inputs and outputs."""

    def __init__(self, hlo: bytes, options: bytes, given: Arguments) -> None:
        self._hlo, self._options = hlo, options
        self._stock = _Program.of(hlo, options)
        types = list(enumerate(internals.parameter_types(hlo)))

        def make(random: np.random.Generator, span: str) -> list[np.ndarray]:
            return [
                given[i].view(dtype) if i in given else generate(shape, dtype, random, span)
                for i, (shape, dtype) in types
            ]

        self._inputs = choose_inputs(make, self._stock.outputs)
        self._expected = self._stock.outputs(self._inputs)
        self._moved = self._stock.outputs([*map(perturbed, self._inputs)])
        self._buffers = [*map(_copy, self._inputs)]

    def measure(self, hlo: bytes, options: bytes, timer: Timer, twin: bool) -> dict[str, Any]:
        """The record of `hlo-opt-ml --measure`. An empty `hlo` or `options` is stock's."""
        is_stock = not (hlo or options or twin)
        ours = self._stock if is_stock else _Program.of(hlo or self._hlo, options or self._options)
        fault = mismatch(self._expected, self._moved, ours.outputs(self._inputs))
        times = time_in_turns([lambda: self._time(self._stock), lambda: self._time(ours)], timer)
        if is_stock:
            times[1] = times[0]
        sides = {"stock": self._stock.costs(times[0]), "optimized": ours.costs(times[1])}
        return {**speedup(*times), **sides, "mismatch": fault}

    def _time(self, program: _Program) -> float:
        for number, buffer in enumerate(self._buffers):
            if buffer.is_deleted():
                self._buffers[number] = _copy(self._inputs[number])
        start = time.perf_counter()
        internals.execute(program.executable, self._buffers)
        return time.perf_counter() - start


def _copy(array: np.ndarray) -> jax.Array:
    return jax.device_put(np.array(array), may_alias=False).block_until_ready()


def _tolerance(array: Any) -> float:
    """0 for types that are compared by their bytes."""
    is_float = jnp.issubdtype(array.dtype, jnp.inexact)
    return _TOLERANCES.get(jnp.finfo(array.dtype).dtype.name, 0) if is_float else 0


def _floats(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(jnp.finfo(array.dtype).dtype).astype(float)
