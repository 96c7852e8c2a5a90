"""Terms for Z3: an array is a function from an index to bits.

In a flat rule the index counts in row-major order. So a reshape does nothing, and a move is some
function of the index. In a rule along an axis it is the place on that axis. Neither has a rank.
"""

import functools
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import z3

from xla_ml.rules.element_types import SIZE_TYPE, Typing, holds, operand_types, width_of
from xla_ml.rules.smt_operations import Bits, apply, literal
from xla_ml.rules.terms import ALONG_AXIS, CONSTANTS, ELEMENTWISE, SIZES, Malformed, Term

# The compiler's kSizeLimit.
SIZE_LIMIT = 1 << 30
INDEX = z3.BitVecSort(width_of(SIZE_TYPE))
FIRST = z3.BitVecVal(0, INDEX)


class Arrays:
    def __init__(self, typing: Typing) -> None:
        self._typing = typing
        # What must be so for the terms to be valid HLO. The compiler checks it of each replacement.
        self.validity: list[Any] = []
        # The elements of each variable that were read.
        self.reads: dict[str, dict[int, Bits]] = defaultdict(dict)

    def variable(self, name: str) -> Any:
        return z3.Function(name, INDEX, z3.BitVecSort(width_of(self._typing[name])))

    def at(
        self, term: Term, type_: str, index: Any, given: Mapping[str, Bits] | None = None
    ) -> Bits:
        """`given` has the elements to take for variables, in a condition."""
        types = operand_types(term, type_, self._typing)
        if not term.operands:
            return (
                given[term.head] if given and term.head in given else self._leaf(term, type_, index)
            )
        if term.name == "size":
            return self._needed_length(term.operands[0])
        if term.name in ALONG_AXIS:
            return self._along_axis(term, type_, types, index)
        if term.name == "move":
            index = z3.Function(term.head, INDEX, INDEX)(index)
        operands = [
            self.at(*typed, index, given) for typed in zip(term.operands, types, strict=True)
        ]
        if term.name in ("move", "reshape"):
            return operands[0]
        return apply(term.name, type_, operands, types)

    def length(self, term: Term) -> Any | None:
        """Along the axis. A constant has none: it is as long as its user needs."""
        if term.is_fixed:
            return None
        if not term.operands:
            return self._bounded(z3.Const(f"size({term})", INDEX), 1)
        if term.name in ELEMENTWISE:
            first, *others = (n for n in map(self.length, term.operands) if n is not None)
            self.validity += [other == first for other in others]
            return first
        if term.name not in ALONG_AXIS:
            raise Malformed(f"{term.name} cannot be in a rule with slices, pads or the like")
        lengths, sizes = self._extents(term)
        if term.name == "slice":
            self.validity.append(sizes[1] <= lengths[0])
            return self._bounded(sizes[1] - sizes[0], 1)
        if term.name.startswith("dynamic"):
            self.validity.append((sizes or lengths)[-1] <= lengths[0])
            return self._bounded((sizes or lengths)[0], 1)
        return self._bounded(sum([*lengths, *sizes]), 1)

    def _leaf(self, term: Term, type_: str, index: Any) -> Bits:
        if term.is_literal:
            if not holds(type_, term.value):
                raise Malformed(f"{type_} cannot hold {term}")
            return literal(term.value, type_)
        if term.head in CONSTANTS + SIZES:
            return z3.BitVec(term.head, width_of(type_))
        element = self.variable(term.head)(index)
        return self.reads[term.head].setdefault(element.get_id(), element)

    def _bounded(self, size: Any, least: int) -> Any:
        self.validity.append(z3.And(least <= size, size < SIZE_LIMIT))
        return size

    def _needed_length(self, term: Term) -> Any:
        length = self.length(term)
        if length is None:
            raise Malformed(f"the constant {term} has no size; make it a variable")
        return length

    def _extents(self, term: Term) -> tuple[list[Any], list[Any]]:
        """The lengths of its arrays, and its sizes."""
        operands = [*zip(term.operands, term.roles, strict=True)]
        if not all(operand.is_fixed for operand, role in operands if role == "#"):
            raise Malformed(f"the sizes of {term} must be known when compiling")
        return (
            [self._needed_length(o) for o, role in operands if role == "A"],
            [self._bounded(self.at(o, SIZE_TYPE, FIRST), 0) for o, role in operands if role == "#"],
        )

    def _along_axis(self, term: Term, type_: str, types: list[str], index: Any) -> Bits:
        reads = [functools.partial(self.at, *t) for t in zip(term.operands, types, strict=True)]
        lengths, sizes = self._extents(term)

        def placed(read: Any, start: Any, length: Any, elsewhere: Bits) -> Bits:
            is_inside = z3.And(start <= index, index < start + length)
            return z3.If(is_inside, read(index - start), elsewhere)

        def clamped(operand: int, room: Any) -> Any:
            start = apply("to", SIZE_TYPE, [reads[operand](FIRST)], [types[operand]])
            is_before = start < 0 if types[operand][0] == "s" else False
            return z3.If(is_before, FIRST, z3.If(z3.UGT(start, room), room, start))

        if term.name == "iota":
            return apply("to", type_, [index], [SIZE_TYPE])
        if term.name == "slice":
            return reads[0](index + sizes[0])
        if term.name == "pad":
            return placed(reads[0], sizes[0], lengths[0], reads[1](FIRST))
        if term.name == "dynamic-slice":
            return reads[0](index + clamped(1, lengths[0] - sizes[0]))
        result = reads[0](index)
        if term.name == "dynamic-update-slice":
            return placed(reads[1], clamped(2, lengths[0] - lengths[1]), lengths[1], result)
        for i in range(1, len(reads)):
            result = placed(reads[i], sum(lengths[:i]), lengths[i], result)
        return result
