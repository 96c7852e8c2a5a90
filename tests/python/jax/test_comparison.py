"""What validation takes for the same result."""

import jax.numpy as jnp
import numpy as np
import pytest

from xla_ml.measure import native
from xla_ml.runtime.validation import why_different

pytestmark = pytest.mark.filterwarnings("error")

FLOATS = jnp.bfloat16, np.float16, np.float32, np.float64, np.complex64, np.complex128


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("want", "got"),
    [
        ([0, 0], [0, np.nan]),
        ([np.nan, 1], [1, 1]),
        ([np.inf, 1], [-np.inf, 1]),
        ([6e4, 1], [np.inf, 1]),
        ([1e-4, 1e-4], [0, 0]),
        ([3, -7, 5], [3.3, -7, 5]),
        ([6e4, 1, 2], [6e4, 1, 3]),
        ([1, 2], [[1, 2]]),
    ],
)
def test_differences(want, got, dtype):
    assert why_different([np.array(want, dtype)], [np.array(got, dtype)]).startswith("output 0")


@pytest.mark.parametrize("dtype", [*FLOATS, jnp.float8_e5m2])
def test_special_values_equal_themselves(dtype):
    arrays = [np.array(v, dtype) for v in ([np.nan, np.inf, -np.inf, 0, 1], [], 0, np.nan)]
    assert not why_different(arrays, arrays)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sums_in_another_order_agree_even_where_they_cancel(dtype):
    terms = np.random.default_rng(0).normal(size=(5000, 50)).astype(dtype)
    terms[:, 0] -= terms[:, 0].mean()
    forwards, backwards = terms.cumsum(0)[-1], terms[::-1].cumsum(0)[-1]
    assert (forwards != backwards).any() and not why_different([forwards], [backwards])


def test_integers_are_exact_and_the_message_has_the_values():
    assert why_different(
        [np.True_, np.int64([1, 2**60])], [np.True_, np.int64([1, 2**60 + 1])]
    ) == (f"output 1 differs in 1 of 2 places: at [1] it is {2**60 + 1} instead of {2**60}")


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_witness_of_rounding_moves_a_scalar_argument_too(dtype):
    scalar = np.array(0.8, dtype)
    assert native.perturbed(scalar) != scalar
