"""Many small vectors, as `vmap` gives them to graphics, robotics and particle codes."""

from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import Sketch, size


def _unit(x: Array) -> Array:
    return x * lax.rsqrt(jnp.sum(x * x) + 0.1)


def _turn(x: Array, y: Array) -> Array:
    angle, axis = jnp.sqrt(y @ y + 0.1), _unit(y)
    cosine = jnp.cos(angle)
    return x * cosine + jnp.cross(axis, x) * jnp.sin(angle) + axis * (axis @ x) * (1 - cosine)


def _by_matrix(x: Array, y: Array) -> Array:
    skew = jnp.array([[0, -y[2], y[1]], [y[2], 0, -y[0]], [-y[1], y[0], 0]])
    return (jnp.eye(3, dtype=x.dtype) + skew + 0.5 * skew @ skew) @ x


def _by_quaternion(x: Array, y: Array) -> Array:
    quaternion = _unit(jnp.concatenate([jnp.ones(1, x.dtype), y]))
    twice = 2 * jnp.cross(quaternion[1:], x)
    return x + quaternion[0] * twice + jnp.cross(quaternion[1:], twice)


def _project(x: Array, y: Array) -> Array:
    flat = x[:2] / (2 + x[2] ** 2)
    return jnp.append(flat * (1 + y[0] * jnp.sum(flat**2)), x[2])


def _spring(x: Array, y: Array) -> Array:
    gap = x - y
    return x - 0.1 * gap * (1 - lax.rsqrt(jnp.sum(gap * gap) + 0.1))


def _reflect(x: Array, y: Array) -> Array:
    along = x @ _unit(y)
    return jnp.where(along < 0, x - 2 * along * _unit(y), x)


_MOVES: list[Callable[[Array, Array], Array]] = [
    _turn,
    _by_matrix,
    _by_quaternion,
    _project,
    _spring,
    _reflect,
]


def small_vectors(draw: Random) -> Sketch:
    """Moves each point by a partner, which is its own or is looked up, once or in a loop."""
    points, moves = size(draw, 4, 100_000), draw.choices(_MOVES, k=draw.randint(1, 3))
    looks_up, differentiates = draw.random() < 0.35, draw.random() < 0.15
    steps = draw.choice([1, 1, 10, 100])

    def move(x: Array, y: Array) -> Array:
        for each in moves:
            x = each(x, y)
        return x

    def own(x: Array, y: Array) -> Array:
        return jax.jacfwd(move, 1)(x, y).T @ x if differentiates else move(x, y)

    def step(_: Array | int, x: Array, y: Array) -> Array:
        partners = y[(jnp.abs(y[:, 0]) * 1e5).astype(jnp.int32) % points] if looks_up else y
        return x + jnp.tanh(jax.vmap(own)(x, partners)) / steps

    def program(x: Array, y: Array) -> Array:
        if steps == 1:
            return step(0, x, y)
        return lax.fori_loop(0, steps, lambda i, x: step(i, x, y + 0.1 * x), x)

    cost = steps * len(moves) * (3 if differentiates else 1) * (20 * points + 300)
    return Sketch(program, [(points, 3)] * 2, cost)
