"""Kernels between all pairs of points, whose table of pairs need never be stored."""

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import Array

from xla_ml.corpus.program import Call, Recipe

POINTS = 5000


def gravity(points: Array) -> Array:
    gaps = points - points[:, None]
    return (gaps * (jnp.square(gaps).sum(-1, keepdims=True) + 0.01) ** -1.5).sum(1)


def density(points: Array) -> Array:
    return jnp.exp(-jnp.square(points[:, None] - points).sum(-1)).mean(1)


def chamfer_distance(points: Array) -> Array:
    distances = jnp.square(points[:, None] - 0.9 * points).sum(-1)
    return distances.min(0).mean() + distances.min(1).mean()


def kernel_smoother(points: Array) -> Array:
    weights = 1 / (1 + jnp.abs(points[:, None] - points).sum(-1))
    return weights @ points / weights.sum(1, keepdims=True)


def _call(kernel: Callable[[Array], Array]) -> Call:
    return kernel, np.random.default_rng(0).normal(size=(POINTS, 3)).astype(np.float32)


ALL_PAIRS = [
    Recipe(kernel.__name__, partial(_call, kernel))
    for kernel in (gravity, density, chamfer_distance, kernel_smoother)
]
