"""Tells a replacement that needs its whole example from one that a smaller subgraph shows too."""

import contextlib
from collections.abc import Iterator

import numpy as np

from xla_ml.rules.arithmetic import bits_of
from xla_ml.rules.examples import Example, Known
from xla_ml.rules.samples import Samples, Value
from xla_ml.rules.terms import Malformed, Term, is_cheaper


def is_minimal(example: Example, replacement: Term) -> bool:
    samples = Samples(example)
    parts = samples.parts(example.term)[1:]
    if _keeps_root(samples, parts, replacement):
        return False
    name = example.unused_variable
    if name is None:
        return True
    for part in (part for part in parts if part.term.operands):
        sides = [side.replacing(part.term, Term(name)) for side in (example.term, replacement)]
        for known in _bounds(part):
            with contextlib.suppress(Malformed):
                smaller = Samples(example.with_term(sides[0], **{name: known}))
                if is_cheaper(sides[1], sides[0]) and smaller.agree(sides[1]):
                    return False
    return True


def _keeps_root(samples: Samples, parts: list[Value], replacement: Term) -> bool:
    """Whether it only puts equal operands under the same operation."""
    term = samples.example.term
    if replacement.head != term.head or len(replacement.operands) != len(term.operands):
        return False
    arrays = {value.term: bits_of(value.array) for value in (*parts, *samples.parts(replacement))}
    return all(
        old == new or (old in arrays and new in arrays and np.array_equal(arrays[old], arrays[new]))
        for old, new in zip(term.operands, replacement.operands, strict=True)
    )


def _bounds(part: Value) -> Iterator[Known]:
    """None at all, and then those of its samples."""
    extent = part.shape if isinstance(part.shape, int) else -1
    yield Known.anything(part.type, extent)
    numbers = part.array[part.array == part.array]
    if numbers.size:
        number = float if part.type[0] == "f" else int
        low, high = number(numbers.min()), number(numbers.max())
        yield Known(part.type, low, high, numbers.size < part.array.size, extent)
