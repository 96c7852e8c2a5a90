"""The functions that `vectorize` and `vectorize-in-range` write out, against wider arithmetic."""

import jax.numpy as jnp
import numpy as np
import pytest
from accuracy import BOUND, under, units_off
from inputs import hostile
from jax import lax

NUMBERS = np.random.default_rng(0)
COUNT = 20_000
QUARTER_TURN = np.arctan(np.longdouble(1)) * 2
# The f32 and the f64 under 2^26 that lie nearest to a multiple of a quarter turn.
HARDEST = [16367173 * 2.0**72, 16573937 * 2.0**-16, 6411027962775774 * 2.0**-47]


def spread(dtype, most):
    sizes = 2 ** NUMBERS.uniform(-30, np.log2(most), COUNT)
    turns = np.round(2 ** NUMBERS.uniform(0, min(np.log2(most), 40) - 1, COUNT)) * QUARTER_TURN
    values = np.concatenate([sizes, turns, [x for x in HARDEST if x < most], [0, 0, 0, 0]])
    return values.astype(dtype) * np.resize([1, -1, -1], len(values)).astype(dtype)


def assert_accurate(action, function, exact, *arrays):
    [got] = under(action, function, *arrays)
    with np.errstate(all="ignore"):
        errors = units_off(got, exact(*(a.astype(np.longdouble) for a in arrays)))
    worst = errors.argmax()
    assert errors[worst] <= BOUND, f"{got[worst]} for {[a[worst] for a in arrays]}"


@pytest.mark.parametrize("name", ["sin", "cos", "tan", "arctan"])
def test_any_single(name):
    x = np.concatenate(
        [spread("float32", 3e38), spread("float32", 2), hostile(NUMBERS, [999], "float32")]
    )
    assert_accurate("vectorize", getattr(jnp, name), getattr(np, name), x)


def test_angles():
    y, x = (
        np.concatenate([hostile(NUMBERS, [COUNT], "float32"), spread("float32", 4)]) for _ in "yx"
    )
    assert_accurate("vectorize", jnp.arctan2, np.arctan2, y, x)


@pytest.mark.parametrize("name", ["log", "log1p"])
def test_logarithms(name):
    near_one = 1 + spread("float64", 2) * 2.0 ** NUMBERS.integers(-25, 1)
    x = np.concatenate(
        [spread("float64", 1e308), near_one, near_one - 1, hostile(NUMBERS, [999], "float64")]
    )
    # Stock XLA takes a denormal for zero too.
    x = np.where(abs(x) < np.finfo(float).tiny, 0 * x, x) if name == "log" else x
    assert_accurate("vectorize", getattr(jnp, name), getattr(np, name), x)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", ["sin", "cos"])
@pytest.mark.parametrize("last", [1, 1e30, np.inf, np.nan])
def test_waves_in_range_and_out_of_it(name, dtype, last):
    x = np.append(spread(dtype, 2**26 - 9), last).astype(dtype)
    assert_accurate("vectorize-in-range", getattr(jnp, name), getattr(np, name), x)


@pytest.mark.parametrize("action", ["vectorize", "vectorize-in-range"])
def test_a_sum_does_not_reorder_the_formula(action):
    x = spread("float32", 1e7)[:3200].reshape(-1, 32)
    [got] = under(action, lambda x: jnp.sin(x).sum(1), x)
    np.testing.assert_allclose(got, np.sin(x.astype(float)).sum(1), atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_remainders_are_exact(dtype):
    y = NUMBERS.normal(size=COUNT).astype(dtype)
    multiples = np.round(2 ** NUMBERS.uniform(-2, 25, COUNT)).astype(dtype) * y
    for x in (multiples, np.nextafter(multiples, 0), y * spread(dtype, 2**25)[:COUNT]):
        [got] = under("vectorize-in-range", lax.rem, x, y)
        assert got.tobytes() == np.fmod(x, y).tobytes()
