"""Long arrays that are mapped, summed, counted or ranked."""

import math
from collections.abc import Callable
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import Sketch, pick, size

_FUNCTIONS: dict[Callable[[Array], Array], float] = {
    jnp.sin: 3,
    jnp.cos: 3,
    lambda x: jnp.sin(x) * jnp.cos(x) + x: 2,
    lambda x: jnp.tan(jnp.tanh(x)): 0.7,
    lambda x: jnp.arctan2(x, 1 - x): 1,
    lambda x: jnp.arccos(0.9 * jnp.tanh(x)): 0.7,
    lambda x: jnp.log(1 + x * x): 2,
    jax.nn.softplus: 1,
    lambda x: (5 * x) % 0.7: 1.5,
    lambda x: jnp.real(jnp.exp(1j * x) / (2 + 1j * x)): 2,
}


def elementary(draw: Random) -> Sketch:
    """An elementary function of an array, of an outer sum or of a projection."""
    rows, columns, depth = size(draw, 1, 8192), size(draw, 1, 2048), size(draw, 2, 32)
    function, source = pick(draw, _FUNCTIONS), draw.choice(["array", "outer", "projection"])
    end = draw.choice([lambda y: y, lambda y: y.sum(), lambda y: y.mean(0), lambda y: y.sum(1)])
    passes = draw.choice([1, 1, size(draw, 10, 3000)])
    sources: dict[str, list[tuple[int, ...]]] = {
        "array": [(rows, columns), (1,)],
        "outer": [(rows, 1), (columns,)],
        "projection": [(rows, depth), (depth, columns)],
    }

    def once(a: Array, b: Array) -> Array:
        return end(function(a @ b if source == "projection" else a + b))

    def program(a: Array, b: Array) -> Array:
        if passes == 1:
            return once(a, b)
        start = jnp.zeros_like(jax.eval_shape(once, a, b))
        return lax.fori_loop(0, passes, lambda _, y: once(a, b + jnp.tanh(y.ravel()[0])), start)

    return Sketch(program, sources[source], passes * (300 + 6 * rows * columns))


def totals(draw: Random) -> Sketch:
    """Norms, energies and losses of a whole array."""
    rank, count = draw.randint(1, 3), draw.randint(1, 3)
    shape = tuple(
        size(draw, *{1: (10_000, 2**23), 2: (32, 4096), 3: (16, 256)}[rank]) for _ in range(rank)
    )
    terms: list[Callable[[Array, Array], Array]] = draw.choices(
        [
            lambda x, y: jnp.square(x - y),
            lambda x, y: jnp.abs(x[..., 1:] - x[..., :-1]),
            lambda x, y: jnp.square(x[2:] - 2 * x[1:-1] + x[:-2]),
            lambda x, y: jnp.where(x > 0, x * y, 0),
            lambda x, y: jnp.logaddexp(x, y),
            lambda x, y: jnp.sin(x) * y,
        ],
        k=count,
    )
    reduce = getattr(jnp, draw.choice(["sum", "sum", "mean", "max"]))
    return Sketch(
        lambda x, y: sum(reduce(t(x, y)) for t in terms),
        [shape, shape],
        0.5 * count * math.prod(shape),
    )


def segments(draw: Random) -> Sketch:
    """Sums messages along the edges of a graph, or counts samples into bins."""
    edges, nodes = size(draw, 2000, 2_000_000), size(draw, 16, 100_000)
    features, count = draw.choice([1, 1, 3, size(draw, 4, 128)]), draw.choice([1, 1, 2, 12])

    def program(values: Array, samples: Array, weights: Array) -> list[Array]:
        ends = (jnp.abs(samples) * 1e5).astype(jnp.int32)
        sums = []
        for number in range(count):
            places = (ends[0] * (number + 1) + ends[1]) % nodes
            if features == 1:
                sums.append(jnp.bincount(places, weights if count == 2 else None, length=nodes))
            else:
                messages = values[(ends[1] + number) % nodes] * weights[:, None]
                sums.append(jax.ops.segment_sum(messages, places, nodes))
        return sums

    cost = count * (edges * (1 + 0.5 * features) + nodes * features)
    return Sketch(program, [(nodes, features), (2, edges), (edges,)], cost / 2)


def quantiles(draw: Random) -> Sketch:
    rows, length = draw.choice([1, size(draw, 2, 512)]), size(draw, 256, 200_000)
    levels, axis = draw.choice([0.5, 0.5, 0.9, (0.25, 0.75), (0.05, 0.5, 0.95)]), draw.randrange(2)

    def program(x: Array) -> Array:
        return jnp.quantile(x, jnp.array(levels, x.dtype), axis)

    return Sketch(program, [(rows, length) if axis else (length, rows)], 60 * rows * length)
