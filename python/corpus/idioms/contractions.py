"""Sums over arrays that broadcasting made: kernels, mixtures, likelihoods and transforms."""

import math
from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import Sketch, pick, size

# Of a row's value and a column's, with their odds.
_PAIRINGS: dict[Callable[[Array, Array], Array], float] = {
    jnp.multiply: 3,
    jnp.subtract: 1,
    lambda a, b: jnp.square(a - b): 3,
    lambda a, b: jnp.abs(a - b): 1,
    lambda a, b: jnp.mod(a - b + 0.5, 1.0) - 0.5: 0.5,
}
_REAL: list[Callable[[Array], Array]] = [
    lambda x: x,
    lambda x: x,
    lambda x: jnp.exp(-jnp.abs(x)),
    lambda x: 1 / (1 + x * x),
    lambda x: lax.rsqrt(x * x + 0.1) ** 3,
    lambda x: jnp.log1p(x * x),
    lambda x: jnp.sqrt(x * x + 0.1),
    lambda x: jnp.where(x < 0.5, jnp.square(1 - x), 0),
    lambda x: (1 + x * x) ** -0.7,
    jnp.cos,
    jax.nn.softplus,
    jax.scipy.special.erf,
]
_COMPLEX: list[Callable[[Array], Array]] = [
    lambda x: jnp.exp(1j * x),
    lambda x: 1 / (x + 0.5j),
    lambda x: (x - 1j) * (x + 2j),
    lambda x: jnp.exp(-1j * x) / (1j * x + 2),
]
_REDUCTIONS: dict[Callable[..., Array], float] = {
    jnp.mean: 6,
    jnp.max: 1,
    jnp.var: 0.5,
    jax.nn.logsumexp: 2,
    lambda x, axis: jnp.sum(jax.nn.softmax(x, axis) * x, axis): 1,
}


def contraction(draw: Random) -> Sketch:
    """Pairs each row with each column, and reduces along either or both, perhaps in a loop."""
    batch = (size(draw, 2, 64),) if draw.random() < 0.3 else ()
    rows, columns = size(draw, 4, 4096), size(draw, 4, 4096)
    coordinates = draw.choice([0, 0, 0, 2, 3, 3, 8, 32])
    is_complex, is_stored = draw.random() < 0.25, not coordinates and draw.random() < 0.4
    pair, wave = pick(draw, _PAIRINGS), draw.choice(_COMPLEX if is_complex else _REAL)
    reduce = jnp.mean if is_complex else pick(draw, _REDUCTIONS)
    is_weighted, sides = draw.random() < 0.5, draw.choice([(-1,), (-1,), (-2,), (-1, -2)])
    alternates, trips = draw.random() < 0.5, draw.choice([1, 1, 1, 8, 30])

    def table(u: Array, v: Array, given: Array) -> Array:
        if coordinates:
            x = pair(u[..., :, None, :], v[..., None, :, :]).sum(-1)
        elif is_stored:
            x = u[..., :, None] + v[..., None, :] - given
        else:
            x = pair(u[..., :, None], v[..., None, :])
        return wave(x) * given[..., :1, :] if is_weighted else wave(x)

    def step(state: tuple[Array, ...], given: Array) -> tuple[Array, ...]:
        ends = list(state)
        for side in sides:
            u, v = ends if alternates else state
            found = reduce(table(u, v, given), side)
            found = jnp.tanh(jnp.abs(found) if is_complex else found)
            ends[side == -2] += 0.05 * (found[..., None] if coordinates else found)
        return tuple(ends)

    def program(u: Array, v: Array, given: Array) -> tuple[Array, ...]:
        if trips == 1:
            return step((u, v), given)
        return lax.fori_loop(0, trips, lambda _, state: step(state, given), (u, v))

    last = (coordinates,) if coordinates else ()
    shapes = [(*batch, n, *last) for n in (rows, columns)]
    each = len(sides) * (1 + 0.5 * coordinates + 5 * is_complex)
    cost = trips * each * math.prod(batch) * rows * columns
    return Sketch(program, [*shapes, (*batch, rows if is_stored else 1, columns)], cost)


def pair_forces(draw: Random) -> Sketch:
    """Moves each particle along its gaps to all others, each weighted by its length."""
    particles, coordinates = size(draw, 48, 5000), draw.choice([2, 3, 3])
    law, steps = draw.choice(_REAL[2:]), draw.choice([1, 1, 5, 20])
    is_periodic, has_masses, mixes = (draw.random() < odds for odds in (0.3, 0.5, 0.25))

    def step(x: Array, masses: Array) -> Array:
        gaps = x[:, None] - x
        gaps = gaps - jnp.round(gaps) if is_periodic else gaps
        weights = law(jnp.square(gaps).sum(-1)) * (masses if has_masses else 1)
        pull = weights @ x if mixes else (weights[..., None] * gaps).sum(1)
        return x + jnp.tanh(pull / particles)

    def program(x: Array, masses: Array) -> Array:
        if steps == 1:
            return step(x, masses)
        return lax.fori_loop(0, steps, lambda _, x: step(x, masses), x)

    # Too low, so that some are drawn whose tables are past what the guard on memory allows.
    cost = 0.1 * steps**2 * coordinates * particles**2
    return Sketch(program, [(particles, coordinates), (particles,)], cost)


def framed_spectrum(draw: Random) -> Sketch:
    """Windows the frames of signals, and weighs their spectra."""
    signals, frames, width = size(draw, 1, 16), size(draw, 8, 512), 2 ** draw.randint(5, 10)
    hop, returns = width // draw.choice([1, 2, 4]), draw.random() < 0.5

    def program(x: Array) -> Array:
        places = hop * jnp.arange(frames)[:, None] + jnp.arange(width)
        spectrum = jnp.fft.rfft(x[:, places] * jnp.hanning(width).astype(x.dtype))
        power = jnp.square(spectrum.real) + jnp.square(spectrum.imag)
        if returns:
            return jnp.fft.irfft(spectrum * power / (power + power.mean(1, keepdims=True)))
        return jnp.log1p(power).mean(1)

    return Sketch(program, [(signals, hop * frames + width)], 10 * signals * frames * width)
