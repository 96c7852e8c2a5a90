"""Runs one call both ways: with our plan, and as `tf.function(jit_compile=True)` runs it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from xla_ml.runtime.validation import why_different
from xla_ml.tensorflow.lowering import value_of
from xla_ml.tensorflow.running import Executable
from xla_ml.tensorflow.tracing import Call, is_handle


def run_validated(call: Call, executable: Executable) -> tuple[Any, str]:
    """Returns the result, and why the plan must not be used, if so. Variables are updated once.

    The result and the variables are the plan's if the two agree, and else TensorFlow's.
    """
    if executable.draws:
        return call.run(), (
            "validate=True cannot compare the random numbers of tf.random's stateful ops; "
            "draw them from a tf.random.Generator"
        )
    # All of them, since the plan may have left out an update.
    places = [place for place, tensor in enumerate(call.inputs) if is_handle(tensor)]

    def read() -> dict[int, tf.Tensor]:
        return {place: value_of(call.inputs[place], executable.specs[place]) for place in places}

    def assign(values: dict[int, tf.Tensor]) -> None:
        for place in executable.assigned.values():
            tf.raw_ops.AssignVariableOp(resource=call.inputs[place], value=values[place])

    with executable.lock:
        before = read()
        try:
            outputs, after = executable.run(call), read()
        finally:
            assign(before)
        expected = call.run()
        if difference := _why_different(call.unpack(expected), outputs):
            return expected, f"{_culprit(executable)} changed its result: {difference}"
        for (place, want), got in zip(read().items(), after.values(), strict=True):
            if difference := _why_different([want], [got]):
                detail = f"{_name(call, place)}{difference.removeprefix('output 0')}"
                return expected, f"{_culprit(executable)} changed its result: {detail}"
        assign(after)
    return call.pack(outputs), ""


def _why_different(expected: Sequence[tf.Tensor], actual: Sequence[tf.Tensor]) -> str:
    return why_different([*map(np.asarray, expected)], [*map(np.asarray, actual)])


def _culprit(executable: Executable) -> str:
    return f"the actions {','.join(executable.plan)}"


def _name(call: Call, place: int) -> str:
    # A distributed variable has no single handle.
    handles = ((v, getattr(v, "_handle", None)) for v in call.concrete.variables)
    names = (f"the variable {v.name}" for v, handle in handles if handle is call.inputs[place])
    return next(names, "a variable")
