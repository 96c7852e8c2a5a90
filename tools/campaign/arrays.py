"""Single operations on arrays, for the rewrites that compute them another way."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from inputs import hostile, sprinkle, whole
from jax import Array, lax
from numpy.random import Generator
from oracle import Part, Rule

_WIDE = ["float32", "float32", "float64"]
_LAYOUTS = {1: ["NHC", "NCH"], 2: ["NHWC", "NCHW"]}


def _terms(draw: Random, numbers: Generator, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    return sprinkle(numbers, whole(numbers, shape, dtype), [np.inf, np.nan], draw.choice([0, 0, 2]))


def _convolution(
    draw: Random, space: list[int], window: list[int], channels: tuple[int, int], **options: Any
) -> tuple[Callable[[Array, Array], Array], tuple[int, ...], tuple[int, ...]]:
    """The function, and the shapes of its input and its kernel."""
    layout = options.pop("layout", None) or draw.choice(_LAYOUTS[len(space)])
    options.setdefault("window_strides", [1] * len(space))
    # No low one is negative, since stock XLA's result can then differ from run to run.
    padding = [draw.choice([(0, 0), (n - 1, n - 1), (n // 2, 1), (n, -1)]) for n in window]
    options.setdefault("padding", padding)
    numbers = layout, "HW"[: len(space)] + "IO", layout
    image = (2, *space, channels[0]) if layout[-1] == "C" else (2, channels[0], *space)
    kernel = *window, channels[0] // options.get("feature_group_count", 1), channels[1]

    def convolve(x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w, dimension_numbers=numbers, **options)

    return convolve, image, kernel


def spreading_convolution(draw: Random, numbers: Generator) -> Part:
    """A transposed one, or one of 1x1 with a stride."""
    rank, dtype = draw.choice([1, 2]), draw.choice([*_WIDE, "int32"])
    window = [draw.randint(2, 4) for _ in range(rank)]
    options: dict[str, Any] = {"lhs_dilation": [draw.randint(2, 3), 1][:rank]}
    if draw.random() < 0.2:
        window, options = [1] * rank, {"window_strides": [2] * rank, "padding": "VALID"}
    function, image, kernel = _convolution(
        draw, [7, 6][:rank], window, (3, draw.choice([1, 4])), **options
    )
    arguments = _terms(draw, numbers, image, dtype), whole(numbers, kernel, dtype)
    return Part(f"{dtype}{image} by {kernel}, {options}", function, arguments, Rule.VALUES)


def long_convolution(draw: Random, numbers: Generator) -> Part:
    dtype, channels = draw.choice(_WIDE), draw.choice([1, 2])
    space, window = draw.choice([([700], [75]), ([700], [64]), ([40, 50], [7, 9])])
    options = {
        name: [draw.choice([1, 1, 2]) for _ in space] for name in ("window_strides", "rhs_dilation")
    }
    groups = draw.choice([1, channels])
    function, image, kernel = _convolution(
        draw, space, window, (channels, channels), feature_group_count=groups, **options
    )
    # Stock XLA multiplies the other groups by 0, and so spreads a NaN to them.
    terms = _terms(draw, numbers, image, dtype) if groups == 1 else whole(numbers, image, dtype)
    arguments = terms, whole(numbers, kernel, dtype)
    return Part(f"{dtype}{image} by {kernel}, {options}", function, arguments, Rule.VALUES)


def _with_gradients(function: Callable[[Array, Array], Array], x: Array, w: Array) -> Any:
    y, pull_back = jax.vjp(function, x, w)
    return pull_back(jnp.clip(y, -1, 1))


def looped_convolution(draw: Random, numbers: Generator) -> Part:
    rank, groups = draw.choice([1, 2]), draw.choice([1, 1, 2])
    function, image, kernel = _convolution(
        draw,
        [7, 6][:rank],
        [3, 2][:rank],
        (4, 6),
        feature_group_count=groups,
        window_strides=[draw.choice([1, 2])] * rank,
    )
    arguments = whole(numbers, (3, *image), "float32"), whole(numbers, kernel, "float32")

    def each(xs: Array, w: Array) -> Any:
        return lax.map(lambda x: _with_gradients(function, x, w), xs)

    return Part(f"the gradients of {image} by {kernel} in a loop", each, arguments, Rule.VALUES)


def depthwise_gradient(draw: Random, numbers: Generator) -> Part:
    rank, dtype = draw.choice([1, 2]), draw.choice(_WIDE)
    options = {
        name: [draw.choice([1, 2]) for _ in range(rank)]
        for name in ("window_strides", "rhs_dilation")
    }
    function, image, kernel = _convolution(
        draw, [11, 9][:rank], [3, 2][:rank], (5, 5), feature_group_count=5, **options
    )
    arguments = whole(numbers, image, dtype), whole(numbers, kernel, dtype)
    words = f"the gradients of {dtype}{image} by {kernel}, {options}"
    return Part(words, lambda x, w: _with_gradients(function, x, w), arguments, Rule.VALUES)


def weight_gradient(draw: Random, numbers: Generator) -> Part:
    dtype, rows, columns = draw.choice(_WIDE), draw.choice([17, 40]), draw.choice([3, 33, 70])
    right = draw.choice(["kn", "nk"])
    shapes = (300, rows), (300, columns)[:: 1 if right == "kn" else -1]
    arguments = [_terms(draw, numbers, shape, dtype) for shape in shapes]
    return Part(
        f"a dot of {dtype}{shapes}",
        lambda a, b: jnp.einsum(f"km,{right}->mn", a, b),
        arguments,
        Rule.VALUES,
    )


def shifts(draw: Random, numbers: Generator) -> Part:
    dtype = draw.choice([*_WIDE, "int8", "bool", "complex64"])
    shape = draw.choice([(50,), (7, 33), (3, 4, 24), (300, 64), (40, 1)])
    axis = -2 if shape[-1] == 1 else -1
    others = draw.choice([(0, 0), (1, 0)])

    def pad(mode: str, ends: tuple[int, int]) -> Callable[[Array], Array]:
        widths = [others] * (len(shape) + axis) + [ends] + [(0, 0)] * (-1 - axis)
        return lambda x: jnp.pad(x, widths, mode)

    rolls: list[Callable[[Array], Array]] = [
        partial(jnp.roll, shift=by, axis=axis) for by in (1, -1, 2, -3)
    ]
    pads = [pad(mode, ends) for mode in ("constant", "edge", "wrap") for ends in ((1, 1), (0, 2))]
    chosen = [draw.choice(rolls), *draw.choices(rolls + pads, k=3)]

    def function(x: Array) -> list[Array]:
        return [*(shift(x) for shift in chosen), chosen[1](chosen[0](x))]

    return Part(f"shifts of {dtype}{shape}", function, [hostile(numbers, shape, dtype)], Rule.BITS)


def long_total(draw: Random, numbers: Generator) -> Part:
    dtype = draw.choice(_WIDE)
    reduce = getattr(jnp, draw.choice(["sum", "sum", "max"]))
    shape, axes = draw.choice(
        [
            ((20_000,), 0),
            ((130, 77), (0, 1)),
            ((3, 10_000), 1),
            ((200, 2, 65), (0, 2)),
            ((4000, 3), (0, 1)),
        ]
    )
    x = _terms(draw, numbers, shape, dtype) if reduce is jnp.sum else whole(numbers, shape, dtype)
    return Part(
        f"a total of {dtype}{shape}", lambda x: reduce(x * x - x[::-1], axes), [x], Rule.VALUES
    )


def segment_totals(draw: Random, numbers: Generator) -> Part:
    dtype, combine = draw.choice([*_WIDE, "int32"]), draw.choice(["add", "add", "max"])
    edges, row = draw.choice([(70_001, ()), (65_536, ()), (9000, (8,)), (5000, (3, 5))])

    def function(table: Array, ends: Array) -> Array:
        return getattr(table.at[ends[0] + 1], combine)(2 * table[ends[1] % 50])

    arguments = whole(numbers, (50, *row), dtype), numbers.integers(-60, 60, (2, edges), np.int32)
    return Part(f"{combine} of {edges} rows of {dtype}{row}", function, arguments, Rule.VALUES)


def ranked(draw: Random, numbers: Generator) -> Part:
    dtype = draw.choice([*_WIDE, "float16", "int32", "uint8"])
    shape, axis = draw.choice([((300,), 0), ((3, 256), 1), ((1025, 2), 0), ((2, 511, 2), 1)])
    reads: dict[str, Callable[[Array, Array], Any]] = {
        "a slice": lambda x, _: lax.slice_in_dim(x, 5, 250, 100, axis),
        "the ends": lambda x, _: (jnp.take(x, 0, axis), jnp.take(x, -1, axis)),
        "a window": lambda x, at: lax.dynamic_slice_in_dim(x, at[0], 2, axis),
        "places": lambda x, at: jnp.take(x, at, axis, mode="clip"),
    }
    name = draw.choice(list(reads))
    arguments = hostile(numbers, shape, dtype), numbers.integers(-50, shape[axis] + 50, 3, np.int32)
    return Part(
        f"{name} of sorted {dtype}{shape}",
        lambda x, at: reads[name](jnp.sort(x, axis), at),
        arguments,
        Rule.BITS,
    )


def _function_of(draw: Random, numbers: Generator, names: list[tuple[str, str]]) -> Part:
    (name, dtype), shape = draw.choice(names), draw.choice([(40,), (300, 3), (5000,)])
    function = getattr(lax, name)
    arguments = [hostile(numbers, shape, dtype) for _ in range(1 + (name in ("atan2", "rem")))]
    if name == "exp" or draw.random() < 0.5:
        waves = 1j * numbers.normal(0, 30, shape) if name == "exp" else 0
        arguments = [(numbers.normal(0, 1, shape) + waves).astype(dtype) for _ in arguments]
    return Part(
        f"{name} of {dtype}{shape}",
        function,
        arguments,
        Rule.VALUES if name == "rem" else Rule.CLOSE,
        # On some CPUs, stock XLA's is NaN for two denormals.
        (lambda y, x: [np.arctan2(y, x)]) if name == "atan2" else None,
    )


def functions(draw: Random, numbers: Generator) -> Part:
    singles = [(name, "float32") for name in ("sin", "cos", "tan", "asin", "acos", "atan2")]
    return _function_of(
        draw, numbers, [*singles, ("exp", "complex64"), ("log", "float64"), ("log1p", "float64")]
    )


def periodic_functions(draw: Random, numbers: Generator) -> Part:
    reals = [(name, dtype) for name in ("sin", "cos", "rem") for dtype in ("float32", "float64")]
    return _function_of(
        draw, numbers, [*reals, ("tan", "float32"), ("exp", "complex64"), ("exp", "complex128")]
    )
