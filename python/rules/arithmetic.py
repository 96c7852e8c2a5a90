"""The elementwise operations in NumPy, to screen candidates before the prover sees them.

Like the prover, it knows nothing of float arithmetic: that gives some value that depends on the
operands. A complex number is a label. An error here can only lose a rule.
"""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from xla_ml.rules.element_types import limits_of, width_of

Array = np.ndarray

FLOATS = (0.0, -0.0, 1.0, -1.0, np.nan, -np.nan, np.inf, -np.inf, 0.5, -2.5, 3.0, 1e-40, 1e30)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_PLAIN: dict[str, Callable[..., Array]] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "select": np.where,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "abs": np.abs,
    "negate": np.negative,
    "is-finite": np.isfinite,
}
_OF_INTEGERS: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "sign": np.sign,
    "remainder": lambda x, y: np.where(y == 0, x, np.fmod(x, y)),
    "divide": lambda x, y: np.where(y == 0, ~(x & y), (x - np.fmod(x, y)) // y),
    "shift-left": lambda x, y: (bits_of(x) << bits_of(y)).view(x.dtype),
    "shift-right-logical": lambda x, y: (bits_of(x) >> bits_of(y)).view(x.dtype),
    "shift-right-arithmetic": lambda x, y: (_signed(x) >> _signed(y)).view(x.dtype),
}


def dtype_of(type_: str) -> np.dtype:
    kind = {"s": "i", "u": "u", "f": "f"}.get(type_[0])
    return np.dtype(f"{kind}{width_of(type_) // 8}" if kind else "?" if type_ == "pred" else "u8")


def bits_of(x: Array) -> Array:
    return x.view(f"u{x.itemsize}")


def compute(name: str, type_: str, operands: Sequence[Array], source: str) -> Array:
    """`source` is the type of the last operand."""
    if name == "clamp":
        raised = compute("maximum", type_, operands[:2], source)
        return compute("minimum", type_, [raised, operands[2]], source)
    if name == "to":
        return _converted(operands[0], source, type_)
    if name in _PLAIN and (source[0] != "c" or name == "select"):
        return _PLAIN[name](*operands)
    if source[0] in "su":
        return _OF_INTEGERS[name](*operands)
    unknown = _unknown(name, type_, operands)
    if name not in ("maximum", "minimum"):
        return unknown
    x, y = operands if name == "maximum" else (-operands[0], -operands[1])
    chosen = np.where(x < y, operands[1], operands[0])
    return np.where((x < y) | (y < x) | (y == -np.inf), chosen, unknown)


def _signed(x: Array) -> Array:
    return x.view(f"i{x.itemsize}")


def _unknown(name: str, type_: str, operands: Sequence[Array]) -> Array:
    mixed = np.array(zlib.crc32(name.encode()), np.uint64)
    for operand in operands:
        mixed = (mixed ^ bits_of(operand)) * _ODD
        mixed = mixed ^ mixed >> np.uint64(32)
    if type_[0] == "f":
        return np.array(FLOATS, dtype_of(type_))[mixed % np.uint64(len(FLOATS))]
    return mixed % np.uint64(2) == 0 if type_ == "pred" else mixed.astype(dtype_of(type_))


def _converted(x: Array, source: str, target: str) -> Array:
    if source != target and ("c" in (source[0], target[0]) or source[0] == target[0] == "f"):
        return _unknown(f"{source} {target}", target, [x])
    plain = x.astype(dtype_of(target))
    if source[0] != "f" or target[0] not in "su":
        return plain
    least, most = (plain.dtype.type(limit) for limit in limits_of(target))
    return np.where(
        x != x, plain ^ plain, np.where(x <= least, least, np.where(x >= most, most, plain))
    )
