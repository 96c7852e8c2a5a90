"""Lets a program with Python callbacks run again, without the user's functions.

XLA calls a callback by its index in a list that comes with the executable. It passes NumPy arrays,
which are valid only during the call, and takes a tuple of arrays back. A token is None.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from xla_ml.jax import stablehlo

Callback = Callable[..., Any]

_TARGETS = "xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback"
# `buffer_callback`'s, which writes into XLA's buffers and returns nothing.
_IN_PLACE_TARGET = "xla_buffer_python_cpu_callback"


def stand_ins(module: Any) -> list[Callback]:
    """Callbacks that return zeros. A module cut out of a larger one skips some indices."""
    zeros = {}
    for target, call in _custom_calls(module):
        if target in _TARGETS or target == _IN_PLACE_TARGET:
            named = stablehlo.attributes(call)
            config = named.get("mhlo.backend_config", named.get("backend_config"))
            zeros[config["index"].value] = _zeros([result.type for result in call.results])
    return [_returning(zeros.get(index, ())) for index in range(max(zeros, default=-1) + 1)]


def _returning(results: tuple[Any, ...]) -> Callback:
    return lambda *_: results


def _zeros(types: list[Any]) -> tuple[Any, ...]:
    from jax._src.interpreters import mlir
    from jax._src.lib.mlir import ir

    found: list[Any] = []
    for kind in types:
        if isinstance(kind, ir.TupleType):
            found += _zeros([kind.get_type(i) for i in range(kind.num_types)])
        elif isinstance(kind, ir.RankedTensorType):
            with kind.context:
                dtypes = {make(): dtype for dtype, make in mlir._dtype_to_ir_type.items()}
            found.append(np.zeros(kind.shape, dtypes[kind.element_type]))
        else:
            found.append(None)
    return tuple(found)


def _custom_calls(module: Any) -> list[tuple[str, Any]]:
    calls = (op for op in stablehlo.operations(module) if op.name == "stablehlo.custom_call")
    return [(call.attributes["call_target_name"].value, call) for call in calls]
