"""Composes motifs into a program: a chain, perhaps around a loop, perhaps transformed."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Program
from xla_ml.corpus.random_programs.kernels import KERNELS
from xla_ml.corpus.random_programs.motifs import MOTIFS, Dimensions, Motif
from xla_ml.corpus.random_programs.routines import ROUTINES, draw_batch

_RUN_TIME_NS = (6e4, 4e6)
_OVERHEAD_NS = 60
_TRIPS = range(3, 5000)
_MAX_WEIGHT_ELEMENTS = 1 << 21
_WIDTHS = (2, 3, 3, 4, 8, 16, 32, 64, 100, 128, 256, 512)
_LOOPS = ("fori", "driven_scan", "recorded_scan")


@dataclass(frozen=True)
class _Design:
    shape: Dimensions
    before: Sequence[Motif]
    body: Sequence[Motif]
    after: Sequence[Motif]
    loop: str | None
    trips: int = 0

    def run(self, weights: Any, x: Array, indices: Any, drive: Array) -> Any:
        def chain(part: int, x: Array) -> Array:
            motifs = (self.before, self.body, self.after)[part]
            for motif, floats, bits in zip(motifs, weights[part], indices[part], strict=True):
                x = motif.apply(x, *floats, *bits)
            return x

        def step(x: Array, push: Any) -> Array:
            # Small steps towards a bounded target: no number of trips makes this chaotic.
            return x + min(0.5, 2 / self.trips) * (jnp.tanh(chain(1, x) + push) - x)

        x, record = chain(0, x), None
        if self.loop == "fori":
            x = lax.fori_loop(0, self.trips, lambda _, x: step(x, 0.1), x)
        elif self.loop == "driven_scan":
            x = lax.scan(lambda x, push: (step(x, push), None), x, drive)[0]
        elif self.loop == "recorded_scan":
            x, record = lax.scan(lambda x, _: (step(x, 0.1), jnp.sum(x**2)), x, length=self.trips)
        return chain(2, x), record

    def arguments(self, dtype: Any, batch: Dimensions) -> tuple[Any, ...]:
        def shapes(indices: bool, dtype: Any) -> Any:
            return [
                [
                    [jax.ShapeDtypeStruct(w, dtype) for w in m.weights if m.indices == indices]
                    for m in motifs
                ]
                for motifs in (self.before, self.body, self.after)
            ]

        x = jax.ShapeDtypeStruct((*batch, *self.shape), dtype)
        drive = jax.ShapeDtypeStruct((self.trips, self.shape[-1]), dtype)
        return shapes(False, dtype), x, shapes(True, jnp.uint32), drive


def random_program(seed: int) -> Program:
    """A program with finite outputs that runs in about 0.02 to 10 ms, drawn from `seed` alone."""
    draw = Random(seed)
    loop = draw.choice(_LOOPS) if draw.random() < 0.55 else None
    grad, x64 = draw.random() < 0.25, draw.random() < 0.12
    batch = (draw.choice([4, 16, 64]),) if draw.random() < 0.2 else ()
    work = (3 if grad else 1) * (2 if x64 else 1) * math.prod(batch)
    design = None
    while design is None:
        design = _draw_design(draw, loop, work, most_motifs=2 if grad else 4)
    return _program(f"seed{seed}", design, batch, grad, x64)


def kernel_program(seed: int) -> Program:
    """The same, of a single motif, which is the body of a loop in a third of them."""
    return _one_motif("kernel", seed, KERNELS, _draw_shape)


def routine_program(seed: int) -> Program:
    """The same, of a routine on a batch of small arrays."""
    return _one_motif("routine", seed, ROUTINES, draw_batch)


def _one_motif(
    name: str,
    seed: int,
    kinds: Mapping[Callable[[Random, Dimensions], Motif], float],
    draw_shape: Callable[[Random], Dimensions],
) -> Program:
    draw = Random(f"{name} {seed}")
    [kind] = draw.choices(list(kinds), list(kinds.values()))
    loop, x64 = draw.choice([None, None, "fori"]), draw.random() < 0.12
    while True:
        shape = draw_shape(draw)
        motif = kind(draw, shape)
        cost_ns = motif.cost_ns + _OVERHEAD_NS
        trips = int(_log_uniform(draw, *_RUN_TIME_NS) / (cost_ns + math.prod(shape)))
        fits = trips in _TRIPS if loop else _RUN_TIME_NS[0] < cost_ns < _RUN_TIME_NS[1]
        if fits and all(math.prod(weight) <= _MAX_WEIGHT_ELEMENTS for weight in motif.weights):
            parts = ([], [motif]) if loop else ([motif], [])
            design = _Design(shape, *parts, [], loop, trips if loop else 0)
            return _program(f"{name}{seed}", design, (), False, x64)


def _program(name: str, design: _Design, batch: Dimensions, grad: bool, x64: bool) -> Program:
    def function(weights: Any, x: Array, *rest: Any) -> Any:
        def run(x: Array) -> Any:
            return design.run(weights, x, *rest)

        return jax.vmap(run)(x) if batch else run(x)

    def loss(*arguments: Any) -> Any:
        return sum(jnp.mean((y - 0.5) ** 2) for y in jax.tree.leaves(function(*arguments)))

    arguments = design.arguments(jnp.float64 if x64 else jnp.float32, batch)
    transformed = jax.value_and_grad(loss, (0, 1)) if grad else function
    return Program(name, transformed, arguments, x64)


def _draw_design(draw: Random, loop: str | None, work: int, most_motifs: int) -> _Design | None:
    """Returns None if the sizes that it draws would run for too long, or too briefly."""
    shape = _draw_shape(draw)

    def motifs(fewest: int, most: int) -> list[Motif]:
        kinds = draw.choices(list(MOTIFS), list(MOTIFS.values()), k=draw.randint(fewest, most))
        return [kind(draw, shape) for kind in kinds]

    def cost_ns(motifs: Sequence[Motif]) -> float:
        return sum(work * motif.cost_ns + _OVERHEAD_NS for motif in motifs)

    if loop:
        design = _Design(shape, motifs(0, 1), motifs(1, most_motifs - 1), motifs(0, 1), loop)
    else:
        design = _Design(shape, motifs(2, most_motifs + 1), [], [], None)
    outside = [*design.before, *design.after]
    if any(
        math.prod(w) > _MAX_WEIGHT_ELEMENTS for m in [*outside, *design.body] for w in m.weights
    ):
        return None
    if not loop:
        return design if _RUN_TIME_NS[0] < cost_ns(outside) < _RUN_TIME_NS[1] else None
    trip_ns = cost_ns(design.body) + work * math.prod(shape)
    trips = int((_log_uniform(draw, *_RUN_TIME_NS) - cost_ns(outside)) / trip_ns)
    return replace(design, trips=trips) if trips in _TRIPS else None


def _draw_shape(draw: Random) -> Dimensions:
    """From 2 elements to half a million."""
    elements, rank = _log_uniform(draw, 2, 1 << 19), draw.choice([1, 2, 2, 2, 3])
    trailing = [draw.choice(_WIDTHS) for _ in range(rank - 1)]
    leading = max(2, round(elements / math.prod(trailing)))
    if draw.random() < 0.6:
        leading = 1 << round(math.log2(leading))
    return (leading, *trailing)


def _log_uniform(draw: Random, low: float, high: float) -> float:
    return math.exp(draw.uniform(math.log(low), math.log(high)))
