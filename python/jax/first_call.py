"""`validate`: runs our executable beside JAX's own, on the arguments of its first call."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from xla_ml.compiler.trials import Rewritten
from xla_ml.jax import internals, stablehlo
from xla_ml.jax.callbacks import Recording
from xla_ml.jax.internals import Compilation, FinishedRun
from xla_ml.runtime.fallback import reason_of
from xla_ml.runtime.validation import why_different


def compile_checked(
    compilation: Compilation, rewritten: Rewritten, reject: Callable[[str], None]
) -> Any:
    """Our executable. If its first call replaces it with stock XLA's, `reject` is told why."""
    recording = Recording(compilation.callbacks)
    ours = compilation.finish(rewritten.module, rewritten.compile_options, recording.players())
    internals.before_first_run(ours, _Check(compilation, recording, reject))
    return ours


class _Check:
    """An `internals.Chooser`. Stock's run is the one that has the call's effects and errors."""

    def __init__(
        self, compilation: Compilation, recording: Recording, reject: Callable[[str], None]
    ) -> None:
        self._recording, self._reject = recording, reject
        self._stock = compilation.finish(callbacks=recording.recorders())
        self._donated = stablehlo.donated_parameters(compilation.module)
        _, self._token_results = stablehlo.tokens(compilation.module)
        self._has_callbacks = bool(compilation.callbacks)
        self._compilation = compilation if self._has_callbacks else None
        self._unrecorded = None
        self._is_decided = False
        self._checking, self._compiling = threading.Lock(), threading.Lock()

    def __call__(self, ours: Any, buffers: Sequence[jax.Array]) -> tuple[Any, Any]:
        if not self._checking.acquire(blocking=False):
            # A callback may be waiting for this very call, which then cannot wait for the check.
            if spare := self._spare():
                return spare, None
            self._checking.acquire()
        try:
            run = None if self._is_decided else self._check(ours, buffers)
        finally:
            self._recording.clear()
            self._checking.release()
        chosen = self._stock or ours
        return run or chosen, chosen

    def _spare(self) -> Any:
        """Stock's program outside the recording. None if no callback can be running in a check."""
        with self._compiling:
            if self._compilation and not self._unrecorded:
                self._unrecorded = self._compilation.finish()
            return self._unrecorded

    def _check(self, ours: Any, buffers: Sequence[jax.Array]) -> FinishedRun:
        with jax.transfer_guard("allow"):
            copies = [_copy(b) if i in self._donated else b for i, b in enumerate(buffers)]
        # An error here is the user's, as under jax.jit. Their next call is checked instead.
        with self._recording.recording():
            run = stock_run = FinishedRun(self._stock, buffers)
        try:
            with self._recording.playing():
                run = FinishedRun(ours, copies)
            difference = why_different(self._outputs(stock_run), self._outputs(run))
            fault = difference and f"its plan changed its result: {difference}"
        except Exception as error:
            fault = reason_of(error)
        if not fault:
            self._recording.go_live()
            self._stock = None
        self._is_decided = True
        with self._compiling:
            self._compilation = self._unrecorded = None
        if fault:
            self._reject(fault)
        # The outputs should match what the callbacks saw, to the last bit.
        return stock_run if fault or self._has_callbacks else run

    def _outputs(self, run: FinishedRun) -> list[np.ndarray]:
        with jax.transfer_guard("allow"):
            return [
                np.asarray(a) for i, a in enumerate(run.outputs) if i not in self._token_results
            ]


def _copy(buffer: Any) -> jax.Array:
    layout = buffer.format.layout
    is_by_row = not layout or layout.major_to_minor == tuple(range(buffer.ndim))
    # JAX 0.10 scrambles any other layout unless it is named, which costs a compilation.
    return jax.device_put(buffer, None if is_by_row else buffer.format, may_alias=False)
