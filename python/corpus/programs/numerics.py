"""Loops, distances and stencils that several families share."""

from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Program

Programs = Iterable[Program]


def iterate(step: Callable[[Any], Any], state: Any, steps: int) -> Any:
    """Applies `step` repeatedly and returns the last state."""
    if steps == 1:
        return step(state)
    return lax.fori_loop(0, steps, lambda _, current: step(current), state)


def trajectory(step: Callable[[Any, Any], Any], state: Any, inputs: Any, steps: Any = None) -> Any:
    """Scans `step(state, input)` and returns every state."""
    return lax.scan(lambda current, x: (step(current, x),) * 2, state, inputs, length=steps)[1]


def converge(step: Callable[[Array], Array], x: Array, limit: int, tolerance: float) -> Array:
    """Applies `step` until it changes no element by more than `tolerance`, or `limit` times."""

    def body(state: Any) -> Any:
        count, old, _ = state
        new = step(old)
        return count + 1, new, jnp.max(jnp.abs(new - old))

    start = (0, x, jnp.array(jnp.inf, x.dtype))
    return lax.while_loop(lambda s: (s[0] < limit) & (s[2] > tolerance), body, start)[1]


def runge_kutta(field: Callable[[Array], Array], y: Array, dt: float) -> Array:
    k1 = field(y)
    k2 = field(y + dt / 2 * k1)
    k3 = field(y + dt / 2 * k2)
    k4 = field(y + dt * k3)
    return y + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def leapfrog(force: Callable[[Array], Array], x: Array, v: Array, dt: float, steps: int) -> Any:
    def step(state: Any) -> Any:
        x, v = state
        x = x + dt / 2 * v
        v = v + dt * force(x)
        return x + dt / 2 * v, v

    return iterate(step, (x, v), steps)


def displacements(x: Array, y: Array) -> Array:
    return x[:, None, :] - y[None, :, :]


def squared_distances(x: Array, y: Array) -> Array:
    return jnp.sum(displacements(x, y) ** 2, axis=-1)


def expanded_distances(x: Array, y: Array) -> Array:
    """Squared distances by way of a matrix product, as is usual for wide points."""
    return jnp.maximum(jnp.sum(x**2, 1)[:, None] + jnp.sum(y**2, 1) - 2 * x @ y.T, 0)


def neighbour_sum(u: Array) -> Array:
    """Sums the nearest neighbours on a periodic grid of any rank."""
    return jnp.asarray(sum(jnp.roll(u, s, axis) for axis in range(u.ndim) for s in (-1, 1)))


def laplacian(u: Array) -> Array:
    return neighbour_sum(u) - 2 * u.ndim * u


def unit(x: Array) -> Array:
    return x / jnp.sqrt(jnp.sum(x**2, axis=-1, keepdims=True) + 1e-6)


def indices(bits: Array, size: int) -> Array:
    return (bits % size).astype(jnp.int32)


def logistic_loss(w: Array, x: Array, y: Array) -> Array:
    """The negative log posterior of logistic regression under a standard normal prior."""
    logits = x @ w
    return jnp.sum(jax.nn.softplus(logits) - y * logits) + 0.5 * jnp.sum(w**2)
