"""Loops for the rewrites that regroup them. Their numbers stay whole and small, and so exact."""

from collections.abc import Callable
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from inputs import whole
from jax import Array, lax
from numpy.random import Generator
from oracle import Part, Rule

Step = Callable[[Array, Array], Array]


def _place(x: Array) -> Array:
    """Some lie outside the array."""
    return (x[0] + 2 * x[-1]).astype(jnp.int32)


# From a vector and a square matrix, another such vector.
_STEPS: dict[str, Step] = {
    "roll": lambda x, m: jnp.roll(x, 1) + x,
    "reverse": lambda x, m: x[::-1] - m[0],
    "sum": lambda x, m: x + x.sum(),
    "matrix": lambda x, m: m @ x,
    "matrices": lambda x, m: (jnp.outer(x, x) @ m).max(0),
    "cumulative": lambda x, m: jnp.cumsum(x),
    "gather": lambda x, m: x[x.astype(jnp.int32)] + m[_place(x)],
    "set": lambda x, m: x.at[_place(x)].set(2),
    "add": lambda x, m: x.at[x.astype(jnp.int32)].add(m[1]),
    "update": lambda x, m: lax.dynamic_update_slice(x, x[1:3], (_place(x),)),
    "argmax": lambda x, m: x + jnp.argmax(x).astype(x.dtype),
    "sort": lambda x, m: jnp.sort(x) + m[2],
    "branch": lambda x, m: lax.cond(
        x[0] > 0, lambda: jnp.sort(x) * x - 1, lambda: x * m[0] + x[::-1]
    ),
    "shared branch": lambda x, m: lax.switch(_place(m[0]), [lambda: x + 1, lambda: x * x - x]),
    "inner loop": lambda x, m: lax.fori_loop(0, 15, lambda i, y: (y + x[i % 3]) % 3, x),
    "inner while": lambda x, m: lax.while_loop(
        lambda s: s[0].sum() < 9, lambda s: (2 * abs(s[0]) + 1, s[0] + s[1]), (x, x)
    )[1],
}


def _step(draw: Random) -> tuple[list[str], Step]:
    names = draw.choices(list(_STEPS), k=draw.randint(1, 5))

    def step(x: Array, matrix: Array) -> Array:
        for name in names:
            x = _STEPS[name](x, matrix).astype(x.dtype) % 5 - 2
        return x

    return names, step


def _looped(draw: Random, numbers: Generator, lanes: int, ends: str) -> Part:
    dtype, length = draw.choice(["float32", "float64", "int32"]), draw.choice([3, 7, 12])
    (names, step), axis = _step(draw), draw.randrange(2)

    def one(x: Array, matrix: Array) -> Any:
        if ends == "together":
            return lax.scan(lambda s, _: ((step(s[0], matrix), s[0]), s[1]), (x, -x), length=14)
        most = 3 + 4 * jnp.abs(x[1]).astype(jnp.int32)
        return lax.while_loop(
            lambda s: (s[1] < most) & (s[0][0] != 1),
            lambda s: (step(s[0], matrix), s[1] + 1),
            (x, jnp.int32(0)),
        )

    shape = [(lanes, length), (length, lanes)][axis] if lanes else (length,)
    arguments = whole(numbers, shape, dtype), whole(numbers, (length, length), dtype)
    words = f"{lanes} lanes that end {ends}, of {', '.join(names)} in {dtype}"
    return Part(words, jax.vmap(one, (axis, None)) if lanes else one, arguments, Rule.VALUES)


def small_steps(draw: Random, numbers: Generator) -> Part:
    return _looped(draw, numbers, draw.choice([0, 0, 5, 70]), draw.choice(["together", "apart"]))


def lanes_together(draw: Random, numbers: Generator) -> Part:
    return _looped(draw, numbers, draw.choice([512, 601]), "together")


def lanes_apart(draw: Random, numbers: Generator) -> Part:
    return _looped(draw, numbers, draw.choice([64, 101]), "apart")


def undone_updates(draw: Random, numbers: Generator) -> Part:
    """Under vmap, a cond or a while loop selects between the old array and the new one."""
    dtype, is_loop = draw.choice(["float32", "int32", "complex64"]), draw.random() < 0.5
    combines, if_true = draw.choices(["set", "add"], k=draw.randint(1, 2)), draw.random() < 0.5

    def write(table: Array, places: Array) -> Array:
        for number, combine in enumerate(combines):
            table = getattr(table.at[places[number]], combine)(places[:2].astype(dtype))
        return table

    def one(table: Array, places: Array) -> Any:
        if is_loop:
            return lax.while_loop(
                lambda s: s[1][2] < 9, lambda s: (write(*s), s[1] + 3), (table, places)
            )
        branches = [lambda: write(table, places), lambda: table]
        return lax.cond(places[2] > 0, *branches[:: 1 if if_true else -1])

    arguments = whole(numbers, (7, 9, 2), dtype), numbers.integers(-12, 12, (7, 3), np.int32)
    return Part(f"{combines} in some lanes of {dtype}", jax.vmap(one), arguments, Rule.BITS)


def scanned_products(draw: Random, numbers: Generator) -> Part:
    """Multiplies its inputs and its outputs, and adds up outer products, in either direction."""
    dtype, trips = draw.choice(["float32", "float64", "complex64"]), draw.choice([13, 20])
    batch, inputs, width = draw.choice([(), (3,), (2, 2)]), draw.choice([2, 9]), 12
    is_reversed, by_rows, is_fori = (draw.random() < 0.4 for _ in range(3))
    skipped = draw.choice([0, 1]) if is_fori else 0

    def times(x: Array, w: Array) -> Array:
        return jnp.einsum("...i,oi->...o" if by_rows else "...i,io->...o", x, w)

    def function(xs: Array, w: Array, u: Array, total: Array) -> Any:
        def step(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
            hidden = jnp.clip(jnp.real(times(x, w) + times(state[0], u)), -2, 2).astype(dtype)
            total = state[1] + jnp.einsum("...i,...o->io", state[0], hidden) + 1
            return (hidden, total), times(hidden, u)

        def by_index(i: Array, state: Any) -> Any:
            row = trips - 1 - i if is_reversed else i
            carried, y = step(state[0], xs[row])
            return carried, state[1].at[row].set(y)

        start = jnp.zeros((*batch, width), dtype), total
        if is_fori:
            return lax.fori_loop(
                skipped, trips, by_index, (start, jnp.ones((trips, *batch, width), dtype))
            )
        return lax.scan(step, start, xs, reverse=is_reversed)

    shapes = (
        (trips, *batch, inputs),
        (inputs, width)[:: -1 if by_rows else 1],
        *[(width, width)] * 2,
    )
    arguments = [whole(numbers, shape, dtype) for shape in shapes]
    return Part(f"{trips} trips of products in {dtype}", function, arguments, Rule.VALUES)


def small_systems(draw: Random, numbers: Generator) -> Part:
    """Far from singular, with no two pivots nearly equal. Only jaxlib can run it."""
    dtype, rows = draw.choice(["float32", "float64"]), draw.randint(1, 8)
    batch, columns = draw.choice([(), (1,), (19,), (2, 3)]), draw.choice([1, 3, 40])
    flags = {name: draw.random() < 0.5 for name in ("lower", "transpose_a", "unit_diagonal")}
    linalg = lax.linalg
    functions: dict[str, Callable[[Array, Array], Any]] = {
        "solve": lambda a, b: jnp.linalg.solve(a[..., ::-1, :], b),
        "inv and det": lambda a, b: (jnp.linalg.inv(a), jnp.linalg.slogdet(a[..., ::-1])),
        "lu": lambda a, b: linalg.lu(jnp.concatenate([b.mT[..., :3, :], a[..., ::-1, :]], -2)),
        "wide lu": lambda a, b: linalg.lu(a[..., : rows // 2 + 1, :]),
        "cholesky": lambda a, b: linalg.cholesky(a, symmetrize_input=False),
        "left": lambda a, b: linalg.triangular_solve(a, b, left_side=True, **flags),
        "right": lambda a, b: linalg.triangular_solve(a, b.mT, **flags),
        "qr": lambda a, b: jnp.linalg.qr(
            jnp.concatenate([a, b.mT[..., :5, :]], -2), "complete" if rows < 4 else "reduced"
        ),
        "wide qr": lambda a, b: jnp.linalg.qr(a[..., : rows // 2 + 1, :]),
    }
    name, trips = draw.choice(list(functions)), draw.choice([0, 0, 3])

    def function(a: Array, b: Array) -> Any:
        once = functions[name]
        return (
            lax.map(lambda k: once(a * k, b), jnp.arange(1, 4, dtype=dtype))
            if trips
            else once(a, b)
        )

    a = numbers.uniform(-0.3, 0.3, (*batch, rows, rows)) + 4 * np.eye(rows)
    arguments = a.astype(dtype), numbers.uniform(-1, 1, (*batch, rows, columns)).astype(dtype)
    return Part(
        f"{name} of {dtype}{[*batch, rows, rows]}, {flags}", function, arguments, Rule.CLOSE
    )
