"""Says whether a plan's outputs are allowed. No tolerance here depends on the program.

Each element must be stock XLA's, or the right one. A program has to be written so that this can be
asked: its sums are exact in any order or well-conditioned, and no inexact product feeds an add.
"""

import enum
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from inputs import is_complex, is_float

Arrays = list[np.ndarray]

NO_SIMPLIFIER = {"xla_disable_hlo_passes": "algsimp"}
TOLERANCES = {"float64": 1e-11, "float32": 1e-4, "float16": 2e-3, "bfloat16": 1.6e-2}


class Rule(enum.Enum):
    """When two floats are the same. Under each, any NaN equals any other."""

    BITS = enum.auto()
    # Out of a sum, a dot or a maximum, a zero may have either sign, and a denormal may be flushed.
    VALUES = enum.auto()
    # Within the type's tolerance, of the value or of 1, whichever is larger.
    CLOSE = enum.auto()


@dataclass(frozen=True)
class Part:
    """A function, which traces the same each time, with its arguments."""

    name: str
    function: Callable[..., Any]
    arguments: Sequence[np.ndarray]
    rule: Rule
    # From the arguments, each result that is right. Without it, that is the function as written.
    right: Callable[..., Sequence[Any]] | None = None
    # The same function, in a form that XLA computes rightly where it may not the first.
    spelled_out: Callable[..., Any] | None = None


@dataclass(frozen=True)
class Program:
    """Parts that share nothing but a module."""

    parts: Sequence[Part]
    # For `jit`.
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def arguments(self) -> Arrays:
        """Copies, since one may be donated."""
        return [array.copy() for part in self.parts for array in part.arguments]

    def function(self, *arguments: Any) -> list[list[Any]]:
        """The arrays of each part's result."""
        rest = iter(arguments)
        results = (part.function(*(next(rest) for _ in part.arguments)) for part in self.parts)
        return [jax.tree.leaves(result) for result in results]


class Oracle:
    """`stock` has stock XLA's arrays for each part, from the runtime that will run the plans."""

    def __init__(self, program: Program, stock: list[Arrays]) -> None:
        self._parts = [_Allowed(*pair) for pair in zip(program.parts, stock, strict=True)]

    def mismatch(self, outputs: list[Arrays]) -> str:
        """Empty if there is none."""
        found = (part.mismatch(got) for part, got in zip(self._parts, outputs, strict=True))
        return "; ".join(filter(None, found))


class _Allowed:
    """The right results are slow to get, so each waits until an element needs it."""

    def __init__(self, part: Part, stock: Arrays) -> None:
        self._part, self._stock = part, stock
        self._function = part.spelled_out or part.function

    def mismatch(self, outputs: Arrays) -> str:
        for number, (got, stock) in enumerate(zip(outputs, self._stock, strict=True)):
            name = f"{self._part.name}, output {number}"
            if (got.shape, got.dtype) != (stock.shape, stock.dtype):
                return f"{name}: {got.dtype}{list(got.shape)} for {stock.dtype}{list(stock.shape)}"
            wrong, wanted = np.ones(got.shape, bool), []
            for result in self._results():
                wanted.append(result[number])
                wrong &= ~same(got, result[number], self._part.rule)
                if not wrong.any():
                    break
            else:
                at = tuple(map(int, np.argwhere(wrong)[0]))
                first, *others = (str(array[at].item()) for array in wanted)
                right = " or ".join(dict.fromkeys(others))
                return (
                    f"{name}: {wrong.sum()} of {wrong.size} differ; {list(at)} is "
                    f"{got[at].item()}, stock XLA's is {first}, and the right one {right}"
                )
        return ""

    def _results(self) -> Iterator[Arrays]:
        yield self._stock
        if self._part.right:
            yield from map(as_arrays, self._part.right(*self._part.arguments))
        else:
            yield self._op_by_op
            yield self._unsimplified

    @functools.cached_property
    def _op_by_op(self) -> Arrays:
        with jax.enable_x64(True), jax.disable_jit():
            return as_arrays(self._function(*map(jnp.asarray, self._part.arguments)))

    @functools.cached_property
    def _unsimplified(self) -> Arrays:
        jitted = jax.jit(self._function, compiler_options=NO_SIMPLIFIER)
        with jax.enable_x64(True):
            try:
                return as_arrays(jitted(*self._part.arguments))
            # XLA's back end counts on the simplifier to remove some operations.
            except jax.errors.JaxRuntimeError:
                return self._op_by_op


def as_arrays(result: Any) -> Arrays:
    return [np.array(leaf) for leaf in jax.tree.leaves(result)]


def same(got: np.ndarray, want: np.ndarray, rule: Rule) -> np.ndarray:
    """For each element."""
    if is_complex(got.dtype):
        return same(got.real, want.real, rule) & same(got.imag, want.imag, rule)
    if not is_float(got.dtype):
        return got == want
    with np.errstate(all="ignore"):
        a, b = got.astype(np.float64), want.astype(np.float64)
        equal = a == b
        if rule is Rule.BITS:
            equal &= np.signbit(a) == np.signbit(b)
        elif rule is Rule.VALUES:
            # f16 is computed in f32, where its denormals are normal.
            least = float(np.finfo(np.float64 if got.itemsize == 8 else np.float32).tiny)
            equal |= (abs(a) < least) & (abs(b) < least)
        else:
            bound = TOLERANCES[got.dtype.name] * np.maximum(abs(b), 1)
            equal |= np.isfinite(b) & (abs(a - b) <= bound)
    return equal | (np.isnan(a) & np.isnan(b))
