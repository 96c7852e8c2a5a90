"""Markov chain and particle samplers."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    displacements,
    iterate,
    leapfrog,
    logistic_loss,
    neighbour_sum,
    squared_distances,
    trajectory,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64, pred, program


def _banana_log_density(x: Array) -> Array:
    return -0.5 * jnp.sum(x**2) - jnp.sum((x[1:] - 0.3 * x[:-1] ** 2) ** 2)


def metropolis() -> Programs:
    """Random-walk Metropolis on a curved density."""

    def run(start: Array, key: Array, steps: int, predrawn: bool) -> Array:
        def draw(key: Array) -> Any:
            u = random.uniform(key, (len(start) + 1,))
            return (2 * u[1:] - 1) / len(start) ** 0.5, u[0]

        def step(state: Any, source: Any) -> Any:
            x, log_p = state
            move, u = source if predrawn else draw(source)
            log_q = _banana_log_density(x + move)
            accept = jnp.log(u) < log_q - log_p
            return jnp.where(accept, x + move, x), jnp.where(accept, log_q, log_p)

        keys = random.split(key, steps)
        sources = jax.vmap(draw)(keys) if predrawn else keys
        return trajectory(step, (start, _banana_log_density(start)), sources)[0]

    for d, steps, predrawn, real, batch in [
        (2, 500, False, f32, 0),
        (5, 2000, True, f64, 0),
        (500, 100, True, f32, 0),
        (3, 50, False, f32, 256),
        (16, 200, False, f32, 8),
    ]:
        yield program(f"d{d}", run, real(d), KEY, steps=steps, predrawn=predrawn, batch=batch)


def hamiltonian_monte_carlo() -> Programs:
    """Hamiltonian Monte Carlo for Bayesian logistic regression."""

    def run(start: Array, x: Array, y: Array, key: Array, steps: int) -> Array:
        potential = partial(logistic_loss, x=x, y=y)

        def step(w: Array, noise: Array) -> Array:
            # Half the squared norm of two normals is the exponential that the test needs.
            p, threshold = noise[2:], 0.5 * jnp.sum(noise[:2] ** 2)
            new, q = leapfrog(lambda w: -jax.grad(potential)(w), w, p, 0.2 / len(x) ** 0.5, 8)
            change = potential(new) - potential(w) + 0.5 * (q @ q - p @ p)
            return jnp.where(change < threshold, new, w)

        return trajectory(step, start, random.normal(key, (steps, len(start) + 2)))

    for n, d, steps, real, batch in [
        (20, 2, 100, f32, 0),
        (200, 8, 30, f64, 0),
        (1000, 50, 5, f32, 0),
        (50, 4, 10, f32, 32),
        (10000, 3, 2, f32, 0),
    ]:
        yield program(
            f"n{n}_d{d}", run, real(d), real(n, d), pred(n), KEY, steps=steps, batch=batch
        )


def langevin() -> Programs:
    """Unadjusted Langevin dynamics on a mixture of Gaussians."""

    def run(x: Array, centres: Array, key: Array, steps: int) -> Array:
        score = jax.grad(lambda x: logsumexp(-2 * squared_distances(x, centres), axis=1).sum())

        def step(state: Any) -> Any:
            x, key = state
            key, subkey = random.split(key)
            return x + 0.005 * score(x) + 0.1 * random.normal(subkey, x.shape), key

        return iterate(step, (x, key), steps)[0]

    for n, d, k, steps, real in [
        (1, 2, 4, 500, f32),
        (256, 2, 8, 50, f32),
        (32, 64, 16, 20, f32),
        (64, 3, 3, 100, f64),
        (10000, 3, 10, 1, f32),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(k, d), KEY, steps=steps)


def ising_gibbs() -> Programs:
    """Checkerboard Gibbs sampling of the Ising model."""

    def run(up: Array, field: Array, key: Array, steps: int) -> Any:
        parity = jnp.indices(up.shape).sum(0) % 2

        def sweep(spins: Array, key: Array) -> Any:
            u = random.uniform(key, (spins.size,)).reshape(spins.shape)
            for colour in (0, 1):
                drawn = jnp.where(u < jax.nn.sigmoid(0.5 * neighbour_sum(spins) + field), 1, -1)
                spins = jnp.where(parity == colour, drawn, spins)
            return spins, spins.mean()

        return lax.scan(sweep, jnp.where(up, 1, -1), random.split(key, steps))

    for shape, steps, real, batch in [
        ((32,), 300, f32, 0),
        ((16, 16), 100, f64, 0),
        ((192, 192), 4, f32, 0),
        ((12, 12, 12), 20, f32, 0),
        ((8, 8), 30, f32, 32),
    ]:
        yield program(
            f"n{shape[0]}_d{len(shape)}", run, pred(*shape), real(), KEY, steps=steps, batch=batch
        )


def stein_descent() -> Programs:
    """Stein variational gradient descent with a Gaussian kernel."""

    def step(x: Array) -> Array:
        r2 = squared_distances(x, x)
        width = r2.mean() / jnp.log(len(x)) + 0.01
        kernel = jnp.exp(-r2 / width)
        repulsion = 2 / width * jnp.sum(kernel[..., None] * displacements(x, x), axis=1)
        return x + 0.05 * (kernel @ jax.vmap(jax.grad(_banana_log_density))(x) + repulsion) / len(x)

    for n, d, steps, real in [
        (10, 2, 300, f32),
        (200, 2, 10, f32),
        (50, 32, 20, f32),
        (100, 5, 10, f64),
        (320, 8, 1, f32),
    ]:
        yield program(f"n{n}_d{d}", partial(iterate, step), real(n, d), steps=steps)


def particle_filter() -> Programs:
    """A bootstrap filter for stochastic volatility, with deterministic resampling."""

    def run(particles: Array, observations: Array, key: Array) -> Any:
        n = len(particles)

        def step(x: Array, inputs: Any) -> Any:
            y, noise = inputs
            x = 0.9 * x + 0.3 * noise
            log_w = -0.5 * jnp.sum(x + y**2 * jnp.exp(-x), -1)
            cumulative = jnp.cumsum(jax.nn.softmax(log_w))
            chosen = jnp.searchsorted(cumulative, (jnp.arange(n) + 0.5) / n)
            return x[chosen], logsumexp(log_w)

        noise = random.normal(key, (len(observations) * particles.size,))
        inputs = observations, noise.reshape(-1, *particles.shape)
        return lax.scan(step, particles, inputs)[1].sum()

    # Few draws, since rounding can change an ancestor, and with it every later particle.
    for n, d, t, real, batch in [
        (16, 1, 100, f32, 0),
        (128, 4, 10, f32, 0),
        (500, 2, 30, f64, 0),
        (8192, 1, 4, f64, 0),
        (16, 8, 10, f32, 8),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(t, d), KEY, batch=batch)


FAMILIES: list[Family] = [
    metropolis,
    hamiltonian_monte_carlo,
    langevin,
    ising_gibbs,
    stein_descent,
    particle_filter,
]
