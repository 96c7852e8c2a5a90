"""Compares the optimised program's outputs with those of the user's own function."""

from collections.abc import Sequence

import numpy as np

# Room for terms that are added in another order. It is fixed, because a tolerance that grew with
# a program's instability would excuse the very programs that a wrong rewrite hurts most.
TOLERANCES = {
    "bfloat16": 2.0**-6,
    "float16": 2.0**-8,
    "float32": 1e-3,
    "complex64": 1e-3,
    "float64": 1e-9,
    "complex128": 1e-9,
}


def why_different(expected: Sequence[np.ndarray], actual: Sequence[np.ndarray]) -> str:
    """Names the first difference. Empty if the outputs agree.

    A finite float may be off by its type's tolerance, times its own size plus its array's typical
    size. All else must be equal: shapes, types, integers, and the places of NaN and infinities.
    """
    if len(expected) != len(actual):
        return f"there are {len(actual)} outputs instead of {len(expected)}"
    for number, (want, got) in enumerate(zip(expected, actual, strict=True)):
        if difference := _difference(np.asarray(want), np.asarray(got)):
            return f"output {number} {difference}"
    return ""


def _difference(want: np.ndarray, got: np.ndarray) -> str:
    if (want.dtype, want.shape) != (got.dtype, got.shape):
        return f"is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}"
    with np.errstate(all="ignore"):
        wrong = ~_agree(want.ravel(), got.ravel())
    if not wrong.any():
        return ""
    first = tuple(map(int, np.unravel_index(wrong.argmax(), want.shape)))
    values = f"{got[first]!s} instead of {want[first]!s}"
    if not first:
        return f"is {values}"
    return f"differs in {wrong.sum()} of {wrong.size} places: at {list(first)} it is {values}"


def _agree(want: np.ndarray, got: np.ndarray) -> np.ndarray:
    tolerance = TOLERANCES.get(want.dtype.name)
    if tolerance is None:
        return _are_equal(want, got)
    wide = np.complex128 if want.dtype.kind == "c" else np.float64
    want, got = want.astype(wide), got.astype(wide)
    finite = np.isfinite(want)
    # A sum that nearly cancels has the rounding error of its larger neighbours. The median keeps
    # a few huge values from excusing all the others.
    sizes = np.abs(want[finite & (want != 0)])
    typical = np.quantile(sizes, 0.5, method="lower") if sizes.size else 0.0
    close = np.abs(got - want) <= tolerance * np.abs(want) + tolerance * typical
    return np.where(finite, close, _are_equal(want, got))


def _are_equal(want: np.ndarray, got: np.ndarray) -> np.ndarray:
    return (want == got) | ((want != want) & (got != got))
