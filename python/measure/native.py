"""The compiler's own timer, comparison and generated arguments, for programs that run in Python.

xla_ml_pass/frontends/python/measuring_library.cc is the other side.
"""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_char, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from xla_ml.compiler.binaries import find_binary
from xla_ml.compiler.messages import Timer

Arrays = Sequence[np.ndarray]

_KINDS = {"bfloat16": b"B", "bool": b"b"} | dict.fromkeys(
    ("float16", "float32", "float64", "complex64", "complex128"), b"f"
)


class _ArrayView(ctypes.Structure):
    _fields_ = (
        ("kind", c_char),
        ("width", c_size_t),
        ("rank", c_size_t),
        ("dimensions", POINTER(c_int64)),
        ("data", c_void_p),
        ("bytes", c_size_t),
    )


class Timing(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("stock_secs", "secs", "speedup", "low", "high")),
        ("rounds", c_int),
    )


def choose_arguments(blank: Arrays, run: Callable[[], Arrays]) -> None:
    """Fills `blank` in, so that the outputs of `run` have as few NaNs as can be found."""

    def count(_: int) -> float:
        outputs = _in_rows(run())
        return _library().xla_ml_count_non_finite(_views(outputs), len(outputs))

    with _callback(count) as callback:
        _library().xla_ml_choose_arguments(_views(blank), len(blank), callback)


def perturbed(array: np.ndarray) -> np.ndarray:
    """With the last bit of half of its floats flipped."""
    copy = np.array(array, order="C")
    _library().xla_ml_perturb(_views([copy]))
    return copy


def mismatch(expected: Arrays, actual: Arrays, *witnesses: Arrays) -> str:
    """Empty if rounding explains `actual`.

    A witness is stock XLA's result on perturbed arguments, or with more precision.
    """
    groups = expected, actual, *witnesses
    if len({tuple((array.dtype, array.shape) for array in group) for group in groups}) > 1:
        return "the outputs have other types or shapes"
    arrays, text = _in_rows([a for g in groups for a in g]), ctypes.create_string_buffer(256)
    _library().xla_ml_compare(_views(arrays), len(expected), len(witnesses), text, len(text))
    return text.value.decode()


def time_in_turns(runs: Sequence[Callable[[], float]], timer: Timer) -> list[Timing]:
    """Each run returns its seconds. The result has each one's timing beside the first's."""
    timings = (Timing * len(runs))()
    limits = c_double(timer.budget_secs), timer.min_rounds, c_double(timer.hopeless_speedup)
    with _callback(lambda side: runs[side]()) as callback:
        _library().xla_ml_time(len(runs), callback, *limits, timings)
    return list(timings)


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(str(find_binary("libxla_ml_measuring.so")))
    library.xla_ml_count_non_finite.restype = c_double
    return library


def _in_rows(arrays: Arrays) -> Arrays:
    return [np.asarray(array, order="C") for array in arrays]


def _views(arrays: Arrays) -> Any:
    """`arrays` must outlive them."""

    def view(array: np.ndarray) -> _ArrayView:
        kind = _KINDS.get(array.dtype.name, b"u" if array.dtype.kind == "u" else b"i")
        width = array.itemsize // (2 if array.dtype.kind == "c" else 1)
        shape = (c_int64 * array.ndim)(*array.shape)
        return _ArrayView(kind, width, array.ndim, shape, array.ctypes.data, array.nbytes)

    return (_ArrayView * len(arrays))(*map(view, arrays))


@contextlib.contextmanager
def _callback(function: Callable[[int], float]) -> Iterator[Any]:
    """An exception cannot cross C, so it is raised once that has returned."""
    errors = []

    def call(number: int) -> float:
        try:
            return function(number)
        except BaseException as error:
            errors.append(error)
            return -1

    yield ctypes.CFUNCTYPE(c_double, c_int)(call)
    if errors:
        raise errors[0]
