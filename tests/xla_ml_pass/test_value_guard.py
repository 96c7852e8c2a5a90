"""A rewrite must not let XLA compute other values. Each program holds one of XLA's folds apart."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import opt
from jax import lax
from oracle import Rule
from rewrite_checks import saved_call
from tensorflow.compiler.xla.service import hlo_pb2


def full(value, dtype="float32"):
    return np.full(40, value, dtype)


def repeated(step, trips=4):
    return lambda x, y: lax.fori_loop(0, trips, lambda _, x: step(x, y), x)


def over(*constants):
    def scanned(step):
        rows = np.float32(constants)
        return lambda x, _: lax.scan(lambda x, row: (step(x, row), None), x, rows)[0]

    return scanned


def passed_on(first, second):
    """The second trip applies `second` to what the first made with `first`."""

    def function(x, y):
        return lax.fori_loop(0, 2, lambda _, s: (first(x), second(s[0], y)), (x, y))[1]

    return function


WHOLE = np.arange(40, dtype="float32") * 7
LOOPS = {
    "factors": (repeated(lambda x, _: x * 1e15), full(0), full(1)),
    "complex factors": (repeated(lambda x, _: x * 1e15), full(0, "complex64"), full(1)),
    "divisors": (repeated(jnp.divide), full(1e30), full(1e12)),
    "shifts": (over(3 * 2**22, -3 * 2**22)(jnp.add), WHOLE / 9, full(1)),
    "a divisor that becomes constant": (over(41, 1)(jnp.divide), WHOLE * 41, full(1)),
    "a zero that becomes constant": (over(0, -0.0)(jnp.add), full(-0.0), full(1)),
    "exp times exp": (passed_on(jnp.exp, lambda e, y: e * jnp.exp(y)), full(200), full(-200)),
    "log of exp": (passed_on(jnp.exp, lambda e, _: jnp.log(e)), full(200), full(1)),
    "root of a square": (passed_on(jnp.square, lambda s, _: jnp.sqrt(s)), full(1e30), full(1)),
    "a NaN at least 0": (passed_on(jnp.abs, lambda a, y: y * (a >= 0)), full(np.nan), full(1)),
    "a flag times infinity": (
        passed_on(lambda x: (x > 5).astype(x.dtype), jnp.multiply),
        full(1),
        full(np.inf),
    ),
}


@pytest.mark.parametrize("name", LOOPS)
def test_unrolling_lets_nothing_fold_across_trips(check, name):
    check(["unroll"], *LOOPS[name], rule=Rule.BITS)


@pytest.mark.parametrize("name", ["factors", "divisors", "shifts"])
def test_nor_does_xlas_own_unroller(worker, tmp_path, name):
    subject = saved_call(tmp_path, *LOOPS[name])
    plan = ("inline+unroll", "algsimp")
    assert worker.fingerprint_program(subject, plan) != worker.fingerprint_program(subject, ())
    assert worker.outputs(subject, plan) == worker.outputs(subject, ())


def test_a_chain_of_folds_is_made_whole_or_not_at_all(check):
    def function(x, y):
        return (x * 776)[:, None] * (y * 0.0359)

    x, y = (np.random.default_rng(0).normal(size=s).astype("float16") for s in (33, (33, 9)))
    check(["materialize"], function, x, y, rule=Rule.BITS)


LEFT_CONSTANTS = {
    "inner sum": lambda c, x: (c + x) - (1e8 - 8),
    "outer sum": lambda c, x: c + (x - (1e8 - 8)),
    "inner product": lambda c, x: (c * x) * 1e31,
    "quotient": lambda c, x: (c * x) / 1e-31,
}


@pytest.mark.parametrize("name", LEFT_CONSTANTS)
def test_inlining_does_not_let_a_constant_on_the_left_meet_another(check, name):
    def function(x):
        return jax.jit(LEFT_CONSTANTS[name])(jnp.full(8, 1e8), x), x.reshape(4, 2) @ x.reshape(2, 4)

    check(["expand-dot"], function, np.arange(8, dtype="float32"), rule=Rule.BITS)


def test_constants_that_splitting_makes_scalars_do_not_meet(check):
    def function(x):
        return x * np.float32([1e-23, 2e-23, 3e-23]) * 1e-23

    check(["split-narrow"], function, np.full((40, 3), 1e30, "float32"), rule=Rule.BITS)


def test_arithmetic_on_a_packed_argmax(check):
    def function(x):
        return (jnp.argmax(x, 0) % 7).astype(x.dtype) * x[0]

    check(["pack-argmax"], function, np.float32([-8e26, -0.0, -69]).reshape(3, 1, 1))


SUMS = {
    "expand-dot": lambda x: x @ np.ones((3, 3), "float32"),
    "transpose-narrow": lambda x: x.reshape(40, 2, 3) @ abs(x.reshape(40, 3, 2)),
    "expand-convolution": lambda x: jnp.convolve(x.ravel(), jnp.ones(3), "valid"),
    "expand-window": lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 1), (2, 1), "VALID"),
    "split-narrow": lambda x: x.sum(1),
}


@pytest.mark.parametrize("action", SUMS)
def test_a_sum_of_negative_zeros_is_positive(check, action):
    def angle(x):
        return jnp.arctan2(SUMS[action](x), -1)

    check([action], angle, np.full((80, 3), -0.0, "float32"), rule=Rule.CLOSE)


def test_so_is_a_dot_that_the_simplifier_writes_out_after_a_split(check):
    def angle(x):
        return jnp.arctan2(jnp.sqrt(x)[:, :2] @ np.eye(2, dtype="float32"), -1)

    check(["split-narrow"], angle, np.full((80, 4), -0.0, "float32"), rule=Rule.CLOSE)


def test_a_negation_that_unrolling_brings_to_the_library_keeps_a_zeros_sign(check):
    def poles(x):
        return lax.fori_loop(0, 2, lambda _, s: (-s[0], (1 / s[0]).sum(1)), (x, x[:, 0]))[1]

    check(["unroll"], poles, np.zeros((300, 300), np.float32))


def test_a_scatter_of_one_last_row_adds_it_to_zero_too(check):
    def totals(rows, places):
        return 1 / jax.ops.segment_sum(-rows, places, 3)

    rows = np.zeros((4 * 512 + 1, 32), np.float32)
    places = (np.arange(len(rows)) == len(rows) - 1).astype(np.int32)
    check(["block-scatter"], totals, rows, places, rule=Rule.BITS)


def test_a_reduction_that_divides_integers_compiles_beside_a_rewrite(check):
    def function(x):
        doubled = lax.fori_loop(0, 2, lambda _, x: 2 * x, x)
        return lax.reduce(
            doubled, np.int32(1), lambda a, b: lax.max(a, b) + lax.rem(a * b, b), (1,)
        )

    check(["unroll"], function, np.arange(1, 41, dtype=np.int32).reshape(8, 5), rule=Rule.BITS)


def test_the_outputs_under_test_come_row_by_row(worker, tmp_path):
    x = WHOLE.reshape(8, 5)
    subject = saved_call(tmp_path, lambda x: -x.T, x)
    assert worker.outputs(subject, ()) == [np.ascontiguousarray(-x.T).tobytes()]


def test_a_division_that_stock_xla_keeps_does_not_become_a_product(worker, tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 3)).astype("float32")
    subject = saved_call(tmp_path, repeated(jnp.divide, 6), x, np.array(41, "float32"))
    assert worker.outputs(subject, ("transpose-narrow", "unroll@0")) == worker.outputs(subject, ())


def reshaped_between(x):
    return (x * 0.3).reshape(-1) * 0.7 * 1.3


def looped_once_between(x):
    return lax.fori_loop(0, 1, lambda _, y: y * 0.7 * 1.3, x * 0.3)


def called_between(x):
    scaled = jax.jit(lambda y: y * 0.7 * 1.3)
    return scaled(x * 0.3), scaled(x)


@pytest.mark.parametrize(
    ("setting", "function"),
    [
        ("skip=reshape-mover", reshaped_between),
        ("skip=simplify-while-loops", looped_once_between),
        ("flatten-after-fusion", called_between),
    ],
)
def test_a_setting_does_not_fold_half_of_a_chain(worker, tmp_path, setting, function):
    x = np.random.default_rng(0).normal(size=(40, 5)).astype("float32")
    subject = saved_call(tmp_path, function, x)
    written = (x * np.float32(0.3) * np.float32(0.7) * np.float32(1.3)).tobytes()
    assert worker.outputs(subject, (setting,))[0] in (written, worker.outputs(subject, ())[0])


def test_splitting_does_not_bring_two_exponentials_together(check):
    def function(a, b):
        return jnp.exp(a)[:, None] * jnp.exp(b)

    check(["split-narrow"], function, full(200), np.full((40, 3), -200, "float32"), rule=Rule.BITS)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float8_e4m3fn"])
def test_what_is_not_rewritten_keeps_stock_xlas_bits(worker, tmp_path, dtype):
    def function(x, y):
        wide = (x * x).astype("float32")
        return jnp.floor(x / 15), (x + 96) - 96, x / x[::-1] / 3, wide, y[:, :2] * y[:, 1:]

    x = np.arange(1, 251).astype(jnp.dtype(dtype))
    subject = saved_call(tmp_path, function, x, np.ones((40, 3), "float32"))
    plan = ("split-narrow",)
    assert worker.fingerprint_program(subject, plan) != worker.fingerprint_program(subject, ())
    assert worker.outputs(subject, plan) == worker.outputs(subject, ())


def test_a_library_call_that_may_skip_roundings_to_bf16_stays_whole(worker, tmp_path):
    def function(x, y):
        centred = x - x.mean(-1, keepdims=True)
        return centred / jnp.sqrt(x.var(-1, keepdims=True) + 0.01), y[:, :2] * y[:, 1:]

    x = np.random.default_rng(0).normal(size=(3000, 3)).astype(jnp.bfloat16)
    subject = saved_call(tmp_path, function, x, np.ones((40, 3), "float32"))
    plan = ("split-narrow", "generate-reduce", "materialize")
    assert worker.fingerprint_program(subject, plan) != worker.fingerprint_program(subject, ())
    assert worker.outputs(subject, plan) == worker.outputs(subject, ())


def test_a_split_maximum_hides_no_number_behind_a_nan(worker, tmp_path):
    x = np.ones((40, 3), "float32")
    x[7] = np.nan, 9, 1
    [largest] = worker.outputs(saved_call(tmp_path, jnp.max, x), ("split-narrow",))
    assert not np.frombuffer(largest, "float32")[0] < 9


def test_nor_does_one_that_xla_rebuilds_after_the_split(worker, tmp_path):
    random = np.random.default_rng(0)
    x = random.normal(size=(6, 1500, 3)).astype("float32")
    x[random.random(x.shape) < 0.02] = np.nan
    subject = saved_call(tmp_path, lambda x: (-x[..., ::-1]).max(1), x)
    largest = np.frombuffer(worker.outputs(subject, ("split-narrow",))[0], "float32")
    assert not (largest < np.nanmax(-x[..., ::-1], 1).ravel()).any()


@pytest.mark.parametrize("setting", ["skip=fusion", "legacy-emitters"])
def test_a_clamp_keeps_a_nan_under_any_emitter(worker, tmp_path, setting):
    subject = saved_call(tmp_path, lambda x: jnp.minimum(jnp.maximum(x, -1), 1), full(np.nan))
    assert np.isnan(np.frombuffer(worker.outputs(subject, (setting,))[0], "float32")).all()


def test_a_rewritten_module_carries_none_of_the_guards_numbers(worker, tmp_path):
    rewritten = worker.rewrite(saved_call(tmp_path, *LOOPS["factors"]), ("unroll",))
    text = str(hlo_pb2.HloModuleProto.FromString(rewritten.module))
    assert "reduce-precision" in text
    assert "size_of_generated_code" not in text and "xla_ml.unnamed" not in text


def test_a_disabled_simplifier_stays_disabled(tmp_path):
    def function(x, y):
        return (x + 5) - 5, y[:, :2] * y[:, 1:]

    path = saved_call(tmp_path, function, full(1, "int32"), np.ones((40, 3), "float32")).path
    flags = path, "--actions=split-narrow", "--stage=rewritten"
    assert "s32[40]{0} subtract" not in opt(*flags).stdout
    assert "s32[40]{0} subtract" in opt(*flags, "--xla_disable_hlo_passes=algsimp").stdout


@pytest.mark.parametrize(
    "flag",
    [
        "--xla_disable_hlo_passes=call-inliner",
        "--xla_backend_extra_options=xla_cpu_flatten_after_fusion=true",
    ],
)
def test_flags_that_forbid_inlining_leave_the_module_alone(tmp_path, flag):
    path = saved_call(tmp_path, *LOOPS["factors"]).path
    done = opt(path, "--stage=rewritten", flag)
    assert "gets the empty plan, because its flags turn off passes" in done.stderr
