"""Looks for a cheaper term by enumeration: up to two new operations on the example's own parts."""

import contextlib
import itertools
import math
import time
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from xla_ml.rules.arithmetic import bits_of, compute
from xla_ml.rules.element_types import SIZE_TYPE, holds, is_integer, takes
from xla_ml.rules.examples import Example
from xla_ml.rules.samples import SCALAR, Samples, Value
from xla_ml.rules.terms import (
    COMPARISONS,
    CONSTANTS,
    ELEMENTWISE,
    SIZES,
    VARIABLES,
    Malformed,
    Term,
    call,
    cost,
    is_cheaper,
    operation_count,
)

# Beside those that the example has.
_ANY_TYPE = ("select", "not", "and", "or", "xor", *COMPARISONS, "is-finite", "negate", "abs")
_INTEGERS = ("add", "subtract", "minimum", "maximum", "clamp")
# Combinations are first compared on so many samples, all at once.
_FIRST_SAMPLES = 20
_MOST_HITS = 30
_MOST_CANDIDATES = 4


def search(example: Example, secs: float = math.inf) -> list[Term]:
    """Cheaper terms that agree with it on samples, the cheapest first."""
    term, found, deadline = example.term, [], time.perf_counter() + secs
    with np.errstate(all="ignore"), contextlib.suppress(Malformed):
        samples = Samples(example)
        for stage in _Search(samples).stages():
            for value in stage:
                if samples.is_target(value) and is_cheaper(value.term, term):
                    found.append(value.term)
                if time.perf_counter() > deadline:
                    break
            if found or time.perf_counter() > deadline:
                break
    return sorted(dict.fromkeys(found), key=lambda t: (cost(t), len(str(t))))[:_MOST_CANDIDATES]


class _Search:
    def __init__(self, samples: Samples) -> None:
        self._samples, self._example = samples, samples.example
        self._target = samples.target
        self._heads = {part.head for part in self._example.term.parts() if part.operands}
        self._parts = samples.parts(self._example.term)[1:]
        self._types = sorted({part.type for part in (*self._parts, self._target)} | {"pred"})
        self._sizes = _distinct(self._evaluated(self._size_terms(), SIZE_TYPE))
        constants = [v for t in self._types for v in self._evaluated(self._constants(t), t)]
        arrays = sorted((p for p in self._parts if p.shape is not None), key=lambda p: cost(p.term))
        self._atoms = _distinct([*arrays, *constants])
        self._shapes = [*dict.fromkeys(a.shape for a in (self._target, *arrays))]

    def stages(self) -> Iterator[Iterable[Value]]:
        atoms = self._atoms
        yield atoms
        yield itertools.chain(self._ending(atoms, atoms), self._moved(atoms, atoms, ends=True))
        if operation_count(self._example.term) >= 3:
            made = itertools.chain(self._beginning(), self._moved(atoms, atoms, ends=False))
            inner = _distinct([*atoms, *made])[len(atoms) :]
            yield itertools.chain(self._ending(inner, atoms), self._moved(inner, atoms, ends=True))

    def _evaluated(self, terms: Iterable[Term], type_: str) -> Iterator[Value]:
        return (self._samples.evaluate(term, type_) for term in terms)

    def _constants(self, type_: str) -> Iterator[Term]:
        leaves = self._example.leaves
        own = [Term(name) for name in leaves if name in CONSTANTS and leaves[name].type == type_]
        literals = ("false", "true") if type_ == "pred" else ("0", "1", "-1")
        yield from (Term(text) for text in literals if holds(type_, Term(text).value))
        yield from own
        if is_integer(type_):
            yield from (call("negate", a) for a in own)
            for name in ("add", "subtract", *self._heads & {"multiply"}):
                yield from (call(name, a, b) for a in own for b in (Term("1"), *own) if a != b)

    def _size_terms(self) -> Iterator[Term]:
        if self._samples.is_along_axis:
            leaves = self._example.leaves
            own = [Term(name) for name in leaves if name in SIZES]
            own += [
                call("size", name) for name in leaves if name in VARIABLES and leaves[name].extent
            ]
            yield from (Term("0"), *own)
            for name in ("subtract", "add"):
                yield from (call(name, a, b) for a, b in itertools.permutations(own, 2))

    def _operations(self) -> Iterator[tuple[str, str, list[str]]]:
        """Each head, with the types of its result and its operands."""
        labels = {
            known.type: name for name, known in self._example.leaves.items() if name not in SIZES
        }
        for type_ in self._types:
            names = [*_ANY_TYPE, *(_INTEGERS if is_integer(type_) else ())]
            for name in dict.fromkeys([*names, *sorted(self._heads & ELEMENTWISE.keys())]):
                if takes(name, type_):
                    result = "pred" if name in (*COMPARISONS, "is-finite") else type_
                    first = "pred" if name == "select" else type_
                    yield name, result, [first, *[type_] * (ELEMENTWISE[name] - 1)]
            for other in self._types:
                if other != type_ and other in labels:
                    yield f"to_{labels[other]}", other, [type_]

    def _beginning(self) -> Iterator[Value]:
        """One operation on atoms, less most of those that compute the same as another."""
        for shape in self._shapes:
            groups = _grouped(self._atoms, shape)
            for head, type_, types in self._operations():
                choices = [groups[own] for own in types]
                if head != "clamp" and all(choices):
                    rows = self._all_at_once(head, type_, choices)
                    flat = np.ascontiguousarray(rows.reshape(-1, rows.shape[-1]))
                    firsts = np.unique(flat.view(f"V{flat[0].nbytes}"), return_index=True)[1]
                    yield from self._chosen(head, type_, choices, np.sort(firsts))

    def _ending(self, newest: Sequence[Value], atoms: Sequence[Value]) -> Iterator[Value]:
        """One operation with an operand from `newest`, if its first samples are the target's."""
        target = self._target
        new, old = _grouped(newest, target.shape), _grouped(atoms, target.shape)
        wanted = np.resize(target.array, _FIRST_SAMPLES)
        for head, type_, types in self._operations():
            for place in range(len(types) if newest is not atoms else 1):
                choices = [(new if i == place else old)[own] for i, own in enumerate(types)]
                if type_ == target.type and all(choices):
                    hits = (self._all_at_once(head, type_, choices) == bits_of(wanted)).all(-1)
                    yield from self._chosen(head, type_, choices, np.flatnonzero(hits)[:_MOST_HITS])

    def _all_at_once(self, head: str, type_: str, choices: Sequence[Sequence[Value]]) -> np.ndarray:
        """It has an axis for each operand, and one for the samples."""
        operands = []
        for axis, values in enumerate(choices):
            shape = [-1 if i == axis else 1 for i in range(len(choices))]
            rows = [v.array.ravel()[:_FIRST_SAMPLES] for v in values]
            stacked = np.empty((len(rows), _FIRST_SAMPLES), rows[0].dtype)
            for i, row in enumerate(rows):
                stacked[i] = (
                    row if len(row) in (1, _FIRST_SAMPLES) else np.resize(row, _FIRST_SAMPLES)
                )
            operands.append(stacked.reshape(*shape, _FIRST_SAMPLES))
        return bits_of(compute(head.partition("_")[0], type_, operands, choices[-1][0].type))

    def _chosen(
        self, head: str, type_: str, choices: Sequence[Sequence[Value]], numbers: np.ndarray
    ) -> Iterator[Value]:
        for places in zip(*np.unravel_index(numbers, [*map(len, choices)]), strict=True):
            operands = [values[place] for values, place in zip(choices, places, strict=True)]
            if any(operand.shape is not None for operand in operands):
                yield self._samples.apply(head, type_, operands)

    def _moved(
        self, newest: Sequence[Value], atoms: Sequence[Value], ends: bool
    ) -> Iterator[Value]:
        """One operation that moves elements. If it `ends` the term, it has the target's shape."""
        target = self._target
        shapes = [target.shape] if ends else self._shapes
        for value in newest:
            if value.shape is None or (ends and value.type != target.type):
                continue
            for shape in shapes:
                for head, operands in self._moves_of(value, shape, atoms):
                    with contextlib.suppress(Malformed):
                        yield self._samples.apply(head, value.type, operands, shape)
        if ends and newest is atoms and any(head.startswith("iota") for head in self._heads):
            for name, known in self._example.leaves.items():
                if known.type == target.type and name not in SIZES and takes("iota", known.type):
                    sizes = self._size(target.shape)
                    yield from (
                        self._samples.apply(f"iota_{name}", target.type, [s]) for s in sizes
                    )

    def _size(self, length: Hashable) -> list[Value]:
        return [size for size in self._sizes if size.array[0, 0] == length]

    def _moves_of(
        self, x: Value, shape: Hashable, atoms: Sequence[Value]
    ) -> Iterator[tuple[str, list[Value]]]:
        if not self._samples.is_along_axis:
            for head in sorted(self._heads):
                if head.startswith("move") or (head == "reshape" and x.shape != shape):
                    yield head, [x]
            return
        assert isinstance(shape, int) and isinstance(x.shape, int)
        if SCALAR in (shape, x.shape):
            return
        arrays = [a for a in atoms if a.type == x.type and a.shape]
        scalars = [a for a in atoms if not a.shape]
        starts = [a for a in scalars if a.shape == SCALAR and is_integer(a.type)]
        for first in (size for size in self._sizes if size.array[0, 0] >= 0):
            start = int(first.array[0, 0])
            if start + shape <= x.shape != shape:
                yield from (("slice", [x, first, end]) for end in self._size(start + shape))
            if "pad" in self._heads and start + x.shape <= shape != x.shape:
                for high in self._size(shape - x.shape - start):
                    yield from (("pad", [x, a, first, high]) for a in scalars if a.type == x.type)
        for count in (1, 2, 3) if any(x is a for a in arrays) else (1,):
            for others in itertools.product(arrays[:8], repeat=count):
                if x.shape + sum(other.array.shape[1] for other in others) == shape:
                    yield "concatenate", [x, *others]
                    yield "concatenate", [*others, x]
        for start_ in starts:
            yield from (("dynamic-slice", [x, start_, size]) for size in self._size(shape))
            for other in arrays if "dynamic-update-slice" in self._heads else ():
                yield "dynamic-update-slice", [x, other, start_]
                yield "dynamic-update-slice", [other, x, start_]


def _distinct(values: Iterable[Value]) -> list[Value]:
    """The first of each that compute the same."""
    found: dict[Hashable, Value] = {}
    for value in values:
        found.setdefault((value.type, value.shape, value.array.tobytes()), value)
    return [*found.values()]


def _grouped(values: Iterable[Value], shape: Hashable) -> dict[str, list[Value]]:
    groups = defaultdict(list)
    for value in values:
        if value.shape in (None, shape):
            groups[value.type].append(value)
    return groups
