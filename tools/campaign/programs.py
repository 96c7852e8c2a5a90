"""Small programs of operations at random, with the shapes, types and indices that break compilers.

The corpus has what people run. These are for what they seldom do.
"""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xla_ml.compiler.worker import Subject
from xla_ml.corpus.arguments import folder_of, write_arguments
from xla_ml.files import write_bytes

_TYPES = ["int32"] * 6 + ["float32"] * 8 + ["float64"] * 2 + ["int8", "uint32", "int64"]
_TYPES += ["bfloat16", "float16", "complex64"]
_SIZES = [1, 2, 2, 3, 3, 4, 5, 8, 8, 16, 17, 33, 64, 130]
_MOST_ELEMENTS = 1 << 17


class _Writer:
    """Draws while JAX traces. `indices` are run-time values, some of them out of range."""

    def __init__(self, draw: Random, indices: Array) -> None:
        self.draw, self._indices = draw, indices
        self.depth = 0

    def index(self) -> Any:
        return self._indices[self.draw.randrange(len(self._indices))]

    def start(self, room: int) -> Any:
        return self.index() if self.draw.random() < 0.5 else np.int32(self.draw.randint(0, room))

    def axis(self, x: Array) -> int:
        return self.draw.randrange(x.ndim)

    def chain(self, x: Array, most: int) -> list[Array]:
        values = [x]
        for _ in range(self.draw.randint((most + 1) // 2, most)):
            y = self.draw.choice(_OPERATIONS)(self, values[-1], self.draw.choice(values))
            if 0 < y.size <= _MOST_ELEMENTS and y.ndim <= 8:
                values.append(jnp.atleast_1d(y).astype(x.dtype))
        return values

    def body(self) -> Callable[[Array], Array]:
        """A function that keeps its argument's shape, and is the same each time it is traced."""
        seed = self.draw.random()

        def apply(x: Array) -> Array:
            inner = _Writer(Random(seed), self._indices)
            inner.depth = self.depth + 1
            return _like(inner.chain(x, 2)[-1], x)

        return apply


def _is_exact(x: Array) -> bool:
    return jnp.issubdtype(x.dtype, jnp.integer)


def _is_ordered(x: Array) -> bool:
    return not jnp.iscomplexobj(x)


def _like(x: Array, other: Array) -> Array:
    return x if x.shape == other.shape else jnp.resize(x, other.shape)


def _tame(x: Array) -> Array:
    return x if _is_exact(x) else x / (1 + abs(x))


def _arithmetic(w: _Writer, x: Array, other: Array) -> Array:
    choices = [jnp.add, jnp.subtract, jnp.subtract, jnp.multiply]
    choices += [jnp.maximum] if _is_ordered(x) else []
    return w.draw.choice(choices)(x, _like(other, x) + 1)


def _function(w: _Writer, x: Array, _: Array) -> Array:
    if _is_exact(x):
        return w.draw.choice([lambda: x ^ 5, lambda: x // 3, lambda: x % 7, lambda: x >> 1])()
    return w.draw.choice([jnp.tanh, jnp.sin, jnp.exp, jnp.square])(_tame(x))


def _reshape(w: _Writer, x: Array, _: Array) -> Array:
    first = w.draw.choice([n for n in range(1, 9) if x.size % n == 0])
    return x.reshape(w.draw.choice([(first, -1), (-1, first), (-1,), (1, *x.shape), (*x.shape, 1)]))


def _transpose(w: _Writer, x: Array, _: Array) -> Array:
    return x.transpose(w.draw.sample(range(x.ndim), x.ndim))


def _move(w: _Writer, x: Array, _: Array) -> Array:
    axis = w.axis(x)
    size, edges = x.shape[axis], [(0, 0, 0)] * x.ndim
    edges[axis] = w.draw.randint(0, 2), w.draw.randint(-1, 2), w.draw.randint(0, 1)
    return w.draw.choice(
        [
            lambda: jnp.flip(x, axis),
            lambda: jnp.roll(x, w.start(size), axis),
            lambda: lax.slice_in_dim(x, w.draw.randrange(size), size, w.draw.randint(1, 2), axis),
            lambda: jnp.concatenate([x, -x], axis),
            lambda: jnp.stack([x, x + 1, x * x][: w.draw.randint(2, 3)], -1),
            lambda: lax.pad(x, np.array(1, x.dtype), edges),
        ]
    )()


def _window(w: _Writer, x: Array, _: Array) -> Array:
    sizes = [w.draw.randint((size + 1) // 2, size) for size in x.shape]
    starts = [w.start(size - kept) for size, kept in zip(x.shape, sizes, strict=True)]
    return lax.dynamic_slice(x, starts, sizes, allow_negative_indices=False)


def _update(w: _Writer, x: Array, other: Array) -> Array:
    """Writes a part of an array over another part of it, which XLA may do in place."""
    axis = w.axis(x)
    kept = max(x.shape[axis] - w.draw.randint(1, 2), 1)
    part = lax.slice_in_dim(x, 0, kept, axis=axis)
    part = w.draw.choice([part, part, part * 2, jnp.flip(part, axis), _like(other, part)])
    return lax.dynamic_update_slice_in_dim(x, part, w.start(x.shape[axis] - kept), axis)


def _index(w: _Writer, x: Array, _: Array) -> Array:
    rows = jnp.stack([w.index() for _ in range(w.draw.randint(1, 5))])
    taken = jnp.take(x, rows, 0, mode="clip")
    return w.draw.choice([taken, x.at[rows].add(taken, mode=w.draw.choice(["drop", "clip"]))])


def _reduce(w: _Writer, x: Array, _: Array) -> Array:
    axes = w.draw.sample(range(x.ndim), w.draw.choice([1, 1, x.ndim]))
    folds: list[Any] = [jnp.sum, jnp.sum, jnp.max, jnp.min]
    fold = w.draw.choice(folds) if _is_ordered(x) else jnp.sum
    folded = fold(x, tuple(axes), keepdims=True).astype(x.dtype)
    return _tame(w.draw.choice([folded, folded.squeeze(axes), x - folded]))


def _pairs(w: _Writer, x: Array, _: Array) -> Array:
    rows = x.reshape(-1, x.shape[-1])[:200, :8]
    return _tame(jnp.square(rows[:, None] - rows).sum(-1, x.dtype)).sum(w.draw.randrange(2))


def _product(w: _Writer, x: Array, other: Array) -> Array:
    axis = w.axis(x)
    weights = jnp.resize(other, (x.shape[axis], *w.draw.choice([(), (2,), (3,), (17,), (40,)])))
    if x.ndim > 2 and x.shape[-2] < 20 and w.draw.random() < 0.5:
        return _tame(x @ x.swapaxes(-1, -2))
    return _tame(jnp.tensordot(x, weights, (axis, 0)))


def _convolve(w: _Writer, x: Array, other: Array) -> Array:
    if x.dtype.name not in ("float32", "float64") or x.ndim < 2:
        return x
    images = x.reshape(-1, 1, *x.shape[-2:])
    kernel = jnp.resize(other, (w.draw.randint(1, 2), 1, w.draw.randint(1, 3), 3))
    return _tame(lax.conv(images, kernel, (w.draw.randint(1, 2), 1), "SAME"))


def _slide(w: _Writer, x: Array, _: Array) -> Array:
    axis = w.axis(x)
    if w.draw.random() < 0.5:
        return _tame(lax.cumsum(x, axis, reverse=w.draw.random() < 0.3))
    sizes = [w.draw.randint(2, 3) if i == axis else 1 for i in range(x.ndim)]
    strides = [w.draw.randint(1, size) for size in sizes]
    return lax.reduce_window(x, np.array(0, x.dtype), lax.add, sizes, strides, "SAME")


def _order(w: _Writer, x: Array, _: Array) -> Array:
    """Places are taken of integers alone, since rounding may reorder floats that nearly tie."""
    axis = w.axis(x)
    if not _is_exact(x):
        return jnp.sort(x, axis) if _is_ordered(x) else x
    orderings: list[Any] = [jnp.sort, jnp.argsort, jnp.argmax, jnp.argmin]
    return w.draw.choice(orderings)(x, axis)


def _control(w: _Writer, x: Array, other: Array) -> Array:
    if w.depth > 1:
        return x
    step, trips = w.body(), w.draw.choice([0, 1, 2, 3, 3, 5, 14])
    rows = jnp.resize(other, (max(trips, 1), x.shape[-1]))
    return w.draw.choice(
        [
            lambda: lax.fori_loop(0, trips, lambda _, y: step(y), x),
            lambda: lax.fori_loop(0, trips, lambda _, s: (s[1], step(s[0]) - s[1]), (x, -x))[1],
            lambda: lax.fori_loop(0, w.index() % 4, lambda _, y: step(y), x),
            lambda: lax.scan(lambda y, row: (step(y + row), y), x, rows)[w.draw.randrange(2)],
            lambda: lax.cond(w.index() > 2, step, jnp.negative, x),
            lambda: jax.jit(step)(x) - jax.jit(step)(-x),
        ]
    )()


_OPERATIONS = [_arithmetic, _arithmetic, _function, _reshape, _transpose, _move, _move, _window]
_OPERATIONS += [_update, _update, _index, _reduce, _reduce, _pairs, _product, _convolve, _slide]
_OPERATIONS += [_order, _control, _control]


def _shape(draw: Random) -> list[int]:
    while True:
        rank = draw.choice([1, 2, 2, 2, 3, 3, 4, 7])
        shape = draw.choices(_SIZES if rank < 7 else [1, 2, 2, 3, 8], k=rank)
        if math.prod(shape) <= _MOST_ELEMENTS // 4:
            return shape


def write_program(seed: int, folder: Path) -> Subject:
    path = folder / f"{seed}.pb"
    if not path.exists():
        draw, numbers = Random(seed), np.random.default_rng(seed)
        dtype = jnp.dtype(draw.choice(_TYPES))
        spread = 20 if dtype.kind in "iu" else 0.5
        x = numbers.normal(0, spread, _shape(draw))
        x = (abs(x) if dtype.kind == "u" else x).astype(dtype)
        indices = numbers.choice([-3, 0, 1, 1, 2, 3, 5, 15, 1000], 6).astype(np.int32)

        def program(x: Array, indices: Array) -> tuple[Array, ...]:
            values = _Writer(draw, indices).chain(x, draw.choice([2, 3, 3, 4, 7]))
            return values[-1], *draw.sample(values, draw.choice([0, 0, 1]))

        donated = [0] if draw.random() < 0.3 else []
        # JAX warns of a donation that fits no result.
        with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
            lowered = jax.jit(program, keep_unused=True, donate_argnums=donated).lower(x, indices)
        write_arguments(path, {0: x, 1: indices})
        computation: Any = lowered.compiler_ir("hlo")
        write_bytes(path, computation.as_serialized_hlo_module_proto())
    return Subject(path, None, folder_of(path))
