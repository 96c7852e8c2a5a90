"""Programs of indices, masks and selects, on whose bounds the rules of `combine` rely."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
from inputs import hostile
from jax import Array, lax
from numpy.random import Generator
from oracle import Part, Rule

_LENGTH = 7
_CONSTANTS = (-_LENGTH, -2, -1, 0, 0, 1, 1, 2, 3, 4, _LENGTH - 1, _LENGTH, 31, 32, 2**31 - 1)

# From two vectors of integers and a constant, another such vector.
Steps = dict[str, Callable[[Array, Array, Array], Array]]

_STEPS: Steps = {
    "add": lambda i, j, c: i + c,
    "subtract": lambda i, j, c: i - j,
    "reflect": lambda i, j, c: c - i,
    "scale": lambda i, j, c: i * c + j,
    "floor divide": lambda i, j, c: i // c,
    "modulo": lambda i, j, c: i % c,
    "remainder": lambda i, j, c: lax.rem(i, j),
    "divide": lambda i, j, c: lax.div(i, j),
    "clip": lambda i, j, c: jnp.clip(i, 0, c),
    "least": lambda i, j, c: jnp.minimum(jnp.maximum(i, c), j),
    "wrap": lambda i, j, c: jnp.where(i < 0, i + c, i),
    "choose": lambda i, j, c: jnp.where((i < c) & (i != j), i + 1, jnp.where(i < c, j, 0)),
    "flag": lambda i, j, c: (i >= c).astype(i.dtype) - (~(j == 0) | (i > j)).astype(i.dtype),
    "mask": lambda i, j, c: (i & c) ^ (j | 1),
    "shift": lambda i, j, c: lax.shift_right_logical(i, j) + (i >> c) + (j << c),
    "sign": lambda i, j, c: jnp.sign(i) * abs(j),
    "narrow": lambda i, j, c: i.astype(jnp.int8).astype(jnp.uint32).astype(i.dtype),
    "round": lambda i, j, c: jnp.floor(i.astype(jnp.float32)).astype(i.dtype),
    "count": lambda i, j, c: jnp.cumsum(i > c, dtype=i.dtype) - 1,
    "argmax": lambda i, j, c: jnp.argsort(i).astype(i.dtype) - jnp.argmax(j).astype(i.dtype),
    "gather": lambda i, j, c: i[j],
    "scatter": lambda i, j, c: i.at[j[0]].set(c).at[j].max(1),
    "window": lambda i, j, c: lax.dynamic_update_slice(
        i, lax.dynamic_slice(j, (jnp.maximum(i[0], 0),), (2,)), (i[1] + c,)
    ),
    "shifted": lambda i, j, c: jnp.concatenate([jnp.pad(i, (2, 0))[:4], j[:1], j[1:3]]),
}
# A division by 0 sets all bits, but a newer XLA's code generator makes 1 of `i / i`.
_SPELLED_OUT: Steps = _STEPS | {
    "divide": lambda i, j, c: jnp.where(j == 0, ~jnp.zeros_like(i), lax.div(i, j))
}


def index_arithmetic(draw: Random, numbers: Generator) -> Part:
    dtype = draw.choice(["int32", "int32", "int64", "uint32"])
    steps = [
        (draw.choice(list(_STEPS)), draw.random(), draw.random(), draw.choice(_CONSTANTS))
        for _ in range(draw.randint(3, 9))
    ]
    first, loop = draw.choice([-2, 0, 0, 1]), draw.choice(["scan", "while", "lanes", "none"])

    def body(forms: Steps, counter: Array, state: Any, given: Array) -> tuple[Array, ...]:
        carried, table, total = state
        places = jnp.arange(_LENGTH, dtype=dtype)
        values = [given, carried, places, jnp.full_like(places, counter), places + counter]
        for name, *picks, constant in steps:
            i, j = (values[int(len(values) * pick**0.5)] for pick in picks)
            values.append(forms[name](i, j, jnp.array(constant).astype(dtype)).astype(dtype))
        is_low = values[-1] < 0
        rows = jnp.where(is_low, -table, jnp.where(is_low, 1, table[values[-1]]))
        signs = jnp.stack([(v < 0) | (v >= _LENGTH) for v in values]).sum(0, dtype=dtype)
        return values[-2], jnp.where(rows != rows, table, rows), total + signs + values[-1]

    def function(forms: Steps, given: Array, table: Array) -> Any:
        start, counter = (jnp.zeros_like(given), table, given), jnp.array(first).astype(dtype)
        if loop == "none":
            return body(forms, counter, start, given)

        def advance(state: Any) -> Any:
            return state[0] + 1, body(forms, state[0], state[1], given)

        if loop == "scan":
            return lax.scan(lambda s, _: (advance(s), None), (counter, start), length=9)[0]
        return lax.while_loop(lambda s: s[0] < given[0] % 9, advance, (counter, start))

    shape = (3, _LENGTH) if loop == "lanes" else (_LENGTH,)
    arguments = hostile(numbers, shape, dtype), hostile(numbers, shape, "float32")
    words = f"{', '.join(step[0] for step in steps)} of {dtype}, in a loop: {loop}"
    written, spelled_out = (
        jax.vmap(partial(function, forms)) if loop == "lanes" else partial(function, forms)
        for forms in (_STEPS, _SPELLED_OUT)
    )
    return Part(words, written, arguments, Rule.BITS, spelled_out=spelled_out)
