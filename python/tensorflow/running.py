"""Runs a planned module in our op, on a call's tensors and variables."""

import contextlib
import functools
import re
import threading
from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from xla_ml.compiler.binaries import TENSORFLOW_OPS, find_binary, find_tensorflow
from xla_ml.compiler.trials import Rewritten
from xla_ml.runtime.fallback import Unsupported, shortened
from xla_ml.tensorflow.lowering import Lowered
from xla_ml.tensorflow.random_draws import draw_all
from xla_ml.tensorflow.tracing import Call, as_graph

# How the op's errors begin if they come before any variable has changed.
_NOT_COMPILED = "XlaMlRun cannot compile"

# Calling a graph costs about 100 µs more than calling an op. But eager calls hash the module each
# time.
_MOST_EAGER_BYTES = 64 << 10

# Validation runs a call twice, and no other thread's update may come between.
_updating = threading.RLock()


class Executable:
    """It holds none of a call's tensors, so that it keeps no variable alive."""

    def __init__(self, call: Call, lowered: Lowered, rewritten: Rewritten) -> None:
        self.plan, self.specs = rewritten.plan, lowered.specs
        self.assigned, self.draws = lowered.assigned, lowered.draws
        self.lock = _updating if self.assigned else contextlib.nullcontext()
        module = rewritten.module or lowered.hlo()
        outputs = [spec for i, spec in enumerate(lowered.results) if i not in self.assigned]
        self._op = functools.partial(
            _ops().xla_ml_run,
            module=module,
            compile_options=rewritten.compile_options,
            result_types=[spec.dtype for spec in outputs],
            shapes=[spec.shape for spec in outputs],
        )
        is_small = len(module) <= _MOST_EAGER_BYTES and not self.draws
        self._run = self._apply if is_small else as_graph(self._apply, call.inputs)

    def run(self, call: Call) -> list[tf.Tensor]:
        """Assigns the variables, and returns the flat outputs."""
        try:
            with self.lock:
                return self._run(call.inputs)
        except tf.errors.OpError as error:
            if _NOT_COMPILED not in error.message:
                raise
            cause = error.message[error.message.index(_NOT_COMPILED) :]
            raise Unsupported(shortened(re.split(r"\[\[\{\{node|\[Op:", cause)[0])) from None

    def _apply(self, inputs: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        drawn = draw_all(self.draws) if self.draws else []
        results = self._op([tf.constant(0), *inputs, *drawn])
        # In a graph, an op without results gives itself.
        return results if isinstance(results, list) else []


@functools.cache
def _ops() -> Any:
    find_tensorflow("xla_ml.tensorflow")
    return tf.load_op_library(str(find_binary(TENSORFLOW_OPS)))
