"""Parts of programs on which a rewrite can change more than a plan may.

Each has one place where XLA could fold, so its result is either stock XLA's or the one as written.
"""

from collections.abc import Callable
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from inputs import hostile, is_complex, sprinkle, whole
from jax import Array, lax
from numpy.random import Generator
from oracle import Part, Rule

_FLOATS = ["float32"] * 5 + ["float64", "bfloat16", "float16"]
_SHAPES = [(100,), (5000,), (40, 3), (67, 2), (300, 4), (3, 64), (20, 3, 3)] * 3 + [(0, 3), (1,)]


def _factor(draw: Random, dtype: Any) -> float:
    """Some overflow or vanish when a few are multiplied, and no reciprocal is exact."""
    large = float(jnp.finfo(dtype).max) ** draw.choice([0.13, 0.3, 0.6])
    return draw.choice([large, large, 1 / large, 1 / large, 3, 0.1, -15])


def _rounder(dtype: Any) -> float:
    """Adding it, and taking it away, rounds to a whole number."""
    return 1.5 / float(jnp.finfo(dtype).eps)


def repeated(draw: Random, numbers: Generator) -> Part:
    """A short loop that multiplies, divides or shifts, by constants or by an invariant."""
    dtype = jnp.dtype(draw.choice([*_FLOATS, "complex64"]))
    shape, trips = draw.choice(_SHAPES), draw.randint(2, 12)
    steps: dict[str, Callable[[Any, Any], Any]] = {"x + c": jnp.add, "c - x": lambda x, c: c - x}
    # A product of complex numbers has multiplies that feed adds.
    if not is_complex(dtype):
        steps |= {"x * c": jnp.multiply, "x / c": jnp.divide, "c / x": lambda x, c: c / x}
    name = draw.choice([*steps, *list(steps)[2:4]])
    if name in ("x + c", "c - x"):
        table = np.resize([_rounder(dtype), -_rounder(dtype)], trips) * draw.choice([1, 1, 1e-7])
    else:
        table = np.array([_factor(draw, dtype) for _ in range(trips)])
    table, step = table.astype(dtype), steps[name]
    loops: dict[str, Callable[[Array, Array], Array]] = {
        "a constant": lambda x, _: lax.fori_loop(0, trips, lambda _, x: step(x, table[0]), x),
        "an invariant": lambda x, c: lax.fori_loop(0, trips, lambda _, x: step(x, c), x),
        "a table": lambda x, _: lax.scan(lambda x, c: (step(x, c), None), x, table)[0],
    }
    source = draw.choice(list(loops))
    arguments = hostile(numbers, shape, dtype), np.full(draw.choice([(), shape]), table[0])
    return Part(f"{trips} times {name} by {source} in {dtype}", loops[source], arguments, Rule.BITS)


def compensated(draw: Random, numbers: Generator) -> Part:
    """Kahan's sum, whose correction is zero to a simplifier that reassociates."""
    dtype, trips = jnp.dtype(draw.choice(_FLOATS)), draw.randint(2, 12)
    shape, source = draw.choice(_SHAPES), draw.choice(["arguments", "constants"])
    table = numbers.normal(0, 0.01, trips).astype(dtype)

    def step(state: tuple[Array, Array], term: Any) -> tuple[tuple[Array, Array], None]:
        total, lost = state
        corrected = term - lost
        new = total + corrected
        return (new, (new - total) - corrected), None

    def function(start: Array, terms: Array) -> tuple[Array, Array]:
        chosen = terms if source == "arguments" else table
        return lax.scan(step, (start, jnp.zeros_like(start)), chosen)[0]

    arguments = hostile(numbers, shape, dtype), hostile(numbers, (trips, *shape), dtype)
    return Part(f"Kahan's sum of {trips} {source} in {dtype}", function, arguments, Rule.BITS)


def _from_the_left(operation: Callable[[Any, Any], Any], constant: float, x: Array) -> Array:
    """The call keeps JAX from moving the constant to the right."""
    return jax.jit(operation)(jnp.full_like(x, constant), x)


def _pairs(draw: Random, dtype: Any) -> dict[str, tuple[Any, Any, Rule]]:
    """f(x, y) and g(u, y), such that the simplifier folds g(f(x, y), y).

    A library function may differ in its last bit, so those are held only to a tolerance.
    """
    c, d, shift = _factor(draw, dtype), _factor(draw, dtype), _rounder(dtype)
    narrower = "float32" if dtype == "float64" else "float8_e4m3fn"

    def exp(x: Array, _: Array) -> Array:
        return jnp.exp(x)

    return {
        "log(exp(x))": (exp, lambda u, y: jnp.log(u), Rule.CLOSE),
        "exp(x) * exp(y)": (exp, lambda u, y: u * jnp.exp(y), Rule.CLOSE),
        "exp(x) / exp(y)": (exp, lambda u, y: u / jnp.exp(y), Rule.CLOSE),
        "y / exp(x)": (exp, lambda u, y: y / u, Rule.CLOSE),
        "sqrt(x * x)": (lambda x, y: x * x, lambda u, y: jnp.sqrt(u), Rule.BITS),
        "y / sqrt(x)": (lambda x, y: jnp.sqrt(x), lambda u, y: y / u, Rule.CLOSE),
        "x / y / y": (jnp.divide, jnp.divide, Rule.BITS),
        "y / (x / y)": (jnp.divide, lambda u, y: y / u, Rule.BITS),
        "(x > 0) * y": (lambda x, y: (x > 0).astype(dtype), jnp.multiply, Rule.BITS),
        "x * c * d": (lambda x, y: x * c, lambda u, y: u * d, Rule.BITS),
        "x * c * (y * d)": (lambda x, y: x * c, lambda u, y: u * (y * d), Rule.BITS),
        "c * x * d": (
            lambda x, y: _from_the_left(jnp.multiply, c, x),
            lambda u, y: u * d,
            Rule.BITS,
        ),
        "c + x - c": (
            lambda x, y: _from_the_left(jnp.add, shift, x),
            lambda u, y: u - (shift + 2),
            Rule.BITS,
        ),
        "x + c - c": (lambda x, y: x + shift, lambda u, y: u - shift, Rule.BITS),
        "x narrowed and widened": (
            lambda x, y: x.astype(narrower),
            lambda u, y: u.astype(dtype),
            Rule.BITS,
        ),
    }


def parted(draw: Random, numbers: Generator) -> Part:
    """Two operations that the simplifier would fold, with a loop or a move of data between."""
    dtype = jnp.dtype(draw.choice(_FLOATS))
    shape = draw.choice([(40, 3), (67, 2), (300, 4), (2000, 3), (33, 9)])
    name, (f, g, rule) = draw.choice(list(_pairs(draw, dtype).items()))
    trips, index = draw.randint(2, 5), draw.randrange(2)

    def across_trips(x: Array, y: Array) -> Array:
        start = f(y, y), y
        return lax.fori_loop(0, trips, lambda _, s: (f(x, y), g(s[0], y)), start)[1]

    def after_a_loop(x: Array, y: Array) -> Array:
        return g(lax.fori_loop(0, trips, lambda _, s: (f(x, y), s[0]), (f(y, y),) * 2)[1], y)

    def dot(x: Array, y: Array) -> Array:
        u = f(x, y)
        return g(u[:, :2] @ np.eye(2, dtype=u.dtype), y[:, :2])

    def window(x: Array, y: Array) -> Array:
        u = f(x, y)
        padded = lax.pad(u, np.zeros((), u.dtype), [(0, 1, 1), (0, 0, 0)])
        return g(lax.reduce_window(padded, np.zeros((), u.dtype), lax.add, (2, 1), (2, 1)), y)

    moves: dict[str, Callable[[Array, Array], Any]] = {
        "trips": across_trips,
        "a loop's end": after_a_loop,
        "a scan": lambda x, y: g(lax.map(lambda row: f(*row), (x[:trips], y[:trips])), y[:trips]),
        "a stack": lambda x, y: g(jnp.stack([f(x, y), f(y, x)], -1), y[..., None]),
        "a column": lambda x, y: (g((u := f(x, y))[:, index], y[:, 0]), u),
        "a roll": lambda x, y: g(jnp.roll(f(x, y), 1, 1), y),
        "a reversal": lambda x, y: g(f(x, y)[:, ::-1], y),
        "a transpose": lambda x, y: g(f(x, y).T, y.T),
        "a broadcast": lambda x, y: g(f(x[:, 0], y[:, 0])[:, None], y),
        "a branch": lambda x, y: g(lax.cond(index > 0, f, lambda x, y: f(y, x), x, y), y),
        "nothing": lambda x, y: g(f(x, y), y),
    }
    if "narrowed" not in name:
        moves |= {"a dot": dot, "a window": window}
    move = draw.choice(["trips", "trips", *moves])
    if rule is Rule.BITS and move in ("a dot", "a window"):
        rule = Rule.VALUES
    arguments = hostile(numbers, shape, dtype), hostile(numbers, shape, dtype)
    return Part(f"{name} parted by {move} in {dtype}", moves[move], arguments, rule)


def narrow_constants(draw: Random, numbers: Generator) -> Part:
    """Stock XLA widens bf16 and f16 before it folds their constants."""
    dtype = jnp.dtype(draw.choice(["bfloat16", "bfloat16", "float16"]))
    c = draw.choice([15, 15, 3, 7, 11, 60])
    functions: dict[str, Callable[[Array], Array]] = {
        f"floor(x / {c})": lambda x: jnp.floor(x / c),
        f"x / {c}": lambda x: x / c,
        f"x * {c} * 0.1": lambda x: x * c * 0.1,
        f"x + {c} + 0.1": lambda x: x + c + 0.1,
    }
    name = draw.choice(list(functions))
    x = np.arange(252).astype(dtype).reshape(draw.choice([(-1,), (-1, 3)]))
    return Part(f"{name} in {dtype}", functions[name], [x], Rule.BITS)


def plain(draw: Random, numbers: Generator) -> Part:
    """What a simplifier folds under some options, or flags, and not under others."""
    dtype = jnp.dtype(draw.choice(_FLOATS))
    functions: dict[str, Callable[[Array, Array], Array]] = {
        "x / a row": lambda x, y: x / y[0],
        "x / a scalar": lambda x, y: x / y[0, 0],
        "x * a scalar * a scalar": lambda x, y: x * y[0, 0] * y[1, 1],
        "x * a row * y": lambda x, y: x * y[0] * y,
        "x + c - c": lambda x, y: x + _rounder(dtype) - _rounder(dtype),
        "x * 3 * 0.1": lambda x, y: x * 3 * 0.1,
        "x / 15": lambda x, y: x / 15,
        "x / y / y": lambda x, y: x / y / y,
        "x + 0": lambda x, y: x + 0,
        "x * 0": lambda x, y: x * 0,
        "x - x": lambda x, y: x - x,
        "x + y - y": lambda x, y: x + y - y,
        "a clipped x": lambda x, y: jnp.minimum(jnp.maximum(x, -1), 1),
        "x == x": lambda x, y: x == x,
        "abs(x) >= 0": lambda x, y: abs(x) >= 0,
    }
    name, shape = draw.choice(list(functions)), draw.choice([(40, 3), (17, 64)])
    arguments = hostile(numbers, shape, dtype), hostile(numbers, shape, dtype)
    return Part(f"{name} in {dtype}", functions[name], arguments, Rule.BITS)


def narrow_norm(draw: Random, numbers: Generator) -> Part:
    """Stock XLA keeps the mean in f32. To round it, as the program says, is to lose precision."""
    dtype = jnp.dtype(draw.choice(["bfloat16", "bfloat16", "float16"]))
    shape = draw.choice([(5000, 4), (300, 3), (64, 16), (40, 130)])
    x = numbers.normal(draw.choice([0, 4]), 1, shape).astype(dtype)

    def norm(x: Any) -> Any:
        return (x - x.mean(-1, keepdims=True)) / (x.var(-1, keepdims=True) + 1e-3) ** 0.5

    name = f"a layer norm in {dtype}"
    return Part(name, norm, [x], Rule.CLOSE, lambda x: [norm(x.astype(np.float64))])


def extremum(draw: Random, numbers: Generator) -> Part:
    """Over data with a NaN, it is NaN or else the extremum of the numbers."""
    dtype = jnp.dtype(draw.choice(_FLOATS))
    shape = draw.choice([(6, 1500, 3), (5000, 2), (4100, 4), (70, 130), (3, 4200), (9000,)])
    axis = draw.choice([int(np.argmax(shape))] * 3 + [len(shape) - 1, None])
    name, skipping = draw.choice([("max", np.fmax), ("min", np.fmin)])
    if draw.random() < 0.3:
        x = hostile(numbers, shape, dtype)
    else:
        x = numbers.normal(0, 1, shape).astype(dtype)
        x = sprinkle(numbers, x, [np.nan], draw.choice([1, 10, 50]))
    terms: dict[str, Callable[[Any], Any]] = {
        "x": lambda x: x,
        "-abs(x)": lambda x: -abs(x),
        "x, reversed": lambda x: -x[..., ::-1],
    }
    term = draw.choice(list(terms))

    def function(x: Any) -> Any:
        return getattr(terms[term](x), name)(axis)

    def right(x: np.ndarray) -> list[np.ndarray]:
        wide = x.astype(np.float64)
        return [function(wide), skipping.reduce(terms[term](wide), axis)]

    words = f"the {name} of {term} over axis {axis} of {dtype}{list(shape)}"
    return Part(words, function, [x], Rule.VALUES, right)


def matched(draw: Random, numbers: Generator) -> Part:
    """Looks for the term that equals an extremum, and finds none if two copies round otherwise."""
    dtype = jnp.dtype(draw.choice(["float32"] * 4 + ["float64"]))
    rows, inner, columns = draw.choice([(40, 3, 4), (300, 3, 300), (4200, 2, 3), (1100, 16, 128)])
    terms: dict[str, Callable[[Array, Array], Array]] = {
        "a dot": jnp.matmul,
        "a layer": lambda x, w: jax.nn.relu(x @ w - 0.1),
        "distances": lambda x, w: jnp.square(x[:, :, None] - w).sum(1),
        "products and sums": lambda x, w: x[:, :1] * w[0] + x[:, 1:2] * w[1],
        "an exponential": lambda x, w: jnp.exp(x[:, :1] * w[0] - x[:, 1:2]),
        "a running sum": lambda x, w: jnp.cumsum(x[:, :1] * w[0] - 0.3, 1),
    }
    term, name = draw.choice(list(terms)), draw.choice(["max", "min"])
    axis = draw.choice([0, 1, None])

    def total(shift: Array, x: Array, w: Array) -> Array:
        return getattr(terms[term](x, w) + shift, name)(axis).sum()

    # Which of two near ties wins depends on rounding, but that one wins does not.
    def function(shift: Array, x: Array, w: Array) -> Array:
        return jax.grad(total)(shift, x, w).sum(axis)

    shapes = (rows, columns), (rows, inner), (inner, columns)
    arguments = [numbers.uniform(0.1, 1, shape).astype(dtype) for shape in shapes]
    words = f"the gradient of the {name} of {term} over axis {axis} of {dtype}[{rows}, {columns}]"
    return Part(words, function, arguments, Rule.CLOSE)


def scaled_products(draw: Random, numbers: Generator) -> Part:
    """A small dot of exact terms, between factors that overflow or vanish if they meet."""
    dtype = jnp.dtype(draw.choice(["float32", "float32", "float64", "bfloat16"]))
    rows, terms = draw.choice([5, 40, 300]), draw.randint(1, 4)
    power = draw.choice([-1, 1]) * int(jnp.finfo(dtype).maxexp * 0.6)
    weights = (whole(numbers, (terms, 3), dtype) * 2.0**power).astype(dtype)
    x = (whole(numbers, (rows, terms), dtype) * 2.0**-power).astype(dtype)
    x = sprinkle(numbers, x, [np.inf, np.nan, -np.inf], draw.choice([0, 3]))
    name = f"a dot of {terms} constants, scaled by 2 ** {power} in {dtype}"
    return Part(name, lambda x: (x @ weights) * 2.0**power, [x], Rule.VALUES)


def smooth(draw: Random, numbers: Generator) -> Part:
    """What the policies like to rewrite. All terms are positive, so no sum cancels."""
    dtype = jnp.dtype(draw.choice(["float32"] * 5 + ["float64"]))
    functions: dict[str, Callable[[Array], Array]] = {
        "a density": lambda x: jnp.exp(-jnp.square(x[:, None] - x).sum(-1)).mean(1),
        "lengths": lambda x: jnp.sqrt((x * x).sum(-1)),
        "a softmax": lambda x: jax.nn.softmax(x, 0) * len(x),
        "two layers": lambda x: jnp.tanh(x @ x[:64].T) @ x[:64],
        "a running sum": lambda x: jnp.cumsum(x * x, 0),
        "a power iteration": lambda x: lax.fori_loop(0, 4, lambda _, y: y @ x[:3] / 3 + x, x),
    }
    name = draw.choice(["a density", "lengths", *functions])
    x = numbers.uniform(0.1, 1, (draw.choice([70, 128, 300]), 3)).astype(dtype)
    return Part(f"{name} in {dtype}", functions[name], [x], Rule.CLOSE)
