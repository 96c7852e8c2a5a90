"""What XLA's elementwise operations do to the bits of one element, for Z3.

Float arithmetic is only known to be a function. So no rule can rest on how it rounds, or on which
NaN it gives.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import z3

from xla_ml.rules.element_types import is_integer, limits_of, width_of

Bits = Any

# XLA's kernels read a denormal as 0, and its constant folder does not. A rule must hold for both.
FLUSHES = z3.Bool("flushes")


def literal(value: int | float, type_: str) -> Bits:
    if type_[0] == "f":
        return z3.simplify(z3.fpToIEEEBV(z3.FPVal(float(value), _sort(type_))))
    return z3.BitVecVal(value, width_of(type_))


def apply(name: str, type_: str, operands: Sequence[Bits], types: Sequence[str]) -> Bits:
    """`type_` is the result's, and `types` are those of the operands."""
    if name == "select":
        return z3.If(operands[0] == 1, *operands[1:])
    if name == "same":
        return _bit(operands[0] == operands[1])
    if name == "clamp" and type_[0] == "f":
        low, x, high = operands
        raised = _extremum("maximum", type_, low, x, "raise")
        return _extremum("minimum", type_, raised, high, "lower")
    if name == "clamp":
        raised = apply("maximum", type_, operands[:2], types)
        return apply("minimum", type_, [raised, operands[2]], types)
    if name == "to":
        known = _converted(operands[0], types[0], type_)
    elif types[0][0] == "f":
        known = _of_floats(name, types[0], *operands)
    else:
        known = None if types[0][0] == "c" else _of_integers(name, types[0], *operands)
    return _unknown(f"{name} {types[0]} {type_}", type_, operands) if known is None else known


def _unknown(name: str, type_: str, operands: Sequence[Bits]) -> Bits:
    sorts = [operand.sort() for operand in operands]
    return z3.Function(name, *sorts, z3.BitVecSort(width_of(type_)))(*operands)


def _bit(truth: Any) -> Bits:
    return z3.If(truth, z3.BitVecVal(1, 1), z3.BitVecVal(0, 1))


def _of_integers(name: str, type_: str, x: Bits, y: Bits = None) -> Bits:
    is_signed = type_[0] == "s"
    less = operator.lt if is_signed else z3.ULT
    zero = literal(0, type_)
    meanings: dict[str, Callable[[], Bits]] = {
        "abs": lambda: z3.If(less(x, zero), -x, x),
        "add": lambda: x + y,
        "and": lambda: x & y,
        "divide": lambda: z3.If(y == 0, ~zero, x / y if is_signed else z3.UDiv(x, y)),
        "eq": lambda: _bit(x == y),
        "le": lambda: _bit(z3.Not(less(y, x))),
        "lt": lambda: _bit(less(x, y)),
        "maximum": lambda: z3.If(less(x, y), y, x),
        "minimum": lambda: z3.If(less(x, y), x, y),
        "multiply": lambda: x * y,
        "ne": lambda: _bit(x != y),
        "negate": lambda: -x,
        "not": lambda: ~x,
        "or": lambda: x | y,
        "remainder": lambda: z3.If(y == 0, x, z3.SRem(x, y) if is_signed else z3.URem(x, y)),
        # Z3 too reads the count as unsigned, and shifts all bits out past the width.
        "shift-left": lambda: x << y,
        "shift-right-arithmetic": lambda: x >> y,
        "shift-right-logical": lambda: z3.LShR(x, y),
        "sign": lambda: z3.If(x == 0, zero, z3.If(less(x, zero), ~zero, zero + 1)),
        "subtract": lambda: x - y,
        "xor": lambda: x ^ y,
    }
    return meanings[name]()


def _sort(type_: str) -> Any:
    return z3.Float32() if type_ == "f32" else z3.Float64()


def _read(x: Bits, type_: str) -> Any:
    number = z3.fpBVToFP(x, _sort(type_))
    return z3.If(z3.And(FLUSHES, z3.fpIsSubnormal(number)), z3.fpPlusZero(_sort(type_)), number)


def _of_floats(name: str, type_: str, x: Bits, y: Bits = None) -> Bits | None:
    sign = 1 << width_of(type_) - 1
    comparisons = {"eq": z3.fpEQ, "ne": z3.fpNEQ, "lt": z3.fpLT, "le": z3.fpLEQ}
    if name in comparisons:
        return _bit(comparisons[name](_read(x, type_), _read(y, type_)))
    if name in ("negate", "abs"):
        return x ^ sign if name == "negate" else x & sign - 1
    if name == "is-finite":
        return _bit(z3.ULT(x & sign - 1, literal(float("inf"), type_)))
    return _extremum(name, type_, x, y, name) if name in ("maximum", "minimum") else None


def _extremum(name: str, type_: str, x: Bits, y: Bits, otherwise: str) -> Bits:
    """XLA's code generators and flags disagree on a NaN, on two zeros and on a denormal."""
    # LLVM drops the operation, where that is written with a constant.
    if name == otherwise and z3.eq(
        y, literal(float("-inf" if name == "maximum" else "inf"), type_)
    ):
        return x
    a, b = (z3.fpBVToFP(side, _sort(type_)) for side in (x, y))
    is_plain = z3.And(
        *(z3.Not(z3.Or(z3.fpIsNaN(side), z3.fpIsSubnormal(side))) for side in (a, b)),
        z3.Or(x == y, z3.fpNEQ(a, b)),
    )
    chosen = z3.If(z3.fpLT(a, b) == (name == "maximum"), y, x)
    return z3.If(is_plain, chosen, _unknown(f"{otherwise} {type_}", type_, [x, y]))


def _converted(x: Bits, source: str, target: str) -> Bits | None:
    if source == target:
        return x
    if source[0] == "c" or target[0] == "c" or source[0] == target[0] == "f":
        return None
    if target == "pred":
        return apply("ne", target, [x, literal(0, source)], [source])
    if source[0] == "f":
        return _saturated(_read(x, source), target)
    if source == "pred":
        return z3.If(x == 1, literal(1, target), literal(0, target))
    if not is_integer(target):
        rounded = z3.fpSignedToFP if source[0] == "s" else z3.fpUnsignedToFP
        return z3.fpToIEEEBV(rounded(z3.RNE(), x, _sort(target)))
    added = width_of(target) - width_of(source)
    if added <= 0:
        return z3.Extract(width_of(target) - 1, 0, x)
    return z3.SignExt(added, x) if source[0] == "s" else z3.ZeroExt(added, x)


def _saturated(number: Any, target: str) -> Bits:
    least, most = limits_of(target)
    truncated = z3.fpToSBV if target[0] == "s" else z3.fpToUBV
    result = truncated(z3.RTZ(), number, z3.BitVecSort(width_of(target)))
    for test, bound, end in ((z3.fpLEQ, least, least), (z3.fpGEQ, most + 1, most)):
        is_past = test(number, z3.FPVal(float(bound), number.sort()))
        result = z3.If(is_past, literal(end, target), result)
    return z3.If(z3.fpIsNaN(number), literal(0, target), result)
