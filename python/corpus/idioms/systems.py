"""Small linear systems, alone, in batches and inside filters and solvers."""

from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.scipy import linalg

from xla_ml.corpus.idioms.sketch import Sketch, pick, size

Solve = Callable[[Array, Array], Array]


def _by_qr(matrix: Array, sides: Array) -> Array:
    q, r = jnp.linalg.qr(matrix)
    return linalg.solve_triangular(r, q.T @ sides)


_SOLVES: dict[Solve, float] = {
    jnp.linalg.solve: 3,
    lambda a, b: linalg.cho_solve(linalg.cho_factor(a), b): 3,
    lambda a, b: linalg.solve_triangular(jnp.linalg.cholesky(a), b, lower=True): 2,
    lambda a, b: jnp.linalg.inv(a) @ b: 1,
    lambda a, b: b * jnp.linalg.slogdet(a)[1]: 1,
    _by_qr: 1,
}


def _positive(root: Array) -> Array:
    return root @ root.T / len(root) + jnp.eye(len(root), dtype=root.dtype)


def many_systems(draw: Random) -> Sketch:
    rows, count, solve = size(draw, 2, 16), size(draw, 1, 100_000), pick(draw, _SOLVES)
    columns = draw.choice([1, 1, rows, size(draw, 2, 8000)])

    def one(root: Array, sides: Array) -> Array:
        return solve(_positive(root), sides)

    cost = count * (200 + rows**2 * (0.5 * rows + 0.3 * columns) + 3 * rows * columns)
    return Sketch(jax.vmap(one), [(count, rows, rows), (count, rows, columns)], cost)


def tracking(draw: Random) -> Sketch:
    """A Kalman filter, which is extended if the motion bends."""
    states, length, solve = size(draw, 2, 32), size(draw, 30, 5000), pick(draw, _SOLVES)
    seen, tracks = draw.randint(1, states), draw.choice([1, 1, size(draw, 2, 512)])
    bend = draw.choice([jnp.tanh, jnp.sin, lambda x: x])

    def run(motion: Array, sensor: Array, series: Array) -> Array:
        def move(mean: Array) -> Array:
            return bend(motion @ mean / states)

        def step(belief: tuple[Array, Array], y: Array) -> tuple[tuple[Array, Array], Array]:
            slope = jax.jacfwd(move)(belief[0])
            mean, spread = move(belief[0]), _positive(slope @ jnp.tanh(belief[1]))
            cross = sensor @ spread / states
            gain = solve(_positive(cross), cross).T
            mean += gain @ jnp.tanh(y - sensor @ mean)
            return (mean, spread - gain @ cross), mean

        return lax.scan(step, (motion[0], motion), series)[1]

    def program(motion: Array, sensor: Array, series: Array) -> Array:
        if tracks == 1:
            return run(motion, sensor, series[0])
        return jax.vmap(run, (None, None, 0))(motion, sensor, series)

    cost = length * (3000 + tracks * (300 + 0.6 * states**3))
    return Sketch(program, [(states, states), (seen, states), (tracks, length, seen)], cost)


def implicit_steps(draw: Random) -> Sketch:
    """Linearly implicit steps in several stages, whose length follows their error."""
    rows, steps, stages = size(draw, 2, 96), size(draw, 10, 2000), draw.randint(1, 4)
    members, solve = draw.choice([1, 1, size(draw, 2, 256)]), pick(draw, _SOLVES)

    def rate(x: Array) -> Array:
        return jnp.roll(x, 1) - x * (1 + x * x) + jnp.tanh(x.mean())

    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        x, length = state
        moved = x
        matrix = jnp.diag(2 + length * 3 * x * x) + 0.1 * length * jnp.outer(x, x)
        for _stage in range(stages):
            moved = x + length * solve(matrix, rate(moved)[:, None])[:, 0] / rows
        error = jnp.sqrt(1e-6 + jnp.mean(jnp.square((moved - x) / (1 + jnp.abs(x)))))
        return jnp.where(error < 1, moved, x), jnp.clip(length * 0.1 / error, 0.01, 0.2)

    def run(x: Array) -> Array:
        return lax.fori_loop(0, steps, step, (x, 0.1 + 0 * x[0]))[0]

    cost = steps * stages * (2500 + members * (200 + 2 * rows**2 + 0.03 * rows**3))
    return Sketch(lambda x: jax.vmap(run)(x) if members > 1 else run(x[0]), [(members, rows)], cost)
