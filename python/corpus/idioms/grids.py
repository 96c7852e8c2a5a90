"""Fields on a grid, stepped in time by finite differences."""

import math
from collections.abc import Callable
from random import Random

import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import Sketch, pick, size

Shift = Callable[[Array, int, int], Array]


def _padded(mode: str) -> Shift:
    def shift(x: Array, by: int, axis: int) -> Array:
        padded = jnp.pad(x, [(int(i == axis),) * 2 for i in range(x.ndim)], mode)
        return lax.slice_in_dim(padded, 1 - by, 1 - by + x.shape[axis], axis=axis)

    return shift


_SHIFTS: dict[Shift, float] = {
    jnp.roll: 4,
    _padded("constant"): 2,
    _padded("edge"): 1,
    _padded("wrap"): 1,
}


def _diffusion(x: Array, other: Array, axis: int, shift: Shift) -> Array:
    return shift(x, 1, axis) - 2 * x + shift(x, -1, axis)


def _advection(x: Array, other: Array, axis: int, shift: Shift) -> Array:
    return other * (shift(x, 1, axis) - shift(x, -1, axis))


def _flux(x: Array, other: Array, axis: int, shift: Shift) -> Array:
    speed = 0.5 * (other + shift(other, -1, axis))
    flux = speed * jnp.where(speed > 0, x, shift(x, -1, axis))
    return shift(flux, 1, axis) - flux


def _limited_flux(x: Array, other: Array, axis: int, shift: Shift) -> Array:
    slope = shift(x, -1, axis) - x
    flux = other * slope / jnp.sqrt(1 + jnp.square(slope - shift(slope, 1, axis)))
    return flux - shift(flux, 1, axis)


def _fourth_order(x: Array, other: Array, axis: int, shift: Shift) -> Array:
    return -0.1 * _diffusion(x**3 - _diffusion(x, other, axis, shift), other, axis, shift)


_TERMS = _diffusion, _advection, _flux, _limited_flux, _fourth_order


def stepped_grid(draw: Random) -> Sketch:
    rank = pick(draw, {1: 2, 2: 5, 3: 1})
    grid = (size(draw, *{1: (32, 16384), 2: (16, 512), 3: (8, 64)}[rank]),) * rank
    count, shift = draw.randint(1, 3 if rank < 3 else 2), pick(draw, _SHIFTS)
    terms = [draw.sample(_TERMS, draw.randint(1, 2)) for _ in range(count)]
    stages, steps = draw.choice([1, 1, 2]), draw.choice([1, 10, 20, 50, 200])
    is_stacked, records = draw.random() < 0.4, draw.random() < 0.3

    def rates(fields: list[Array]) -> list[Array]:
        return [
            sum(
                (term(x, fields[i - 1], axis, shift) for term in terms[i] for axis in range(rank)),
                -x * jnp.square(fields[i - 1]),
            )
            for i, x in enumerate(fields)
        ]

    def step(state: Array | list[Array], _: None) -> tuple[Array | list[Array], Array | None]:
        start = fields = list(state)
        for _stage in range(stages):
            fields = [x + 0.002 * rate for x, rate in zip(start, rates(fields), strict=True)]
        energy = jnp.mean(jnp.square(fields[0])) if records else None
        return jnp.stack(fields) if is_stacked else fields, energy

    def program(*fields: Array) -> object:
        return lax.scan(step, jnp.stack(fields) if is_stacked else list(fields), length=steps)

    cost = steps * stages * count * rank * (1.5 * math.prod(grid) + 100)
    return Sketch(program, [grid] * count, cost)
