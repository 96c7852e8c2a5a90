"""The few lines that people jit on their own."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    indices,
    iterate,
    trajectory,
    unit,
)
from xla_ml.corpus.programs.recipes import (
    variants,
)
from xla_ml.corpus.programs.shapes import f32, f64, u32


@variants((1000000, 6, "horner", f32), (20000, 16, "powers", f32), (1000, 64, "clenshaw", f64))
def polynomial(n: int, terms: int, method: str, real: Any) -> Call:
    """A polynomial at many points: by polyval, by a sum of powers, or as a Chebyshev series."""

    def evaluate(coefficients: Array, x: Array) -> Array:
        if method == "horner":
            return jnp.polyval(coefficients, x)
        if method == "powers":
            return jnp.sum(coefficients * x[:, None] ** jnp.arange(terms), 1)
        start = (jnp.zeros_like(x),) * 2
        b, _ = lax.scan(lambda b, c: ((c + 2 * x * b[0] - b[1], b[0]), None), start, coefficients)
        return b[0] - x * b[1]

    return evaluate, real(terms), real(n)


@variants((1, 100000, "quantiles"), (2000, 9, "median"), (64, 2000, "largest"))
def order_statistics(rows: int, n: int, kind: str) -> Call:
    """Clipping at quantiles, the median absolute deviation, and the mean of the largest values."""

    def summarise(x: Array) -> Array:
        if kind == "quantiles":
            return jnp.clip(x, *jnp.quantile(x, jnp.array([0.05, 0.95]), 1, keepdims=True))
        if kind == "median":
            return jnp.median(jnp.abs(x - jnp.median(x, 1, keepdims=True)), 1)
        return lax.top_k(x, 10)[0].mean(1)

    return summarise, f32(rows, n)


@variants((100000, 64, "histogram"), (20000, 32, "plane"), (200000, 1000, "groups"))
def binned_statistics(n: int, bins: int, kind: str) -> Call:
    """Histograms, and standardising within groups."""

    def standardise(x: Array, bits: Array) -> Array:
        group = indices(bits, bins)
        count = jnp.bincount(group, length=bins)
        centred = x - (jax.ops.segment_sum(x, group, bins) / count)[group]
        return centred / jnp.sqrt(jax.ops.segment_sum(centred**2, group, bins) / count)[group]

    if kind == "groups":
        return standardise, f32(n), u32(n)
    if kind == "plane":
        return (lambda x, y: jnp.histogram2d(x, y, bins)[0]), f32(n), f32(n)
    return (lambda x: jnp.histogram(x, bins, density=True)[0]), f32(n)


@variants((4096, 16, "murmur"), (1, 4096, "crc"), (256, 100, "minhash"))
def hashing(n: int, words: int, kind: str) -> Call:
    """Multiplicative hashes of rows, table-driven CRC-32, and MinHash signatures."""

    def mix(h: Array) -> Array:
        h = (h ^ (h >> 16)) * np.uint32(0x85EBCA6B)
        h = (h ^ (h >> 13)) * np.uint32(0xC2B2AE35)
        return h ^ (h >> 16)

    def digest(data: Array, table: Array) -> Array:
        if kind == "minhash":
            return mix(data[:, :, None] ^ table[:64]).min(1)

        def step(h: Array, word: Array) -> Any:
            return table[(h ^ word) & 255] ^ (h >> 8) if kind == "crc" else mix(h ^ word), None

        return lax.scan(step, jnp.ones(n, jnp.uint32), data.T)[0]

    return digest, u32(n, words), u32(256)


@variants((100000, "rotate", f32), (2000, "compose", f64), (512, "interpolate", f32))
def quaternions(n: int, kind: str, real: Any) -> Call:
    """Rotating vectors, integrating a gyroscope, and spherical interpolation."""

    def product(p: Array, q: Array) -> Array:
        vector = p[0] * q[1:] + q[0] * p[1:] + jnp.cross(p[1:], q[1:])
        return jnp.append(p[0] * q[0] - p[1:] @ q[1:], vector)

    def rotate(q: Array, v: Array) -> Array:
        q = unit(q)
        return v + 2 * jnp.cross(q[1:], jnp.cross(q[1:], v) + q[0] * v)

    def compose(q: Array, rates: Array) -> Array:
        return trajectory(lambda q, w: unit(product(q, jnp.append(1, 0.01 * w))), unit(q), rates)

    def interpolate(p: Array, q: Array) -> Array:
        p, q, t = unit(p), unit(q), jnp.linspace(0, 1, 16)[:, None]
        angle = jnp.arccos(jnp.clip(p @ q, -0.999, 0.999))
        return (jnp.sin((1 - t) * angle) * p + jnp.sin(t * angle) * q) / jnp.sin(angle)

    if kind == "compose":
        return compose, real(4), real(n, 3)
    if kind == "rotate":
        return jax.vmap(rotate), real(n, 4), real(n, 3)
    return jax.vmap(interpolate), real(n, 4), real(n, 4)


@variants((256, 50, "masked", f64), (64, 200, "pointwise", f64), (2000, 300, "collatz", f32))
def escape_time(size: int, limit: int, kind: str, real: Any) -> Call:
    """The Mandelbrot set, with a mask or a loop for each point, and Collatz stopping times."""

    def count(step: Any, going: Any, start: Array) -> Any:
        def body(state: Any) -> Any:
            return step(state[0]), state[1] + 1

        return lax.while_loop(lambda s: going(s[0]) & (s[1] < limit), body, (start, 0))[1]

    def collatz(n: Array) -> Array:
        return count(lambda n: jnp.where(n % 2, 3 * n + 1, n // 2), lambda n: n != 1, n)

    def point(c: Array) -> Array:
        return count(lambda z: z * z + c, lambda z: jnp.abs(z) < 2, c)

    def mandelbrot(x: Array, y: Array) -> Array:
        c = x + 1j * y[:, None]
        if kind == "pointwise":
            return jax.vmap(jax.vmap(point))(c)

        def step(state: Any) -> Any:
            z, steps = state
            inside = z.real**2 + z.imag**2 < 4
            return jnp.where(inside, z * z + c, z), steps + inside

        return iterate(step, (c, jnp.zeros(c.shape, int)), limit)[1]

    if kind == "collatz":
        return jax.vmap(collatz), np.arange(1, size + 1)
    return mandelbrot, np.linspace(-2, 0.6, size), np.linspace(-1.2, 1.2, size)


FAMILIES: list[Family] = [
    polynomial,
    order_statistics,
    binned_statistics,
    hashing,
    quaternions,
    escape_time,
]
