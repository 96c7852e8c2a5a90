"""One piece of work, as a JAX function and as others would compute it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_NUMBERS = np.random.default_rng(0)


@dataclass(frozen=True)
class Work:
    function: Callable[..., Any]
    arrays: Sequence[np.ndarray]
    # Each computes the same, from its own copy of the arrays.
    peers: Mapping[str, Callable[[], Any]]


def normal(*shape: int) -> np.ndarray:
    return _NUMBERS.standard_normal(shape, np.float32)
