"""Fields, automata and images on regular grids."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    iterate,
    laplacian,
    trajectory,
    unit,
)
from xla_ml.corpus.programs.shapes import f32, f64, pred, program


def wave_equation() -> Programs:
    """Finite-difference acoustic waves in a medium of varying speed, with a point source."""

    def run(medium: Array, u: Array, source: Array) -> Any:
        courant = (0.35 + 0.1 * medium) ** 2
        inner = (slice(1, -1),) * u.ndim

        def step(state: Any, pulse: Array) -> Any:
            old, u = state
            new = 2 * u - old + courant * laplacian(jnp.pad(u, 1))[inner]
            return (u, new.at[(2,) * u.ndim].add(pulse)), new[-1]

        return lax.scan(step, (u, u), source)

    for shape, t, real, grad in [
        ((64,), 1000, f32, False),
        ((128, 128), 40, f32, False),
        ((24, 24, 24), 10, f64, False),
        ((256,), 200, f32, True),
        ((48, 48), 30, f32, True),
    ]:
        yield program(
            f"n{shape[0]}_d{len(shape)}", run, real(*shape), real(*shape), real(t), grad=grad
        )


def reaction_diffusion() -> Programs:
    """The Gray-Scott model on a periodic grid."""

    def step(state: Any) -> Any:
        u, v = state
        reaction = u * v**2
        return (
            u + 0.12 * laplacian(u) - reaction + 0.04 * (1 - u),
            v + 0.06 * laplacian(v) + reaction - 0.1 * v,
        )

    def run(seed: Array, steps: int) -> Any:
        return iterate(step, (1 - 0.5 * jnp.abs(seed), 0.25 * jnp.abs(seed)), steps)

    for shape, steps, real, batch, grad in [
        ((100,), 200, f64, 0, False),
        ((256, 256), 10, f32, 0, False),
        ((20, 20, 20), 20, f32, 0, False),
        ((16, 16), 50, f32, 16, False),
        ((32, 32), 30, f32, 0, True),
    ]:
        yield program(
            f"n{shape[0]}_d{len(shape)}", run, real(*shape), steps=steps, batch=batch, grad=grad
        )


def burgers_equation() -> Programs:
    """A finite-volume scheme for Burgers' equation with a slope limiter and Rusanov fluxes."""

    def step(u: Array) -> Array:
        padded = jnp.pad(u, 2, mode="edge")
        jump = jnp.diff(padded)
        a, b = jump[:-1], jump[1:]
        slope = jnp.where(a * b > 0, jnp.where(jnp.abs(a) < jnp.abs(b), a, b), 0)
        left, right = (padded[1:-1] + slope / 2)[:-1], (padded[1:-1] - slope / 2)[1:]
        speed = jnp.maximum(jnp.abs(left), jnp.abs(right))
        return u - 0.2 * jnp.diff((left**2 + right**2) / 4 - speed * (right - left) / 2)

    for n, steps, real, batch, grad in [
        (50, 500, f32, 0, False),
        (1000, 200, f64, 0, False),
        (50000, 10, f32, 0, False),
        (128, 50, f32, 64, False),
        (256, 40, f32, 0, True),
    ]:
        yield program(f"n{n}", partial(iterate, step), real(n), steps=steps, batch=batch, grad=grad)


def lattice_boltzmann() -> Programs:
    """A periodic D2Q9 fluid with BGK collisions."""
    directions = [(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1)]

    def run(flow: Array, steps: int) -> Array:
        c = jnp.array(directions, flow.dtype)
        weights = 4 / 9 * 0.25 ** jnp.sum(c**2, -1)

        def equilibrium(u: Array) -> Array:
            cu = u @ c.T
            return weights * (1 + 3 * cu + 4.5 * cu**2 - 1.5 * jnp.sum(u**2, -1, keepdims=True))

        def step(f: Array) -> Array:
            density = f.sum(-1, keepdims=True)
            f = f + 1.2 * (density * equilibrium(f @ c / density) - f)
            return jnp.stack([jnp.roll(f[..., k], d, (0, 1)) for k, d in enumerate(directions)], -1)

        return iterate(step, equilibrium(0.05 * flow), steps) @ c

    for h, w, steps, real, batch in [
        (8, 8, 200, f32, 0),
        (100, 40, 15, f32, 0),
        (192, 192, 1, f32, 0),
        (32, 32, 30, f64, 0),
        (16, 16, 10, f32, 8),
    ]:
        yield program(f"h{h}_w{w}", run, real(h, w, 2), steps=steps, batch=batch)


def cellular_automaton() -> Programs:
    """Rule 110 on a line, and Conway's Life on a torus."""

    def rule110(cells: Array) -> Array:
        return (110 >> (4 * jnp.roll(cells, 1) + 2 * cells + jnp.roll(cells, -1))) & 1

    def life(cells: Array) -> Array:
        rows = cells + jnp.roll(cells, 1, 0) + jnp.roll(cells, -1, 0)
        count = rows + jnp.roll(rows, 1, 1) + jnp.roll(rows, -1, 1) - cells
        return ((count == 3) | ((cells == 1) & (count == 2))).astype(cells.dtype)

    def run(cells: Array, steps: int) -> Array:
        if cells.ndim == 2:
            return iterate(life, cells.astype(jnp.uint8), steps)
        return trajectory(lambda row, _: rule110(row), cells.astype(jnp.int32), None, steps)

    for shape, steps, batch in [
        ((64,), 1000, 0),
        ((4096,), 128, 0),
        ((16, 16), 300, 0),
        ((384, 384), 8, 0),
        ((32, 32), 20, 32),
    ]:
        yield program(f"n{shape[0]}_d{len(shape)}", run, pred(*shape), steps=steps, batch=batch)


def ray_marching() -> Programs:
    """Sphere tracing of a smooth union of balls, with diffuse shading."""

    def render(centres: Array, radii: Array, side: int, steps: int) -> Array:
        def distance(p: Array) -> Array:
            gaps = jnp.linalg.norm(p - centres, axis=-1) - 0.3 - 0.1 * radii
            return jnp.minimum(-logsumexp(-8 * gaps) / 8, 2 - p[2])

        def shade(ray: Array) -> Array:
            p = iterate(lambda p: p + distance(p) * ray, jnp.array([0.0, 0.0, -3.0]), steps)
            return jnp.maximum(-unit(jax.grad(distance)(p)) @ ray, 0)

        u, v = jnp.meshgrid(*[jnp.linspace(-0.5, 0.5, side)] * 2)
        return jax.vmap(shade)(unit(jnp.stack([u, v, jnp.ones_like(u)], -1).reshape(-1, 3)))

    for n, side, steps, real in [
        (2, 8, 64, f32),
        (3, 64, 16, f32),
        (32, 32, 12, f32),
        (8, 48, 20, f32),
        (4, 24, 32, f64),
    ]:
        yield program(f"n{n}", render, real(n, 3), real(n), side=side, steps=steps)


FAMILIES: list[Family] = [
    wave_equation,
    reaction_diffusion,
    burgers_equation,
    lattice_boltzmann,
    cellular_automaton,
    ray_marching,
]
