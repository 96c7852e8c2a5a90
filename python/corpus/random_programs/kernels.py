"""Motifs for programs of one or two kernels. They compile quickly, and each shows one kind of site
at many sizes, which whole programs seldom do."""

import math
from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.random_programs import motifs
from xla_ml.corpus.random_programs.motifs import Dimensions, Motif


def convolution(draw: Random, shape: Dimensions) -> Motif:
    """The last axis holds channels, or is spatial too if the image has only one."""
    has_channels = len(shape) > 1 and shape[-1] <= 64 and draw.random() < 0.7
    channels, spatial = (shape[-1], shape[:-1]) if has_channels else (1, shape)
    window = tuple(min(draw.choice([1, 2, 3, 3, 5, 7, 11]), size) for size in spatial)
    depth = draw.choice([1, channels])
    layout = "WHD"[: len(spatial)]

    def apply(x: Array, kernel: Array) -> Array:
        y = lax.conv_general_dilated(
            x.reshape(1, *spatial, channels),
            kernel / math.prod(window),
            (1,) * len(spatial),
            "SAME",
            dimension_numbers=(f"N{layout}C", f"{layout}IO", f"N{layout}C"),
            feature_group_count=channels // depth,
        )
        return y.reshape(shape)

    cost = math.prod(shape) * math.prod(window) * (1 + depth / 16)
    return Motif(apply, cost, ((*window, depth, channels),))


def small_products(draw: Random, shape: Dimensions) -> Motif:
    """Through a few hidden features, with one pair of matrices or a pair for each leading index."""
    hidden, width = draw.randint(2, 10), shape[-1]
    batch = shape[:1] if len(shape) > 2 and draw.random() < 0.6 else ()
    weights = (*batch, width, hidden), (*batch, hidden, width)
    return Motif(lambda x, a, b: jnp.tanh(x @ a) @ b, (1 + hidden / 4) * math.prod(shape), weights)


def least_squares_step(draw: Random, shape: Dimensions) -> Motif:
    size, rows = math.prod(shape), draw.choice([8, 32, 128, 512])

    def apply(x: Array, matrix: Array) -> Array:
        return x - 0.1 * (matrix.T @ jnp.tanh(matrix @ x.ravel())).reshape(shape)

    return Motif(apply, 0.5 * size * rows, ((rows, size),))


def noise(draw: Random, shape: Dimensions) -> Motif:
    sample = draw.choice([jax.random.normal, jax.random.uniform])
    drawn = draw.choice([shape, shape[-1:]])

    def apply(x: Array, key: Array) -> Array:
        key = jax.random.fold_in(key, (x.ravel()[0] > 1e9).astype(jnp.uint32))
        return x + 0.1 * sample(key, drawn, x.dtype)

    return Motif(apply, 10 * math.prod(drawn) + math.prod(shape) + 500, ((2,),), indices=True)


def modulation(draw: Random, shape: Dimensions) -> Motif:
    """Spreads a computed row over the whole array."""
    wave = draw.choice([jnp.sin, jnp.cos, jnp.tanh, jnp.square, lambda w: (w + 1) * (w - 2) * w])
    return Motif(lambda x, w: x * wave(3 * w), 2 * math.prod(shape), (shape[-1:],))


def components(draw: Random, shape: Dimensions) -> Motif:
    """Unpacks a few components, mixes them and stacks them again, as equations of motion do."""
    axis = draw.choice([0, -1])
    count = min(shape[axis], draw.randint(2, 4))

    def apply(x: Array) -> Array:
        parts = jnp.array_split(x, count, axis)
        least = parts[-1].shape[axis]
        heads = [lax.slice_in_dim(part, 0, least, axis=axis) for part in parts]
        mixed = [0.5 * a + 0.1 * jnp.tanh(b * a) for a, b in zip(heads, heads[::-1], strict=True)]
        rest = lax.slice_in_dim(x, count * least, None, axis=axis)
        return jnp.concatenate([*mixed, rest], axis)

    return Motif(apply, 2 * math.prod(shape))


def row_recurrence(draw: Random, shape: Dimensions) -> Motif:
    """Updates each of some rows from others, in place, as a sweep or a dynamic programme does."""
    rows, back = min(shape[0], draw.choice([16, 100, 1000])), draw.randint(1, 3)

    def apply(x: Array) -> Array:
        def step(i: Array, x: Array) -> Array:
            return x.at[i].set(0.5 * x[i - back] + 0.25 * x[(i + 1) % shape[0]])

        return lax.fori_loop(0, rows, step, x)

    return Motif(apply, rows * (50 + 0.1 * math.prod(shape)))


# Each motif, and how often it is drawn.
KERNELS: dict[Callable[[Random, Dimensions], Motif], int] = {
    convolution: 5,
    small_products: 3,
    least_squares_step: 2,
    noise: 2,
    modulation: 1,
    components: 2,
    row_recurrence: 2,
    motifs.cumulative_sum: 4,
    motifs.reduction: 3,
    motifs.normalisation: 3,
    motifs.broadcast_reduction: 3,
    motifs.all_pairs: 4,
    motifs.stencil: 2,
    motifs.dense_layers: 2,
    motifs.gather: 1,
}
