"""`validate`: runs our executable beside JAX's own, on the arguments of its first call."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from xla_ml.jax import internals
from xla_ml.runtime.fallback import reason_of
from xla_ml.runtime.validation import why_different


class Check:
    """An `internals.Chooser`. It tells `reject` why, if it chooses stock XLA's executable."""

    def __init__(self, stock: Any, donated: set[int], reject: Callable[[str], None]) -> None:
        self._stock, self._donated, self._reject = stock, donated, reject
        self._is_decided = False
        self._lock = threading.Lock()

    def __call__(self, ours: Any, buffers: Sequence[jax.Array]) -> Any:
        with self._lock:
            if not self._is_decided:
                fault = self._fault(ours, buffers)
                self._is_decided = True
                if fault:
                    self._reject(fault)
                else:
                    self._stock = None
        return self._stock

    def _fault(self, ours: Any, buffers: Sequence[jax.Array]) -> str:
        try:
            expected = self._outputs(self._stock, buffers)
        # The call itself is about to raise the same error, as under jax.jit.
        except jax.errors.JaxRuntimeError:
            return "its plan could not be validated: stock XLA fails on these arguments"
        try:
            difference = why_different(expected, self._outputs(ours, buffers))
        except Exception as error:
            return reason_of(error)
        return difference and f"its plan changed its result: {difference}"

    def _outputs(self, executable: Any, buffers: Sequence[jax.Array]) -> list[np.ndarray]:
        with jax.transfer_guard("allow"):
            inputs = [
                jax.device_put(buffer, may_alias=False) if number in self._donated else buffer
                for number, buffer in enumerate(buffers)
            ]
            return [np.asarray(output) for output in internals.execute(executable, inputs)]
