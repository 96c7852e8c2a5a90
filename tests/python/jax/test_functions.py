"""XLA has several ways to compute a function, and a plan can change which one it takes."""

import jax.numpy as jnp
import numpy as np
import pytest
import runtimes
from jax import lax
from oracle import Part, Program, Rule
from rewrite_checks import saved_call

NUMBERS = np.random.default_rng(0).standard_normal(512)
OLDER_EMITTER = "one-kernel@0", "small-loops=16MiB", "legacy-emitters", "skip=fusion-wrapper"
WORSE_THERE = {
    "cbrt": (jnp.cbrt, NUMBERS * 1e200),
    "to f8 without -0": (lambda x: x.astype(jnp.float8_e4m3fnuz), np.float32(NUMBERS / 1e3)),
    "to f4": (lambda x: x.astype(jnp.float4_e2m1fn), np.float32([1.25 + 1e-6] * 512)),
    "f16 tan": (jnp.tan, np.float16(NUMBERS)),
    "f16 log1p": (jnp.log1p, np.float16(NUMBERS**2)),
    "f16 over a root": (lambda x: x / jnp.sqrt(x), np.float16(NUMBERS**2)),
    "complex tan": (jnp.tan, np.complex64(NUMBERS + 1e-3j * NUMBERS[::-1])),
}
NATIVE = lax.acos, lax.asin, lax.acosh, lax.asinh, lax.atanh, lax.cosh, lax.sinh
OTHERS = lax.atan, lax.cos, lax.erf, lax.exp, lax.expm1, lax.log, lax.log1p, lax.rsqrt, lax.sin


def in_a_loop(*functions):
    def program(x, trips):
        def trip(_, state):
            return -state[0], [function(state[0]) for function in functions]

        return lax.fori_loop(0, trips, trip, (x, [jnp.zeros_like(f(x)) for f in functions]))[1]

    return program


def stock_and_ours(function, x, plan):
    program = Program([Part("the function", function, (x, np.int32(3)), Rule.BITS)])
    [ours], taken = runtimes.run_in_jax(program, plan, is_guarded=False)
    assert taken == plan
    return zip(runtimes.run_stock_jax(program)[0], ours, strict=True)


@pytest.mark.parametrize("name", WORSE_THERE)
def test_the_older_emitter_gets_nothing_that_it_computes_worse(worker, tmp_path, name):
    function, x = WORSE_THERE[name]
    subject = saved_call(tmp_path, in_a_loop(function), x, np.int32(3))
    for action in OLDER_EMITTER:
        plan = worker.replay(subject, (action,)).allowed_actions()
        for stock, ours in stock_and_ours(in_a_loop(function), x, plan):
            assert ours.tobytes() == stock.tobytes(), action
        assert not plan


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("action", ["one-kernel@0", "skip=fusion"])
def test_other_functions_are_within_two_roundings(worker, tmp_path, action, dtype):
    function, x = in_a_loop(*NATIVE, *OTHERS, lax.tan, lax.tanh), dtype(NUMBERS)
    subject = saved_call(tmp_path, function, x, np.int32(3))
    assert worker.replay(subject, (action,)).allowed_actions()
    for stock, ours in stock_and_ours(function, x, (action,)):
        np.testing.assert_allclose(ours, stock, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.complex64])
def test_the_trip_through_hlo_keeps_each_functions_bits(dtype):
    def functions(x, trips):
        return [function(x) for function in NATIVE], lax.fori_loop(0, 3, lambda _, y: y * 3, trips)

    for stock, ours in stock_and_ours(functions, NUMBERS.astype(dtype), ("unroll@0",)):
        np.testing.assert_array_equal(np.complex64(ours), np.complex64(stock))
