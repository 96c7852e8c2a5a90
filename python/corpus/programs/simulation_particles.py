"""Systems of interacting particles."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    displacements,
    indices,
    iterate,
    leapfrog,
)
from xla_ml.corpus.programs.shapes import f32, f64, program, u32


def gravity() -> Programs:
    """Softened gravitational N-body dynamics."""

    def run(x: Array, v: Array, mass: Array, steps: int) -> Any:
        def acceleration(x: Array) -> Array:
            d = displacements(x, x)
            strength = jnp.abs(mass) / len(x) * (jnp.sum(d**2, -1) + 0.05) ** -1.5
            return -jnp.sum(d * strength[..., None], axis=1)

        return leapfrog(acceleration, x, v, 1e-3, steps)

    for n, d, steps, real, batch, grad in [
        (5, 3, 1000, f64, 0, False),
        (512, 3, 1, f32, 0, False),
        (128, 2, 8, f32, 0, False),
        (3, 2, 100, f32, 128, False),
        (32, 3, 20, f32, 0, True),
    ]:
        yield program(
            f"n{n}_d{d}", run, real(n, d), real(n, d), real(n), steps=steps, batch=batch, grad=grad
        )


def molecular_dynamics() -> Programs:
    """A periodic Lennard-Jones crystal, with forces from the gradient of its energy."""

    def run(jitter: Array, v: Array, side: int, steps: int) -> Any:
        n, d = jitter.shape
        box = 1.2 * side

        def energy(x: Array) -> Array:
            r = displacements(x, x)
            r2 = jnp.sum((r - box * jnp.round(r / box)) ** 2, -1)
            other = ~jnp.eye(n, dtype=bool)
            inverse6 = jnp.where(other, r2, 1) ** -3
            cutoff = jnp.maximum(1 - r2 / (box / 2) ** 2, 0) ** 2
            return 2 * jnp.sum(jnp.where(other, cutoff * (inverse6**2 - inverse6), 0))

        x = 1.2 * jnp.indices((side,) * d).reshape(d, n).T + 0.1 * jitter
        x, v = leapfrog(lambda x: -jax.grad(energy)(x), x, v, 2e-3, steps)
        return x, v, energy(x)

    for side, d, steps, real, batch in [
        (3, 2, 300, f32, 0),
        (4, 3, 20, f64, 0),
        (8, 3, 1, f32, 0),
        (12, 2, 10, f32, 0),
        (3, 3, 10, f32, 16),
    ]:
        yield program(f"d{d}", run, *[real(side**d, d)] * 2, side=side, steps=steps, batch=batch)


def flocking() -> Programs:
    """Boids that align with, approach and avoid their neighbours."""

    def step(state: Any) -> Any:
        x, v = state
        d = displacements(x, x)
        r2 = jnp.sum(d**2, -1)
        near = jax.nn.sigmoid(20 * (0.25 - r2))
        near = near / near.sum(1, keepdims=True)
        separation = jnp.mean(d / (r2[..., None] + 0.05), axis=1)
        v = v + 0.02 * (near @ v - v + near @ x - x + separation)
        v = v / jnp.maximum(jnp.linalg.norm(v, axis=-1, keepdims=True), 1)
        return x + 0.02 * v, v

    for n, d, steps, real, batch in [
        (12, 2, 200, f32, 0),
        (100, 2, 30, f32, 0),
        (600, 3, 1, f32, 0),
        (64, 3, 20, f64, 0),
        (20, 2, 10, f32, 32),
    ]:
        yield program(
            f"n{n}_d{d}", partial(iterate, step), (real(n, d),) * 2, steps=steps, batch=batch
        )


def smoothed_particles() -> Programs:
    """Smoothed-particle hydrodynamics of a gas in a harmonic well."""

    def run(x: Array, v: Array, steps: int) -> Any:
        def acceleration(x: Array) -> Array:
            d = displacements(x, x)
            support = jnp.maximum(1 - jnp.sum(d**2, -1) / 0.3, 0)
            density = jnp.mean(support**3, axis=1)
            pressure = 0.1 * density**1.4 / density**2
            weight = (pressure[:, None] + pressure) * 20 * support**2
            return jnp.mean(weight[..., None] * d, axis=1) - x

        return leapfrog(acceleration, x, v, 5e-3, steps)

    for n, d, steps, real, grad in [
        (32, 1, 100, f32, False),
        (256, 2, 8, f32, False),
        (768, 3, 1, f32, False),
        (128, 3, 5, f64, False),
        (64, 2, 5, f32, True),
    ]:
        yield program(f"n{n}_d{d}", run, real(n, d), real(n, d), steps=steps, grad=grad)


def point_vortices() -> Programs:
    """Regularised point vortices in the plane, moved by the Biot-Savart law."""

    def run(position: Array, circulation: Array, steps: int) -> Array:
        def velocity(position: Array) -> Array:
            x, y = position.T
            dx, dy = x[:, None] - x, y[:, None] - y
            weight = circulation / (2 * jnp.pi * (dx**2 + dy**2 + 0.05))
            return jnp.stack([-jnp.mean(weight * dy, 1), jnp.mean(weight * dx, 1)], axis=-1)

        return iterate(lambda p: p + 0.01 * velocity(p + 0.005 * velocity(p)), position, steps)

    for n, steps, real, batch, grad in [
        (4, 500, f64, 0, False),
        (100, 30, f32, 0, False),
        (1000, 1, f32, 0, False),
        (8, 30, f32, 64, False),
        (40, 10, f32, 0, True),
    ]:
        yield program(f"n{n}", run, real(n, 2), real(n), steps=steps, batch=batch, grad=grad)


def spring_network() -> Programs:
    """Masses joined by springs along a list of edges."""

    def run(x: Array, rest: Array, edges: Array, steps: int) -> Any:
        a, b = indices(edges, len(x))

        def force(x: Array) -> Array:
            d = x[b] - x[a]
            length = jnp.sqrt(jnp.sum(d**2, -1) + 0.01)
            pull = (1 - jnp.abs(rest) / length)[:, None] * d
            return jnp.zeros_like(x).at[a].add(pull).at[b].add(-pull)

        return leapfrog(force, x, jnp.zeros_like(x), 5e-3, steps)

    for n, d, steps, real, grad in [
        (8, 2, 400, f32, False),
        (256, 3, 40, f64, False),
        (8192, 3, 4, f32, False),
        (16, 2, 100, f32, True),
        (512, 3, 10, f32, True),
    ]:
        yield program(
            f"n{n}_d{d}", run, real(n, d), real(3 * n), u32(2, 3 * n), steps=steps, grad=grad
        )


FAMILIES: list[Family] = [
    gravity,
    molecular_dynamics,
    flocking,
    smoothed_particles,
    point_vortices,
    spring_network,
]
