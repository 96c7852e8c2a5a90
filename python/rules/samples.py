"""Values for an example's leaves, on which to try the terms that might replace it."""

import math
import random
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from xla_ml.rules.arithmetic import FLOATS, Array, bits_of, compute, dtype_of
from xla_ml.rules.element_types import SIZE_TYPE, holds, operand_types, type_of
from xla_ml.rules.examples import Example, Known
from xla_ml.rules.terms import ALONG_AXIS, ELEMENTWISE, VARIABLES, Malformed, Term, is_along_axis

# Over all of an array's samples.
_ELEMENTS = 192
_LEAST_SAMPLES = 24
# Stands for any size, in a rule with moves.
_FLAT_LENGTH = 3
SCALAR = 0


class Value(NamedTuple):
    term: Term
    type: str
    # A length along the axis, or else the same for arrays of the same dimensions. A constant's is
    # None, since it fits any.
    shape: Hashable
    # A row for each sample.
    array: Array


class Samples:
    def __init__(self, example: Example) -> None:
        self.example, self._typing = example, example.typing
        self.is_along_axis = is_along_axis(example.term)
        self._draws = random.Random(0)
        self._rows = np.random.default_rng(0)
        moves = dict.fromkeys(p.head for p in example.term.parts() if p.name == "move")
        self._length = _FLAT_LENGTH if moves else 1
        longest = (
            max(known.extent for known in example.leaves.values()) if self.is_along_axis else 0
        )
        self.count = max(_ELEMENTS // max(longest, self._length), _LEAST_SAMPLES)
        self._moves = {
            m: self._rows.integers(0, self._length, (self.count, self._length)) for m in moves
        }
        self._leaves = {name: self._draw(name, known) for name, known in example.leaves.items()}
        # What the example tells of the dimensions of its reshapes and moves.
        self._shapes: dict[Hashable, Hashable] = {}
        type_ = type_of(example.term, self._typing)
        assert type_ is not None
        if not self.is_along_axis:
            self._note_shapes(example.term, SCALAR)
        with np.errstate(all="ignore"):
            self.target = self.evaluate(example.term, type_)

    def agree(self, term: Term) -> bool:
        try:
            with np.errstate(all="ignore"):
                return self.is_target(self.evaluate(term, self.target.type, self.target.shape))
        except Malformed:
            return False

    def is_target(self, value: Value) -> bool:
        fits = value.type == self.target.type and value.shape in (None, self.target.shape)
        return fits and bool((bits_of(value.array) == bits_of(self.target.array)).all())

    def parts(self, term: Term) -> list[Value]:
        """Of a term that could replace the example's, from the root on. Sizes are left out."""

        def visit(part: Term, type_: str, needed: Hashable) -> Iterator[Value]:
            yield (value := self.evaluate(part, type_, needed))
            types = operand_types(part, type_, self._typing)
            inner = self._needed_below(part, value.shape)
            for operand, own, role in zip(part.operands, types, part.roles, strict=True):
                yield from () if role == "#" else visit(operand, own, inner)

        with np.errstate(all="ignore"):
            return [*visit(term, self.target.type, self.target.shape)]

    def evaluate(self, term: Term, type_: str, needed: Hashable = None) -> Value:
        """A reshape takes the `needed` shape."""
        types = operand_types(term, type_, self._typing)
        if term.is_literal and holds(type_, term.value):
            return Value(term, type_, None, np.full((1, 1), term.value, dtype_of(type_)))
        if term.head in self._leaves:
            return self._leaves[term.head]
        if not term.operands or term.name == "same":
            raise Malformed(f"the example has no {term}")
        inner = self._needed_below(term, needed)
        operands = [
            self.evaluate(*typed, inner) for typed in zip(term.operands, types, strict=True)
        ]
        if term.name == "reshape" and needed is None:
            needed = self._shapes.get(term)
        return self.apply(term.head, type_, operands, needed)

    def apply(
        self, head: str, type_: str, operands: Sequence[Value], needed: Hashable = None
    ) -> Value:
        term, first = Term(head, tuple(operand.term for operand in operands)), operands[0]
        shapes = {operand.shape for operand in operands} - {None}
        if term.name in ELEMENTWISE and len(shapes) <= 1:
            array = compute(term.name, type_, [o.array for o in operands], operands[-1].type)
            return Value(term, type_, shapes.pop() if shapes else None, array)
        if self.is_along_axis and term.name in (*ALONG_AXIS, "size"):
            return _along_axis(term, type_, operands)
        if term.name == "reshape" and shapes and needed is not None and not self.is_along_axis:
            return Value(term, type_, needed, first.array)
        if head in self._moves and first.shape == self._shapes[head, "operand"]:
            moved = np.take_along_axis(first.array, self._moves[head], 1)
            return Value(term, type_, self._shapes[head], moved)
        raise Malformed(f"the dimensions of {term} do not fit")

    def _needed_below(self, term: Term, needed: Hashable) -> Hashable:
        return needed if term.name in ELEMENTWISE else self._shapes.get((term.head, "operand"))

    def _note_shapes(self, term: Term, shape: Hashable) -> None:
        if term.name == "reshape":
            self._shapes[term] = shape
            shape = self._own_shape(term.operands[0], term)
        elif term.name == "move":
            self._shapes[term.head] = shape
            own = self._own_shape(term.operands[0], term.head)
            shape = self._shapes.setdefault((term.head, "operand"), own)
        for operand in term.operands:
            self._note_shapes(operand, shape)

    def _own_shape(self, term: Term, otherwise: Hashable) -> Hashable:
        if term.head in VARIABLES:
            return self.example.leaves[term.head].extent
        for operand in term.operands if term.name in ELEMENTWISE else ():
            if (own := self._own_shape(operand, None)) is not None:
                return own
        return self._shapes.get(term if term.name == "reshape" else term.head, otherwise)

    def _draw(self, name: str, known: Known) -> Value:
        dtype = dtype_of(known.type)
        if name not in VARIABLES:
            value = 7 if known.type[0] == "c" else np.nan if known.may_be_nan else known.high
            with np.errstate(all="ignore"):
                return Value(Term(name), known.type, None, np.full((1, 1), value, dtype))
        with np.errstate(all="ignore"):
            pool = np.array(self._pool(known), dtype)
        length = max(known.extent, 1) if self.is_along_axis else self._length
        return Value(
            Term(name), known.type, known.extent, self._rows.choice(pool, (self.count, length))
        )

    def _pool(self, known: Known) -> list[int | float]:
        """Values at which something changes, and some others."""
        if known.type[0] == "c":
            return [*range(9)]
        others = [k for k in self.example.leaves.values() if k.type in (known.type, SIZE_TYPE)]
        edges = {b for k in others for b in (k.low, k.high, k.extent) if math.isfinite(b)}
        near = [
            sign * edge + step
            for edge in sorted(edges)
            for sign in (1, -1)
            for step in (-1, 0, 0, 1)
        ]
        if known.type[0] == "f":
            near += 2 * [*FLOATS, known.low, known.high]
        else:
            near += 3 * [-2, -1, 0, 1, 2, 3]
            near += [self._draws.randint(int(known.low), int(known.high)) for _ in range(4)]
            near += [self._draws.randint(-99, 99) for _ in range(8)]
        return [x for x in near if known.low <= x <= known.high or (x != x and known.may_be_nan)]


def _along_axis(term: Term, type_: str, operands: Sequence[Value]) -> Value:
    roles = [*zip(operands, term.roles, strict=True)]
    arrays = [operand.array for operand, role in roles if role == "A"]
    sizes = [int(operand.array[0, 0]) for operand, role in roles if role == "#"]
    fitting = {"#": (None,), ".": (None, SCALAR)}
    if min(sizes, default=0) < 0 or not all(
        operand.shape in fitting[role] if role in fitting else operand.shape
        for operand, role in roles
    ):
        raise Malformed(f"the operands of {term} do not fit")
    if term.name == "size":
        return Value(term, type_, None, np.full((1, 1), operands[0].shape))
    rows = max(len(operand.array) for operand in operands)
    arrays = [np.broadcast_to(array, (rows, array.shape[1])) for array in arrays]
    length = arrays[0].shape[1] if arrays else 0
    part = arrays[1].shape[1] if len(arrays) == 2 else max(sizes, default=0)
    if part > (length if "slice" in term.name else _ELEMENTS):
        raise Malformed(f"{term} is too long")
    if term.name == "iota":
        result = np.arange(part, dtype=dtype_of(type_))[None]
    elif term.name == "slice":
        result = arrays[0][:, sizes[0] : sizes[1]]
    elif term.name == "concatenate":
        result = np.concatenate(arrays, 1)
    elif term.name == "pad":
        low, high = (np.broadcast_to(operands[1].array, (rows, size)) for size in sizes)
        result = np.concatenate([low, arrays[0], high], 1)
    else:
        start = operands[term.roles.index(".")].array.astype(float).clip(0, length - part)
        places = np.broadcast_to(start.astype(int) + np.arange(part), (rows, part))
        if term.name == "dynamic-slice":
            result = np.take_along_axis(arrays[0], places, 1)
        else:
            np.put_along_axis(result := arrays[0].copy(), places, arrays[1], 1)
    if not result.size:
        raise Malformed(f"{term} is empty")
    return Value(term, type_, result.shape[1], result)
