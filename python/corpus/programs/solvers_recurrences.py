"""Dynamic programming and signal processing."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    converge,
    indices,
    iterate,
    squared_distances,
    trajectory,
)
from xla_ml.corpus.programs.shapes import f32, f64, i32, program, u32


def value_iteration() -> Programs:
    """Bellman updates for a decision process with a few successors for each action."""

    def run(rewards: Array, logits: Array, successors: Array, limit: int) -> Array:
        chance, after = jax.nn.softmax(logits), indices(successors, len(rewards))

        def update(value: Array) -> Array:
            return jnp.max(rewards + 0.95 * jnp.sum(chance * value[after], -1), axis=1)

        return converge(update, jnp.zeros(len(rewards)), limit, 1e-4)

    for s, a, k, limit, real, batch in [
        (16, 4, 3, 200, f32, 0),
        (500, 6, 2, 100, f64, 0),
        (10000, 4, 4, 10, f32, 0),
        (100, 100, 8, 20, f32, 0),
        (25, 4, 2, 50, f32, 32),
    ]:
        yield program(
            f"s{s}_a{a}", run, real(s, a), real(s, a, k), u32(s, a, k), limit=limit, batch=batch
        )


def shortest_paths() -> Programs:
    """All-pairs shortest paths, by Floyd-Warshall or by min-plus squaring."""

    def floyd(weights: Array) -> Array:
        return lax.fori_loop(
            0, len(weights), lambda k, d: jnp.minimum(d, d[:, k, None] + d[k]), jnp.abs(weights) + 1
        )

    def squaring(weights: Array) -> Array:
        def step(d: Array) -> Array:
            return jnp.minimum(d, jnp.min(d[:, :, None] + d[None], axis=1))

        return iterate(step, jnp.abs(weights), len(weights).bit_length())

    yield program("floyd_n48", floyd, i32(48, 48))
    yield program("floyd_n192", floyd, i32(192, 192))
    yield program("floyd_n12", floyd, i32(12, 12), batch=256)
    yield program("squaring_n80", squaring, f32(80, 80))
    yield program("squaring_n20", squaring, f64(20, 20), batch=8)


def time_warping() -> Programs:
    """Dynamic time warping, with a hard or a soft minimum."""

    def run(x: Array, y: Array, soft: bool) -> Array:
        def cell(left: Array, inputs: Any) -> Array:
            cost, above, diagonal = inputs
            options = jnp.stack([left, above, diagonal])
            return cost + (-logsumexp(-options) if soft else options.min())

        def row(above: Array, costs: Array) -> Any:
            filled = trajectory(cell, jnp.array(1e4), (costs, above[1:], above[:-1]))
            return jnp.pad(filled, (1, 0), constant_values=1e4), None

        start = jnp.full(len(y) + 1, 1e4).at[0].set(0)
        return lax.scan(row, start, squared_distances(x, y))[0][-1]

    for t, d, soft, real, batch, grad in [
        (200, 1, False, f64, 0, False),
        (100, 13, False, f32, 0, False),
        (32, 3, False, f32, 256, False),
        (40, 2, True, f32, 0, True),
        (24, 8, True, f32, 16, False),
    ]:
        yield program(f"t{t}_d{d}", run, real(t, d), real(t, d), soft=soft, batch=batch, grad=grad)


def iir_filter() -> Programs:
    """A cascade of biquad filters in transposed direct form."""

    def run(sections: Array, signal: Array) -> Array:
        def biquad(signal: Array, section: Array) -> Any:
            # Feedback coefficients under 0.5 keep the poles inside the unit circle.
            b0, b1, b2, a1, a2 = section * jnp.array([1, 1, 1, 0.45, 0.45])

            def step(state: Any, x: Array) -> Any:
                y = (1 + b0) * x + state[0]
                return (b1 * x - a1 * y + state[1], b2 * x - a2 * y), y

            return lax.scan(step, (jnp.zeros_like(signal[0]),) * 2, signal)[1], None

        return lax.scan(biquad, signal, sections)[0]

    for k, shape, real, batch, grad in [
        (1, (16000,), f32, 0, False),
        (4, (2048, 2), f64, 0, False),
        (2, (500, 256), f32, 0, False),
        (2, (1000,), f32, 32, False),
        (1, (2000,), f32, 0, True),
    ]:
        yield program(f"k{k}_t{shape[0]}", run, real(k, 5), real(*shape), batch=batch, grad=grad)


def spectrogram() -> Programs:
    """A log filter-bank spectrogram by the short-time Fourier transform."""

    def run(signal: Array, filters: Array, size: int) -> Array:
        starts = jnp.arange(0, len(signal) - size + 1, size // 4)
        frames = signal[starts[:, None] + jnp.arange(size)] * jnp.hanning(size)
        return jnp.log(jnp.abs(jnp.fft.rfft(frames)) ** 2 @ jnp.abs(filters) + 1e-3)

    for t, size, bands, real, batch, grad in [
        (16000, 512, 80, f32, 0, False),
        (131072, 2048, 128, f32, 0, False),
        (4096, 64, 8, f64, 0, False),
        (2000, 128, 20, f32, 32, False),
        (8000, 256, 40, f32, 0, True),
    ]:
        yield program(
            f"t{t}", run, real(t), real(size // 2 + 1, bands), size=size, batch=batch, grad=grad
        )


def image_filters() -> Programs:
    """Edge detection, bilateral smoothing, rotation and resizing."""

    def sobel(image: Array) -> Array:
        kernel = jnp.outer(jnp.array([1.0, 2.0, 1.0]), jnp.array([1.0, 0.0, -1.0]))
        return jnp.hypot(
            *(jax.scipy.signal.convolve2d(image, k, "same") for k in (kernel, kernel.T))
        )

    def bilateral(image: Array) -> Array:
        h, w, _ = image.shape
        padded = jnp.pad(image, ((1, 1), (1, 1), (0, 0)), mode="edge")
        patches = jnp.stack([padded[i : i + h, j : j + w] for i in range(3) for j in range(3)])
        weights = jnp.exp(-2 * jnp.sum((patches - image) ** 2, -1, keepdims=True))
        return jnp.sum(weights * patches, 0) / weights.sum(0)

    def rotate(angle: Array, image: Array) -> Array:
        centre = len(image) / 2
        y, x = jnp.indices(image.shape) - centre
        sin, cos = jnp.sin(angle), jnp.cos(angle)
        source = [centre + cos * y - sin * x, centre + sin * y + cos * x]
        return jax.scipy.ndimage.map_coordinates(image, source, order=1)

    def shrink(image: Array) -> Array:
        return jax.image.resize(image, (64, 64, 3), "bilinear")

    yield program("sobel", sobel, f32(256, 256))
    yield program("bilateral", bilateral, f32(128, 128, 3))
    yield program("rotate", rotate, f32(), f32(28, 28), batch=64)
    yield program("rotate", rotate, f64(), f64(128, 128), grad=True)
    yield program("shrink", shrink, f32(224, 224, 3))


FAMILIES: list[Family] = [
    value_iteration,
    shortest_paths,
    time_warping,
    iir_filter,
    spectrogram,
    image_filters,
]
