"""Optimisation, clustering and transport."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    displacements,
    expanded_distances,
    iterate,
    logistic_loss,
    squared_distances,
)
from xla_ml.corpus.programs.shapes import f32, f64, i32, pred, program


def sinkhorn() -> Programs:
    """Entropic optimal transport between point clouds, in the log domain."""

    def run(x: Array, y: Array, steps: int) -> Array:
        cost = squared_distances(x, y) / x.shape[1]

        def step(potentials: Any) -> Any:
            f = -0.1 * logsumexp((potentials[1] - cost) / 0.1 - jnp.log(len(y)), axis=1)
            return f, -0.1 * logsumexp((f[:, None] - cost) / 0.1 - jnp.log(len(x)), axis=0)

        f, g = iterate(step, (jnp.zeros(len(x)), jnp.zeros(len(y))), steps)
        return f.mean() + g.mean()

    for n, d, steps, real, batch, grad in [
        (10, 2, 200, f64, 0, False),
        (400, 3, 8, f32, 0, False),
        (100, 64, 30, f32, 0, False),
        (16, 2, 20, f32, 64, False),
        (64, 2, 20, f32, 0, True),
    ]:
        yield program(
            f"n{n}_d{d}", run, real(n, d), real(n, d), steps=steps, batch=batch, grad=grad
        )


def k_means() -> Programs:
    """Lloyd's algorithm."""

    def run(x: Array, k: int, steps: int) -> Array:
        def step(centres: Array) -> Array:
            nearest = squared_distances(x, centres).argmin(1)
            count = jnp.bincount(nearest, length=k)[:, None]
            return jnp.where(count > 0, jax.ops.segment_sum(x, nearest, k) / count, centres)

        return iterate(step, x[:k], steps)

    for n, d, k, steps, real in [
        (150, 4, 3, 30, f64),
        (2000, 2, 8, 10, f32),
        (500, 64, 10, 5, f32),
        (20000, 3, 16, 1, f32),
        (512, 16, 128, 2, f32),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), k=k, steps=steps)


def nearest_neighbours() -> Programs:
    """Brute-force k-nearest-neighbour voting under Euclidean and Manhattan distances."""

    def manhattan(x: Array, y: Array) -> Array:
        return jnp.abs(displacements(x, y)).sum(-1)

    def run(metric: Any, queries: Array, data: Array, labels: Array, k: int) -> Array:
        closeness, nearest = lax.top_k(-metric(queries, data), k)
        return jnp.sum(jax.nn.one_hot(labels[nearest], 8) / (0.1 - closeness[..., None]), axis=1)

    for metric, m, n, d, k, real in [
        (squared_distances, 512, 1024, 3, 8, f32),
        (squared_distances, 1, 20000, 16, 10, f32),
        (expanded_distances, 64, 2000, 128, 5, f32),
        (manhattan, 100, 500, 32, 3, f32),
        (manhattan, 100, 100, 2, 1, f64),
    ]:
        yield program(f"n{n}_d{d}", partial(run, metric), real(m, d), real(n, d), i32(n), k=k)


def tsne() -> Programs:
    """Momentum descent on the t-SNE objective."""

    def run(start: Array, affinity: Array, steps: int) -> Array:
        p = jnp.abs(affinity + affinity.T)
        p = p / p.sum()

        def step(state: Any) -> Any:
            y, velocity = state
            w = (1 - jnp.eye(len(y))) / (1 + squared_distances(y, y))
            gradient = 4 * jnp.sum(((p - w / w.sum()) * w)[..., None] * displacements(y, y), 1)
            velocity = 0.5 * velocity - gradient
            return y + velocity, velocity

        return iterate(step, (start, jnp.zeros_like(start)), steps)[0]

    for n, d, steps, real in [
        (20, 2, 200, f32),
        (150, 2, 20, f64),
        (800, 2, 1, f32),
        (300, 3, 5, f32),
        (64, 16, 20, f32),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(n, n), steps=steps)


def logistic_regression() -> Programs:
    """Minibatch gradient descent for one or more epochs."""

    def run(w: Array, x: Array, y: Array, epochs: int) -> Array:
        def step(w: Array, batch: Any) -> Any:
            return w - 0.1 / x.shape[1] * jax.grad(logistic_loss)(w, *batch), None

        return iterate(lambda w: lax.scan(step, w, (x, y))[0], w, epochs)

    for count, n, d, epochs, real, batch in [
        (2000, 1, 8, 1, f32, 0),
        (1, 100, 3, 500, f64, 0),
        (50, 64, 300, 2, f32, 0),
        (1, 10000, 20, 20, f32, 0),
        (10, 16, 5, 10, f32, 64),
    ]:
        yield program(
            f"n{n}_d{d}",
            run,
            real(d),
            real(count, n, d),
            pred(count, n),
            epochs=epochs,
            batch=batch,
        )


def sparse_coding() -> Programs:
    """The lasso, by accelerated iterative soft thresholding."""

    def run(a: Array, y: Array, steps: int) -> Array:
        rate = 1 / jnp.sum(a**2)

        def step(k: Array, state: Any) -> Any:
            x, z = state
            z = z - rate * (z @ a - y) @ a.T
            new = jnp.sign(z) * jnp.maximum(jnp.abs(z) - 0.05 * rate, 0)
            return new, new + k / (k + 3) * (new - x)

        return lax.fori_loop(0, steps, step, (jnp.zeros((*y.shape[:-1], len(a))),) * 2)[0]

    for atoms, shape, steps, real, grad in [
        (10, (20,), 500, f64, False),
        (1000, (200,), 30, f32, False),
        (128, (256, 64), 15, f32, False),
        (16, (2000, 4), 30, f32, False),
        (64, (32, 16), 16, f32, True),
    ]:
        yield program(
            f"atoms{atoms}", run, real(atoms, shape[-1]), real(*shape), steps=steps, grad=grad
        )


FAMILIES: list[Family] = [
    sinkhorn,
    k_means,
    nearest_neighbours,
    tsne,
    logistic_regression,
    sparse_coding,
]
