"""Density estimates, kernel methods and resampling."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, random
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    displacements,
    expanded_distances,
    indices,
    iterate,
    squared_distances,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64, i32, program, u32


def gaussian_mixture() -> Programs:
    """Expectation-maximisation for a mixture of diagonal Gaussians."""

    def run(x: Array, means: Array, steps: int) -> Any:
        def step(state: Any) -> Any:
            weight, mean, variance = state
            log_p = -0.5 * jnp.sum(displacements(x, mean) ** 2 / variance + jnp.log(variance), -1)
            share = jax.nn.softmax(log_p + jnp.log(weight))
            count = share.sum(0) + 1e-3
            mean = share.T @ x / count[:, None]
            scatter = jnp.sum(share[..., None] * displacements(x, mean) ** 2, axis=0)
            return count / len(x), mean, scatter / count[:, None] + 0.05

        return iterate(step, (jnp.ones(len(means)), means, jnp.ones_like(means)), steps)

    for n, d, k, steps, real in [
        (50, 1, 2, 100, f32),
        (2000, 2, 5, 10, f32),
        (500, 32, 8, 5, f32),
        (300, 4, 3, 30, f64),
        (10000, 3, 16, 1, f32),
    ]:
        yield program(f"n{n}_d{d}_k{k}", run, real(n, d), real(k, d), steps=steps)


def kernel_density() -> Programs:
    """The log density of a Gaussian kernel estimate with a bandwidth for each dimension."""

    def run(raw: Array, data: Array, queries: Array) -> Array:
        width = 0.5 * jax.nn.softplus(raw)
        log_kernel = jax.scipy.stats.norm.logpdf(queries[:, None], data, width).sum(-1)
        return logsumexp(log_kernel, axis=1) - jnp.log(len(data))

    for n, m, d, real, grad in [
        (5000, 200, 1, f32, False),
        (500, 1600, 2, f32, False),
        (200, 100, 64, f32, False),
        (300, 300, 3, f64, False),
        (400, 200, 4, f32, True),
    ]:
        yield program(f"n{n}_d{d}", run, real(d), real(n, d), real(m, d), grad=grad)


def gaussian_process() -> Programs:
    """The predictive mean of a Gaussian process with a Matern 5/2 kernel built by vmap."""

    def run(raw: Array, x: Array, weights: Array, queries: Array) -> Array:
        def kernel(a: Array, b: Array) -> Array:
            r = jnp.sqrt(5 * jnp.sum(((a - b) / jax.nn.softplus(raw)) ** 2) + 1e-6)
            return (1 + r + r**2 / 3) * jnp.exp(-r)

        return jax.vmap(lambda a: jax.vmap(lambda b: kernel(a, b))(x))(queries) @ weights

    for n, m, d, real, grad in [
        (50, 1000, 1, f64, False),
        (1000, 1000, 3, f32, False),
        (256, 128, 32, f32, False),
        (400, 400, 2, f32, True),
        (100, 100, 8, f64, True),
    ]:
        yield program(f"n{n}_d{d}", run, real(d), real(n, d), real(n), real(m, d), grad=grad)


def maximum_mean_discrepancy() -> Programs:
    """A two-sample statistic under a sum of Gaussian kernels."""

    def run(x: Array, y: Array) -> Array:
        distances = squared_distances if x.shape[1] < 32 else expanded_distances

        def similarity(a: Array, b: Array) -> Array:
            widths = a.shape[1] * jnp.array([0.1, 0.5, 2.0])
            return jnp.exp(-distances(a, b) / widths[:, None, None]).sum(0).mean()

        return similarity(x, x) + similarity(y, y) - 2 * similarity(x, y)

    for n, d, real, batch, grad in [
        (500, 2, f32, 0, False),
        (256, 128, f32, 0, False),
        (32, 4, f64, 32, False),
        (200, 3, f32, 0, True),
        (64, 64, f32, 0, True),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(n, d), batch=batch, grad=grad)


def bootstrap() -> Programs:
    """Bootstrap confidence intervals for regression slopes."""

    def run(x: Array, y: Array, key: Array, draws: int) -> Array:
        def slopes(key: Array) -> Array:
            rows = random.randint(key, y.shape, 0, len(y))
            a, b = x[rows], y[rows]
            return jnp.mean((a - a.mean(0)) * (b - b.mean())[:, None], axis=0) / a.var(0)

        estimates = jax.vmap(slopes)(random.split(key, draws))
        return jnp.quantile(estimates, jnp.array([0.025, 0.975]), axis=0)

    for n, d, draws, real in [
        (30, 1, 2000, f32),
        (1000, 1, 200, f64),
        (200, 4, 500, f32),
        (100, 64, 100, f32),
        (10000, 2, 20, f32),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(n), KEY, draws=draws)


def hierarchical_model() -> Programs:
    """The log density of a Poisson regression with random effects."""

    def run(params: Any, x: Array, groups: Array, counts: Array) -> Array:
        slopes, effects, log_scale = params
        rate = jnp.exp(0.3 * x @ slopes + effects[indices(groups, len(effects))])
        prior = jax.scipy.stats.norm.logpdf(effects, 0, jnp.exp(log_scale)).sum()
        prior += jax.scipy.stats.t.logpdf(slopes, 3).sum()
        return (prior + jax.scipy.stats.poisson.logpmf(counts, rate).sum()) / len(x)

    for n, d, k, real, batch, grad in [
        (50000, 4, 1000, f32, 0, False),
        (200, 2, 8, f32, 128, False),
        (1000, 3, 85, f64, 0, True),
        (10000, 32, 200, f32, 0, True),
        (500, 8, 20, f32, 8, True),
    ]:
        params = real(d), real(k), real()
        yield program(f"n{n}_d{d}", run, params, real(n, d), u32(n), i32(n), batch=batch, grad=grad)


FAMILIES: list[Family] = [
    gaussian_mixture,
    kernel_density,
    gaussian_process,
    maximum_mean_discrepancy,
    bootstrap,
    hierarchical_model,
]
