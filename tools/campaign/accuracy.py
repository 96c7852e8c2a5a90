"""How far a function under a plan is from the exact one."""

from collections.abc import Callable
from typing import Any

import numpy as np
import runtimes
from oracle import Part, Program, Rule

# In units in the last place.
BOUND = 1.5


def under(action: str, function: Callable[..., Any], *arrays: np.ndarray) -> list[np.ndarray]:
    """In JAX, with the action at all its sites."""
    program = Program([Part(action, function, arrays, Rule.BITS)])
    steps = tuple(f"{action}@{site}" for site in range(8))
    [outputs], plan = runtimes.run_in_jax(program, steps, is_guarded=False)
    if not plan:
        raise ValueError(f"{action} found no site")
    return outputs


def units_off(got: np.ndarray, exact: np.ndarray) -> np.ndarray:
    """`exact` has a wider type. A wrong NaN, infinity or sign of a zero is infinitely far off."""
    with np.errstate(all="ignore"):
        rounded = exact.astype(got.dtype)
        info = np.finfo(got.dtype)
        units = np.abs(got - exact) / np.ldexp(exact.dtype.type(info.eps), np.frexp(exact)[1] - 1)
        # XLA flushes denormal results.
        is_tiny = (np.abs(got) < info.tiny) & (np.abs(exact) < info.tiny)
        is_right = ((got == rounded) & np.isinf(got)) | is_tiny
        is_right = (is_right & (np.signbit(got) == np.signbit(exact))) | (
            np.isnan(got) & np.isnan(exact)
        )
        return np.where(is_right, 0, np.where(is_tiny | np.isnan(units), np.inf, units))
