"""Motifs: pieces of programs that keep an array's shape, and keep its values finite."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Dimensions = tuple[int, ...]


@dataclass(frozen=True)
class Motif:
    """`apply(x, *weights)`. A weight has x's type, except that of `indices`, which is u32."""

    apply: Callable[..., Array]
    # A rough guess, which only steers the choice of sizes.
    cost_ns: float
    weights: tuple[Dimensions, ...] = ()
    indices: bool = False


_UNARY: list[Callable[[Array], Array]] = [
    jnp.tanh,
    jnp.sin,
    jnp.cos,
    jax.nn.sigmoid,
    jax.nn.gelu,
    jax.nn.silu,
    jax.nn.softplus,
    jax.nn.leaky_relu,
    lambda x: jnp.exp(-(x**2)),
    lambda x: jnp.log1p(x**2),
    lambda x: jnp.sqrt(x**2 + 0.1),
    lambda x: x / (1 + jnp.abs(x)),
    lambda x: jnp.clip(x, -0.8, 0.8),
    lambda x: jnp.where(x > 0, x, 0.3 * x),
]
_BINARY: list[Callable[[Array, Array], Array]] = [
    jnp.add,
    jnp.subtract,
    jnp.multiply,
    jnp.maximum,
    lambda x, y: x / (1 + y**2),
]
_REDUCTIONS: list[Callable[..., Array]] = [
    jnp.mean,
    jnp.mean,
    jnp.max,
    jnp.var,
    lambda x, axis: jnp.sum(x * x, axis) / x.shape[axis],
    lambda x, axis: jax.nn.logsumexp(x, axis) - math.log(x.shape[axis]),
]


def _axis(draw: Random, shape: Dimensions) -> int:
    return draw.randrange(len(shape))


def elementwise_chain(draw: Random, shape: Dimensions) -> Motif:
    links = [(draw.choice(_UNARY), draw.choice(_BINARY)) for _ in range(draw.randint(1, 4))]

    def apply(x: Array, *weights: Array) -> Array:
        for (unary, binary), weight in zip(links, weights, strict=True):
            x = unary(binary(x, weight))
        return x

    weights = tuple(draw.choice([(), shape[-1:], shape]) for _ in links)
    return Motif(apply, 1.2 * len(links) * math.prod(shape), weights)


def dense_layers(draw: Random, shape: Dimensions) -> Motif:
    width, hidden = shape[-1], draw.choice([2, 8, 16, 32, 64, 128, 256])
    activation = draw.choice(_UNARY)
    gain = math.sqrt(min(width, hidden) / max(width, hidden))

    def apply(x: Array, up: Array, bias: Array, down: Array) -> Array:
        return x + gain * activation(x @ up + bias) @ down

    rows = math.prod(shape[:-1])
    cost = (0.08 * rows + 0.3) * width * hidden + 1.5 * rows * (width + hidden)
    return Motif(apply, cost, ((width, hidden), (hidden,), (hidden, width)))


def normalisation(draw: Random, shape: Dimensions) -> Motif:
    axis, kind = draw.choice([-1, _axis(draw, shape)]), draw.choice(["layer", "rms", "softmax"])

    def apply(x: Array, scale: Array) -> Array:
        if kind == "softmax":
            return jax.nn.softmax(x, axis) * scale + 0.5 * x
        if kind == "layer":
            x = x - x.mean(axis, keepdims=True)
        return x * lax.rsqrt(jnp.mean(x**2, axis, keepdims=True) + 0.1) * scale

    return Motif(apply, 2 * math.prod(shape), (shape[-1:],))


def reduction(draw: Random, shape: Dimensions) -> Motif:
    axis, reduce, binary = _axis(draw, shape), draw.choice(_REDUCTIONS), draw.choice(_BINARY)
    return Motif(
        lambda x: binary(x, jnp.expand_dims(reduce(x, axis), axis)), 1.5 * math.prod(shape)
    )


def broadcast_reduction(draw: Random, shape: Dimensions) -> Motif:
    """Spreads x over a new axis and reduces that away, as a mixture or a quadrature does."""
    size, axis = draw.choice([2, 3, 4, 8, 16, 50, 128]), draw.choice([0, len(shape)])
    unary, binary, reduce = draw.choice(_UNARY), draw.choice(_BINARY), draw.choice(_REDUCTIONS)
    nodes = tuple(size if i == axis else 1 for i in range(len(shape) + 1))

    def apply(x: Array, weight: Array) -> Array:
        return reduce(unary(binary(jnp.expand_dims(x, axis), weight.reshape(nodes))), axis)

    return Motif(apply, 2 * size * math.prod(shape), ((size,),))


def all_pairs(draw: Random, shape: Dimensions) -> Motif:
    """A kernel between all rows. The last axis holds their coordinates."""
    count, width = (shape[-2], shape[-1]) if len(shape) > 1 else (shape[0], 1)
    distance = draw.choice([jnp.square, jnp.square, jnp.abs])
    kernel = draw.choice([lambda r: jnp.exp(-r), lambda r: 1 / (1 + r), lambda r: (1 + r) ** -1.5])
    use = draw.choice(["force", "smooth", "density"])

    def apply(x: Array) -> Array:
        points = x.reshape(*shape[:-2], count, width)
        offsets = points[..., :, None, :] - points[..., None, :, :]
        weights = kernel(jnp.sum(distance(offsets), -1)) / count
        if use == "force":
            change = jnp.sum(weights[..., None] * offsets, -2)
        else:
            change = weights @ points if use == "smooth" else weights.sum(-1, keepdims=True)
        return (points - change).reshape(shape)

    return Motif(apply, math.prod(shape[:-2]) * count**2 * (3 + width))


def stencil(draw: Random, shape: Dimensions) -> Motif:
    axes = draw.sample(range(len(shape)), draw.randint(1, len(shape)))
    padding = draw.choice([None, "constant", "edge"])

    def shifted(x: Array, axis: int, shift: int) -> Array:
        if padding is None:
            return jnp.roll(x, shift, axis)
        padded = jnp.pad(x, [(int(i == axis),) * 2 for i in range(len(shape))], padding)
        return lax.slice_in_dim(padded, 1 + shift, 1 + shift + shape[axis], axis=axis)

    def apply(x: Array) -> Array:
        return 0.4 * x + 0.15 * sum(shifted(x, axis, s) for axis in axes for s in (-1, 1))

    return Motif(apply, len(axes) * math.prod(shape))


def cumulative_sum(draw: Random, shape: Dimensions) -> Motif:
    axis = _axis(draw, shape)
    return Motif(lambda x: 0.5 * x + jnp.cumsum(x, axis) / shape[axis], 4 * math.prod(shape))


def gather(draw: Random, shape: Dimensions) -> Motif:
    """Reads or accumulates rows at random places."""
    scatter, binary = draw.random() < 0.3, draw.choice(_BINARY)

    def apply(x: Array, bits: Array) -> Array:
        rows = (bits % shape[0]).astype(jnp.int32)
        return x.at[rows].add(0.3 * x) if scatter else binary(x, x[rows])

    return Motif(apply, math.prod(shape) + 3 * shape[0], (shape[:1],), indices=True)


def slice_update(draw: Random, shape: Dimensions) -> Motif:
    """Rewrites a window, whose place is known when compiling or only when running."""
    axis, unary, dynamic = _axis(draw, shape), draw.choice(_UNARY), draw.random() < 0.5
    size = draw.choice([1, shape[axis] // 2, max(1, shape[axis] - 2)])
    places = shape[axis] - size + 1

    def apply(x: Array, bits: Array) -> Array:
        start: Any = (bits % places).astype(jnp.int32) if dynamic else places // 2
        window = lax.dynamic_slice_in_dim(x, start, size, axis)
        return lax.dynamic_update_slice_in_dim(x, unary(window), start, axis)

    return Motif(apply, math.prod(shape), ((),), indices=True)


# Each motif, and how often it is drawn. A new entry changes the program of every seed.
MOTIFS: dict[Callable[[Random, Dimensions], Motif], int] = {
    elementwise_chain: 4,
    dense_layers: 3,
    normalisation: 2,
    reduction: 3,
    broadcast_reduction: 2,
    all_pairs: 4,
    stencil: 2,
    cumulative_sum: 1,
    gather: 1,
    slice_update: 1,
}
