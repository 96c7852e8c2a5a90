"""Iterative solvers for linear and nonlinear equations."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    converge,
    indices,
    iterate,
    laplacian,
    trajectory,
    unit,
)
from xla_ml.corpus.programs.shapes import f32, f64, program, u32


def conjugate_gradient() -> Programs:
    """Conjugate gradients on a screened Poisson problem, or on ridge regression."""

    def poisson(b: Array) -> Array:
        return jax.scipy.sparse.linalg.cg(lambda u: 0.1 * u - laplacian(u), b, maxiter=40)[0]

    def ridge(x: Array, y: Array) -> Array:
        return jax.scipy.sparse.linalg.cg(lambda w: x.T @ (x @ w) + w, x.T @ y, maxiter=30)[0]

    yield program("poisson_n200", poisson, f64(200))
    yield program("poisson_n160", poisson, f32(160, 160))
    yield program("poisson_n12", poisson, f32(12, 12, 12), grad=True)
    yield program("ridge_d256", ridge, f32(1024, 256), f32(1024))
    yield program("ridge_d6", ridge, f32(40, 6), f32(40), batch=128)


def jacobi() -> Programs:
    """Jacobi relaxation of Poisson's equation with fixed boundaries."""

    def run(start: Array, source: Array, limit: int) -> Array:
        inner = (slice(1, -1),) * start.ndim

        def sweep(u: Array) -> Array:
            total = source[inner]
            for axis in range(u.ndim):
                for side in (slice(None, -2), slice(2, None)):
                    total += u[(*inner[:axis], side, *inner[axis + 1 :])]
            return u.at[inner].set(total / (2 * u.ndim))

        return converge(sweep, start, limit, 1e-5)

    for shape, limit, real, batch in [
        ((32,), 1000, f32, 0),
        ((48, 48), 200, f64, 0),
        ((256, 256), 20, f32, 0),
        ((24, 24, 24), 30, f32, 0),
        ((12, 12), 50, f32, 32),
    ]:
        yield program(
            f"n{shape[0]}_d{len(shape)}", run, real(*shape), real(*shape), limit=limit, batch=batch
        )


def tridiagonal() -> Programs:
    """The Thomas algorithm on diagonally dominant systems."""

    def run(bands: Array, rhs: Array) -> Array:
        def eliminate(state: Any, row: Any) -> Any:
            a, b, c, d = row
            pivot = b + 4 - a * state[0]
            return c / pivot, (d - a * state[1]) / pivot

        zero = jnp.zeros_like(rhs[0])
        rows = trajectory(eliminate, (zero, zero), (*bands, rhs))
        return lax.scan(lambda x, row: (row[1] - row[0] * x,) * 2, zero, rows, reverse=True)[1]

    for n, real, batch, grad in [
        (10000, f64, 0, False),
        (256, f32, 8, False),
        (64, f32, 2048, False),
        (1000, f32, 0, True),
        (128, f32, 128, True),
    ]:
        yield program(f"n{n}", run, real(3, n), real(n), batch=batch, grad=grad)


def newton() -> Programs:
    """Newton's method on Kepler's equation, for each point or for a whole vector at once."""

    def run(raw: Array, mean_anomaly: Array) -> Array:
        def residual(anomaly: Array) -> Array:
            return anomaly - 0.7 * jnp.abs(raw) * jnp.sin(anomaly) - jnp.pi * mean_anomaly

        def step(anomaly: Array) -> Array:
            value, slope = jax.jvp(residual, (anomaly,), (jnp.ones_like(anomaly),))
            return anomaly - value / slope

        anomaly = converge(step, jnp.pi * mean_anomaly, 20, 1e-5)
        return jnp.stack([jnp.cos(anomaly), jnp.sin(anomaly)], axis=-1)

    for n, real, batch in [
        (300, f64, 0),
        (30000, f32, 0),
        (1, f32, 1000),
        (1, f64, 10000),
        (100, f32, 50),
    ]:
        yield program(f"n{n}", run, real(), real(n), batch=batch)


def power_iteration() -> Programs:
    """The largest singular value of a matrix, by power iteration."""

    def run(a: Array, v: Array, steps: int) -> Array:
        return jnp.linalg.norm(a @ iterate(lambda v: unit(a.T @ (a @ v)), v, steps))

    for m, n, steps, real, batch, grad in [
        (8, 8, 500, f64, 0, False),
        (512, 512, 20, f32, 0, False),
        (3, 3, 30, f32, 1024, False),
        (5000, 10, 30, f32, 0, False),
        (64, 128, 20, f32, 0, True),
    ]:
        yield program(f"m{m}_n{n}", run, real(m, n), real(n), steps=steps, batch=batch, grad=grad)


def pagerank() -> Programs:
    """PageRank over a list of edges."""

    def run(preference: Array, edges: Array, limit: int) -> Array:
        source, target = indices(edges, len(preference))
        degree = jnp.maximum(jnp.bincount(source, length=len(preference)), 1)
        restart = jnp.abs(preference)

        def step(rank: Array) -> Array:
            incoming = jax.ops.segment_sum((rank / degree)[source], target, len(rank))
            return 0.15 * restart + 0.85 * incoming

        return converge(step, restart, limit, 1e-6)

    for n, e, limit, real, batch in [
        (34, 156, 100, f64, 0),
        (1000, 10000, 50, f32, 0),
        (30000, 100000, 10, f32, 0),
        (200, 20000, 20, f64, 0),
        (50, 200, 30, f32, 32),
    ]:
        yield program(f"n{n}_e{e}", run, real(n), u32(2, e), limit=limit, batch=batch)


FAMILIES: list[Family] = [
    conjugate_gradient,
    jacobi,
    tridiagonal,
    newton,
    power_iteration,
    pagerank,
]
