"""What an idiom draws, and how."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

T = TypeVar("T")

ACTIVATIONS: list[Callable[[Array], Array]] = [jax.nn.relu, jax.nn.gelu, jax.nn.silu, jnp.tanh]


@dataclass(frozen=True)
class Sketch:
    """A function of real arrays that have these shapes, and one type."""

    function: Callable[..., Any]
    shapes: Sequence[tuple[int, ...]]
    # A rough guess, which only steers the choice of sizes.
    cost_ns: float


def pick(draw: Random, odds: Mapping[T, float]) -> T:
    return draw.choices(list(odds), list(odds.values()))[0]


def size(draw: Random, least: int, most: int) -> int:
    """Each order of magnitude is as likely. Half of them are powers of two, as people choose."""
    exponent = draw.uniform(math.log2(least), math.log2(most))
    return max(least, round(2 ** (round(exponent) if draw.random() < 0.5 else exponent)))
