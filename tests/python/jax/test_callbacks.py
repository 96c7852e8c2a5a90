"""Programs with callbacks are tuned and validated, and their effects happen once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.experimental import io_callback

import xla_ml.jax
from xla_ml.jax import internals

pytestmark = pytest.mark.filterwarnings("error")

X = np.linspace(1, 2, 8, dtype=np.float32)


def noisy(log):
    """Has every kind of callback. They write to `log`, and one returns how long that is."""

    def note(tag, result=lambda value: None):
        return lambda value: log.append((tag, np.asarray(value).tolist())) or result(value)

    def step(i, x):
        jax.debug.callback(note("debug"), i, ordered=True)
        x += io_callback(note("ordered", lambda _: np.float32(len(log))), X[0], i, ordered=True)
        return jax.lax.cond(i == 1, lambda: jax.pure_callback(note("pure", abs), x, -x), lambda: x)

    def function(x):
        x = jax.lax.fori_loop(0, 3, step, x)
        return io_callback(note("unordered", lambda value: value), x, x) + 1

    return function


def test_a_module_runs_on_stand_ins_that_return_zeros():
    def function(x):
        jax.debug.print("never")
        kinds = [jax.ShapeDtypeStruct((2, 3), kind) for kind in (bool, jnp.bfloat16, jnp.complex64)]
        return noisy(None)(x), jax.pure_callback(None.__eq__, kinds, x), x + 1

    hlo = jax.jit(function).lower(X).compiler_ir("hlo").as_serialized_hlo_module_proto()
    assert internals.parameter_types(hlo) == [(X.shape, X.dtype)]
    executable = internals.compile_hlo(hlo, internals.default_options())
    ones, *zeros, last = internals.execute(executable, [jnp.asarray(X)])
    assert (ones == 1).all() and (last == X + 1).all()
    assert [np.asarray(array).any() for array in zeros] == [False] * 3


def test_tuning_runs_no_callback():
    ours, stock = [], []
    fast = xla_ml.jax.jit(noisy(ours), tune=1)
    np.testing.assert_array_equal(fast(X), jax.jit(noisy(stock))(X))
    assert ours == stock and "from a search" in fast.explain(X)
