"""Motifs that library routines and `vmap` give: sorts, pooling, and batches of small problems."""

import itertools
import math
from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.random_programs import kernels, motifs
from xla_ml.corpus.random_programs.motifs import Dimensions, Motif


def ordering(draw: Random, shape: Dimensions) -> Motif:
    axis, ranks = draw.randrange(len(shape)), draw.random() < 0.5

    def apply(x: Array) -> Array:
        return x + 1e-3 * jnp.argsort(x, axis) if ranks else jnp.sort(x, axis)

    return Motif(apply, 15 * math.prod(shape) * math.log2(shape[axis]))


def nearest(draw: Random, shape: Dimensions) -> Motif:
    """Replaces each row by the best of some codes."""
    codes, by_product = draw.choice([4, 16, 64, 256, 1024]), draw.random() < 0.5

    def apply(x: Array, book: Array) -> Array:
        if by_product:
            return x + book[jnp.argmax(x @ book.T, -1)]
        return x + book[jnp.argmin(jnp.abs(x[..., :1] - book[:, 0]), -1)]

    return Motif(apply, 2 * math.prod(shape[:-1]) * codes, ((codes, shape[-1]),))


def pooling(draw: Random, shape: Dimensions) -> Motif:
    """Over all axes but the last, or over all. With its gradient, the windows tile the array."""
    size, channels = draw.choice([2, 2, 3]), len(shape) > 1 and draw.random() < 0.7
    window = [size if n % size == 0 else 1 for n in shape[: len(shape) - channels]] + [1] * channels
    start, combine = draw.choice([(-jnp.inf, lax.max), (0.0, lax.add)])
    slides = draw.random() < 0.4

    def apply(x: Array) -> Array:
        if slides:
            return 0.2 * lax.reduce_window(x, start, combine, window, [1] * len(shape), "SAME")
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, start, combine, window, window, "VALID"), x
        )
        return x + back(jnp.tanh(pooled))[0]

    return Motif(apply, 5 * math.prod(shape))


def small_matrices(draw: Random, shape: Dimensions) -> Motif:
    """Each row has a matrix of its own."""
    width, use = shape[-1], draw.choice(["apply", "normalise", "square"])

    def apply(x: Array, matrices: Array) -> Array:
        if use == "square":
            matrices = jnp.tanh(matrices @ matrices.mT)
        y = jnp.einsum("...ij,...j->...i", matrices, x)
        return y * lax.rsqrt(jnp.sum(y * y, -1, keepdims=True) + 1) if use == "normalise" else y

    cost = math.prod(shape) * width * (width if use == "square" else 2)
    return Motif(apply, cost, ((*shape, width),))


def training_step(draw: Random, shape: Dimensions) -> Motif:
    """Adds the size of a small network's gradient, so that all of it is computed."""
    widths = [shape[-1], *[draw.choice([16, 64, 256])] * draw.randint(1, 3), shape[-1]]
    layers = tuple(itertools.pairwise(widths))
    activation = draw.choice([jnp.tanh, jax.nn.relu, jax.nn.gelu])

    def loss(weights: tuple[Array, ...], x: Array) -> Array:
        for weight in weights:
            x = activation(x @ weight)
        return jnp.mean(x**2)

    def apply(x: Array, *weights: Array) -> Array:
        return x + sum(jnp.mean(g**2) for g in jax.grad(loss)(weights, x))

    cost = math.prod(shape[:-1]) * sum(0.2 * a * b + 3 * b for a, b in layers)
    return Motif(apply, cost, layers)


def draw_batch(draw: Random) -> Dimensions:
    """Many rows, each of which is a small vector or matrix."""
    rows = round(2 ** draw.uniform(4, 14) / 4) * 4
    return rows, *(draw.choice([2, 3, 4, 6, 8, 9, 12, 16, 32]) for _ in range(draw.randint(1, 2)))


# Each motif, and how often it is drawn.
ROUTINES: dict[Callable[[Random, Dimensions], Motif], float] = {
    ordering: 3,
    nearest: 3,
    pooling: 4,
    small_matrices: 4,
    training_step: 3,
    kernels.components: 1,
    kernels.small_products: 1,
    motifs.normalisation: 2,
    motifs.stencil: 1,
    motifs.elementwise_chain: 1,
}
