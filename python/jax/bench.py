"""Runs a module in jaxlib's XLA, beside stock: what xla_ml_pass/cpu/bench.cc does in ours."""

import contextlib
import functools
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from xla_ml.compiler.arguments import Arguments
from xla_ml.compiler.messages import Costs, Measurement, Timer
from xla_ml.jax import internals
from xla_ml.measure import native

# Older versions of jaxlib cannot list a computation's instructions.
_INSTRUCTION = re.compile(r"(?m)^  (?:ROOT )?%\S+ = ")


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

    def costs(self, secs: float) -> Costs:
        [module] = self.executable.hlo_modules()
        temp_bytes = self.executable.get_compiled_memory_stats().temp_size_in_bytes
        instructions = len(_INSTRUCTION.findall(module.to_string()))
        return Costs(secs, temp_bytes, instructions, self.compile_secs)


class Bench:
    """Stock's program for one module, with its inputs and outputs."""

    def __init__(self, hlo: bytes, options: bytes, given: Arguments, precise: bytes = b"") -> None:
        """`precise` is the module with its floats computed in f64."""
        self._hlo, self._options, self._precise = hlo, options, precise
        self._stock = _Program.of(hlo, options)
        self._inputs = [
            given[number].view(dtype) if number in given else np.empty(shape, dtype)
            for number, (shape, dtype) in enumerate(internals.parameter_types(hlo))
        ]
        blank = [array for number, array in enumerate(self._inputs) if number not in given]
        native.choose_arguments(blank, lambda: self._stock.outputs(self._inputs))
        self._expected = self._stock.outputs(self._inputs)
        self._buffers = [*map(_copy, self._inputs)]

    def measure(self, hlo: bytes, options: bytes, timer: Timer, twin: bool) -> Measurement:
        """An empty `hlo` or `options` is stock's."""
        is_stock = not (hlo or options or twin)
        ours = self._stock if is_stock else _Program.of(hlo or self._hlo, options or self._options)
        outputs = ours.outputs(self._inputs)
        if fault := native.mismatch(self._expected, outputs):
            fault = native.mismatch(self._expected, outputs, *self._witnesses)
        runs = [functools.partial(self._time, side) for side in (self._stock, ours)]
        timing = native.time_in_turns(runs, timer)[0 if is_stock else 1]
        sides = self._stock.costs(timing.stock_secs), ours.costs(timing.secs)
        return Measurement(timing.speedup, (timing.low, timing.high), *sides, fault)

    @functools.cached_property
    def _witnesses(self) -> list[list[np.ndarray]]:
        found = []
        # It may have an operation that f64 lacks.
        with contextlib.suppress(jax.errors.JaxRuntimeError):
            if self._precise:
                found.append(_Program.of(self._precise, self._options).outputs(self._inputs))
        inputs = [a if found and a.itemsize == 2 else native.perturbed(a) for a in self._inputs]
        return [*found, self._stock.outputs(inputs)]

    def _time(self, program: _Program) -> float:
        for number, buffer in enumerate(self._buffers):
            if buffer.is_deleted():
                self._buffers[number] = _copy(self._inputs[number])
        start = time.perf_counter()
        internals.execute(program.executable, self._buffers)
        return time.perf_counter() - start


def _copy(array: np.ndarray) -> jax.Array:
    return jax.device_put(np.array(array), may_alias=False).block_until_ready()
