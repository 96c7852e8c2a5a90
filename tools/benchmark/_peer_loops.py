"""Loops and stencils, each written for JAX, and by hand for Numba and NumPy."""

from typing import Any

import jax
import jax.numpy as jnp
import numba
import numpy as np
from _peer_work import Work, normal
from jax import Array, lax

STEPS = 100
RATE = np.float32(0.2)


def _diffuse(xp: Any, field: Any) -> Any:
    around = sum(xp.roll(field, by, axis) for by in (-1, 1) for axis in (0, 1))
    return field + RATE * (around - 4 * field)


@numba.njit
def _diffuse_by_hand(start: np.ndarray) -> np.ndarray:
    field, spare, n = start.copy(), start.copy(), len(start)
    four = np.float32(4)
    for _ in range(STEPS):
        for i in range(n):
            up, row, down, out = field[i - 1], field[i], field[(i + 1) % n], spare[i]
            for j in range(n - 2):
                around = up[j + 1] + down[j + 1] + row[j] + row[j + 2]
                out[j + 1] = row[j + 1] + RATE * (around - four * row[j + 1])
            for j in (0, n - 1):
                around = up[j] + down[j] + row[j - 1] + row[(j + 1) % n]
                out[j] = row[j] + RATE * (around - four * row[j])
        field, spare = spare, field
    return field


def diffusion() -> Work:
    field = normal(256, 256)

    def in_numpy() -> np.ndarray:
        now = field
        for _ in range(STEPS):
            now = _diffuse(np, now)
        return now

    return Work(
        lambda start: lax.fori_loop(0, STEPS, lambda _, now: _diffuse(jnp, now), start),
        [field],
        {"Numba": lambda: _diffuse_by_hand(field), "NumPy": in_numpy},
    )


@numba.njit
def _collatz_by_hand(starts: np.ndarray) -> np.ndarray:
    counts = np.zeros_like(starts)
    for i, n in enumerate(starts):
        while n > 1:
            n = 3 * n + 1 if n & 1 else n >> 1
            counts[i] += 1
    return counts


def collatz() -> Work:
    starts = np.arange(1, 50_000, dtype=np.int32)

    def count(start: Array) -> Array:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            n, steps = state
            return jnp.where(n & 1, 3 * n + 1, n >> 1), steps + 1

        return lax.while_loop(lambda state: state[0] > 1, step, (start, 0 * start))[1]

    return Work(jax.vmap(count), [starts], {"Numba": lambda: _collatz_by_hand(starts)})


def _track(xp: Any, motion: Any, mean: Any, spread: Any, seen: Any, noise: Any) -> tuple[Any, Any]:
    mean, spread = motion @ mean, motion @ spread @ motion.T + noise
    gain = xp.linalg.solve(spread + noise, spread).T
    return mean + gain @ (seen - mean), spread - gain @ spread


def kalman_filter() -> Work:
    noise = np.eye(4, dtype=np.float32)
    motion, series = RATE * (4 * noise + 0.2 * normal(4, 4)), normal(2000, 4)

    def in_jax(motion: Array, series: Array) -> Array:
        def step(belief: Any, seen: Array) -> tuple[Any, Array]:
            belief = _track(jnp, motion, belief[0], belief[1], seen, noise)
            return belief, belief[0]

        return lax.scan(step, (series[0], noise), series)[1]

    def in_numpy() -> np.ndarray:
        mean, spread, means = series[0], noise, np.empty_like(series)
        for i, seen in enumerate(series):
            mean, spread = _track(np, motion, mean, spread, seen, noise)
            means[i] = mean
        return means

    return Work(in_jax, [motion, series], {"NumPy": in_numpy})


def medians() -> Work:
    rows = normal(16, 20_001)
    return Work(lambda x: jnp.median(x, 1), [rows], {"NumPy": lambda: np.median(rows, 1)})
