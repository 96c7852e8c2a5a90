"""Algorithms on sparse graphs and matrices."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    trajectory,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64


@variants((20000, 30000, "components"), (200, 300, "components"), (5000, 15000, "search"))
def graph_traversal(n: int, e: int, kind: str) -> Call:
    """Connected components by pointer jumping, and breadth-first search."""

    def traverse(edges: Array) -> Array:
        source, target = jnp.concatenate([edges, edges[::-1]], 1)

        def step(state: Any) -> Any:
            old = state[0]
            new = old.at[target].min(old[source] + int(kind == "search"))
            new = new[new] if kind == "components" else new
            return new, jnp.any(new != old)

        start = jnp.arange(n) if kind == "components" else jnp.full(n, n).at[edges[0, 0]].set(0)
        return lax.while_loop(lambda state: state[1], step, (start, jnp.array(True)))[0]

    return traverse, seeded().randint(0, n, (2, e))


@variants((20000, 1, "forward", f64), (2000, 32, "forward", f32), (500, 8, "grad", f32))
def sparse_products(n: int, columns: int, mode: str, real: Any) -> Call:
    """A Chebyshev filter of a BCOO matrix, applied to vectors."""
    from jax.experimental import sparse

    def apply(values: Array, places: Array, x: Array) -> Array:
        matrix = sparse.BCOO((values / 4, places), shape=(n, n), indices_sorted=True)
        previous, current, total = x, matrix @ x, x
        for order in range(2, 5):
            previous, current = current, 2 * (matrix @ current) - previous
            total += current / order
        return total

    places = np.unique(seeded().randint(0, n, (8 * n, 2)), axis=0)
    x = real(n, columns) if columns > 1 else real(n)
    return in_mode(mode, apply), real(len(places)), places, x


@variants((10000, 1024, 40), (100, 1, 2000), (2000, 20000, 5))
def random_walks(n: int, walkers: int, steps: int) -> Call:
    """Uniform walks on a graph in compressed rows, and the visits to each node."""

    def walk(offsets: Array, neighbours: Array, key: Array) -> Any:
        def step(nodes: Array, key: Array) -> Array:
            return neighbours[random.randint(key, nodes.shape, offsets[nodes], offsets[nodes + 1])]

        paths = trajectory(step, jnp.arange(walkers) % n, random.split(key, steps))
        return paths, jnp.bincount(paths.ravel(), length=n)

    rng = seeded()
    offsets = np.concatenate([[0], rng.geometric(0.125, n).cumsum()])
    return walk, offsets, rng.randint(0, n, offsets[-1]), KEY


FAMILIES: list[Family] = [graph_traversal, sparse_products, random_walks]
