"""Keeps a function such as `acos` in one piece on its way to HLO, if stock XLA does.

jaxlib's converter writes some out as formulas that its CPU compiler computes in another way. Which
ones depends on the version, so the compiler is asked.
"""

import functools
from typing import Any

from xla_ml.jax import stablehlo

# Those that have an opcode in HLO.
_FUNCTIONS = {
    f"chlo.{name}": name for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "sinh")
}


def keep_whole(operations: list[Any]) -> list[Any]:
    """Replaces those of `operations` that need it, and returns the new list."""
    return [_as_opcode(op) if _needs_opcode(op) else op for op in operations]


def _needs_opcode(op: Any) -> bool:
    name = _FUNCTIONS.get(op.name)
    return name is not None and _is_native(name, str(op.results[0].type.element_type))


@functools.cache
def _is_native(name: str, element_type: str) -> bool:
    from jax._src.lib.mlir import ir

    array = f"tensor<2x{element_type}>"
    module = ir.Module.parse(
        f"func.func @main(%x: {array}) -> {array} {{"
        f' %y = "chlo.{name}"(%x) : ({array}) -> {array} return %y : {array} }}'
    )
    return f" {name}(" in stablehlo.compile_for_cpu(module).hlo_modules()[0].to_string()


def _as_opcode(op: Any) -> Any:
    from jax._src.lib.mlir import ir

    with ir.InsertionPoint(op), op.location:
        whole = ir.Operation.create(
            f"mhlo.{_FUNCTIONS[op.name]}", [op.results[0].type], [*op.operands]
        )
    stablehlo.replace(op, whole.results)
    return whole
