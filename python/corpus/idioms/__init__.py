"""Seeded programs of one idiom each, at sizes and in forms that are drawn at random.

An application shows a kind of site at one size, and a policy cannot tell from it what mattered.
These vary all of that, and compile in a fraction of the time.
"""

from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp

from xla_ml.corpus.idioms import (
    contractions,
    geometry,
    grids,
    lanes,
    layers,
    recurrences,
    systems,
    tallies,
)
from xla_ml.corpus.idioms.sketch import Sketch, pick
from xla_ml.corpus.program import Program
from xla_ml.corpus.programs.shapes import fit_gradient

_RUN_TIME_NS = 1e5, 8e6
_GRADIENT_COST = 3

# Each idiom, and how often it is drawn.
IDIOMS: dict[Callable[[Random], Sketch], float] = {
    layers.convolutions: 5,
    layers.filter_bank: 2,
    layers.attention: 1,
    contractions.contraction: 4,
    contractions.pair_forces: 3,
    contractions.framed_spectrum: 0.5,
    grids.stepped_grid: 2.5,
    geometry.small_vectors: 2.5,
    recurrences.matrix_recursion: 2,
    recurrences.recurrent_cell: 2,
    recurrences.ensemble: 2,
}


# Seeds from this one on draw from these instead, so that earlier seeds keep their programs.
FIRST_NUMERICAL_SEED = 2000
NUMERICAL_IDIOMS: dict[Callable[[Random], Sketch], float] = {
    systems.many_systems: 3,
    systems.tracking: 2,
    systems.implicit_steps: 2,
    lanes.until_done: 2.5,
    lanes.journal: 1.5,
    lanes.swarm: 2.5,
    lanes.episodes: 2.5,
    tallies.elementary: 6,
    tallies.totals: 2,
    tallies.segments: 2,
    tallies.quantiles: 1.5,
    layers.training_steps: 1,
    layers.kernel_gradients: 2.5,
    layers.long_filter: 2,
    recurrences.trained_sequence: 3,
}


def idiom_program(seed: int) -> Program:
    """A program with finite outputs that runs in about 0.1 to 10 ms, drawn from `seed` alone."""
    draw = Random(f"idiom {seed}")
    is_numerical = seed >= FIRST_NUMERICAL_SEED
    idiom = pick(draw, NUMERICAL_IDIOMS if is_numerical else IDIOMS)
    grad = draw.random() < 0.3 and not is_numerical
    dtype = pick(draw, {jnp.float32: 15, jnp.float64: 4, jnp.bfloat16: idiom in layers.IN_BF16})
    while True:
        sketch = idiom(draw)
        cost_ns = sketch.cost_ns * (_GRADIENT_COST if grad else 1)
        if _RUN_TIME_NS[0] < cost_ns < _RUN_TIME_NS[1]:
            break
    arrays = [jax.ShapeDtypeStruct(shape, dtype) for shape in sketch.shapes]

    def function(arrays: list[jax.Array]) -> object:
        return sketch.function(*arrays)

    return Program(
        f"{idiom.__name__}{seed}",
        fit_gradient(function) if grad else function,
        (arrays,),
        dtype == jnp.float64,
    )
