"""XLA's own faults, each where stock XLA escapes it and a plan might not."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import runtimes
from helpers import SQUARES, counting, opt
from jax import lax
from oracle import Oracle, Part, Program, Rule
from rewrite_checks import saved_call

from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.compiler.training_log import MASK
from xla_ml.compiler.worker import Worker

ROWS = np.arange(128, dtype=np.int32).reshape(8, 16)
LARGE = np.full((64, 3), 89, np.float32)


def twice(step, x):
    return lax.fori_loop(0, 2, lambda _, y: step(y), x)


def shift(x):
    return lax.dynamic_update_slice(x, x[:-1], (1, 0))


same = jax.jit(lambda x: x)


def shift_beside(x):
    return lax.dynamic_update_slice(same(x), x[:-1], (1, 0))


def library_fusion(weights, table):
    return jnp.log(jnp.sum(weights[..., None, None, None, None, None] * table, axis=2))


PROGRAMS = {
    "shift": (lambda x: shift(x + 1).reshape(1, 8, 16), ROWS),
    "shift before a loop": (lambda x: twice(lambda y: y.reshape(16, 8).T, shift(x + 1)), ROWS),
    "shift in a loop": (
        lambda x: twice(lambda y: shift(y.reshape(8, 16) + 1).ravel(), x),
        ROWS.ravel(),
    ),
    "shift after a reshape": (lambda x: twice(lambda y: shift(y[0] + 1)[None] * 3, x), ROWS[None]),
    "shift between calls": (lambda x: same(shift_beside(same(x + 1))), ROWS),
    "log of exp": (lambda x: jnp.log(jnp.exp(x)), LARGE),
    "log of exp across trips": (
        lambda x: twice(lambda s: (jnp.exp(x), jnp.log(s[0])), (x, x))[1],
        LARGE,
    ),
    "log of exp's column": (lambda x: (jnp.log((y := jnp.exp(x))[:, 1]), y.sum(1)), LARGE),
    "log of exp, transposed": (lambda x: jnp.log(jnp.exp(x).T + 0).sum(0), LARGE),
    "root of a square": (
        lambda x: twice(lambda s: (x * x, jnp.sqrt(s[0])), (x, x))[1],
        LARGE * 1e30,
    ),
    "window of a window": (
        lambda x, at: twice(
            lambda s: (lax.dynamic_slice(x, at[:1], [9]), lax.dynamic_slice(s[0], at[1:], [4])),
            (x[:9], x[:4]),
        )[1],
        np.arange(18, dtype=np.int32),
        np.array([4, 12], np.int32),
    ),
    "rank 8": (
        library_fusion,
        np.ones((3, 4, 6), np.float32),
        np.ones((3, 4, 6, 5, 5, 5, 5, 9), np.float32),
    ),
    "rank 7": (lambda a, b: jnp.sum(a * b, 3), *[np.ones((3, 1, 2, 2, 8, 8, 8), np.float32)] * 2),
}


@pytest.fixture(scope="module")
def shipped():
    with Worker(embedded=True) as worker:
        yield worker


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_action_changes_the_result(worker, shipped, tmp_path, name):
    subject = saved_call(tmp_path, *PROGRAMS[name])
    trace = worker.replay(subject, ())
    allowed = [
        (a,) for a, is_open in zip(trace.actions, trace.columns[MASK][0], strict=True) if is_open
    ]
    policies = [shipped.rewrite(subject, objective).plan for objective in OBJECTIVES]
    programs = {
        worker.fingerprint_program(subject, plan): plan for plan in [*allowed[1:], *policies]
    }
    assert len(programs) > 1
    function, *arrays = PROGRAMS[name]
    program = Program([Part(name, function, arrays, Rule.CLOSE)])
    oracle = Oracle(program, runtimes.run_in_xla(worker, program, subject, ()))
    for plan in programs.values():
        assert not oracle.mismatch(runtimes.run_in_xla(worker, program, subject, plan)), plan


@pytest.mark.parametrize("name", [name for name in PROGRAMS if not name.startswith("rank")])
def test_no_policy_changes_the_result_in_jax(name):
    function, *arrays = PROGRAMS[name]
    program = Program([Part(name, function, arrays, Rule.CLOSE)])
    oracle = Oracle(program, runtimes.run_stock_jax(program))
    assert not oracle.mismatch(runtimes.run_in_jax(program, "runtime")[0])


def write_at(x, at):
    return lax.fori_loop(0, 3, lambda i, y: lax.dynamic_update_slice(y, y[:4] + 1, [at[i]]), x)


def scatter_at(x, at):
    numbers = lax.ScatterDimensionNumbers((1,), (), (0,))
    return twice(lambda y: lax.scatter_add(y, at[:, None], y[:6].reshape(3, 2), numbers), x)


def reduce_from(combiner):
    return lambda x, start: lax.reduce(-x * x, start, combiner, (1,))


LONG, NARROW = np.arange(300, dtype=np.int32), np.uint8([250, 3, 200])
UNSTEADY = {
    "narrow update": ("one-kernel@0", write_at, LONG, NARROW),
    "narrow scatter": ("one-kernel@0", scatter_at, LONG, NARROW),
    "sum from 3": (
        "split-narrow@0",
        lambda x: reduce_from(lax.add)(x, np.int32(3)),
        LONG.reshape(-1, 3),
    ),
    "sum from x": ("split-narrow@0", reduce_from(lax.add), LONG.reshape(-1, 3), np.int32(3)),
}


@pytest.mark.parametrize("name", UNSTEADY)
def test_what_parts_of_xla_disagree_on_is_left_alone(worker, tmp_path, name):
    action, function, *arrays = UNSTEADY[name]
    subject = saved_call(tmp_path, function, *arrays)
    plan = worker.replay(subject, (action,)).allowed_actions()
    assert worker.outputs(subject, plan) == worker.outputs(subject, ())
    assert not plan


def test_an_index_that_reaches_all_of_its_axis_is_fine(check):
    check(["one-kernel"], write_at, LONG[:256], NARROW)


@pytest.mark.parametrize(
    ("dtype", "shape", "is_allowed"),
    [("f32", "64", True), ("s8", "64", False), ("f32", "2,2,2,2,2,2,2", False)],
)
def test_the_library_gets_no_more_work_where_it_fails(worker, save, dtype, shape, is_allowed):
    path = save(SQUARES.replace("f32[64]", f"{dtype}[{shape}]"))
    assert bool(worker.replay(path, ("library-elementwise",)).allowed_actions()) == is_allowed


@pytest.mark.parametrize("function", [jnp.negative, jnp.sin, jnp.float64])
def test_nor_an_operation_that_it_gets_wrong(worker, tmp_path, function):
    subject = saved_call(tmp_path, lambda x: function(x * x), LARGE)
    assert not worker.replay(subject, ("library-elementwise",)).allowed_actions()


@pytest.mark.parametrize(
    "plan",
    [
        ("one-kernel@0", "inline+unroll"),
        ("library-elementwise", "one-kernel"),
        ("library-elementwise", "one-kernel@0"),
    ],
)
def test_what_clashes_with_one_kernel_is_masked(worker, save, plan):
    path = save(counting().replace("negate(x)", "multiply(x, x)"))
    assert worker.replay(path, plan).allowed_actions() == plan[:1]
    assert worker.replay(path, plan[1:]).allowed_actions() == plan[1:]


def test_a_setting_is_withdrawn_when_a_rewrite_makes_it_unsafe(worker, tmp_path):
    def blur(x):
        return lax.fori_loop(0, 10, lambda _, y: y + y[::-1] + jnp.roll(y, 1), x)

    subject = saved_call(tmp_path, blur, ROWS.ravel())
    setting = "fuse-without-duplicating"
    assert worker.rewrite(subject, (setting, "call-inliner")).xla_flags
    assert not worker.rewrite(subject, (setting, "inline+unroll")).xla_flags


def test_a_rewritten_module_clamps_each_window_of_a_window(worker, tmp_path):
    def windows(x, at):
        inner = lax.dynamic_slice(lax.dynamic_slice(x, at[:1], [9]), at[1:], [4])
        return twice(lambda y: y[::-1], inner)

    subject = saved_call(tmp_path, windows, np.arange(18, dtype=np.int32), np.int32([12, -20]))
    [raw] = worker.outputs(subject, ("inline+unroll",))
    assert list(np.frombuffer(raw, np.int32)) == [9, 10, 11, 12]


MISFOLDED = {
    "quotient": lambda i: lax.div(np.int32([6, 9]), i),
    "remainder": lambda i: lax.rem(np.int32([6, 9]), i),
    "leading zeros": lambda i: lax.clz(np.int32([-6, 9]) + i),
    "to f4": lambda i: jnp.int32((np.float32([-np.inf, 1]) + i).astype(jnp.float4_e2m1fn)),
}


@pytest.mark.parametrize("name", MISFOLDED)
def test_unrolling_gives_jaxlib_nothing_that_it_folds_wrongly(name):
    def total(x):
        return lax.fori_loop(0, 3, lambda i, y: y + MISFOLDED[name](jnp.int32(i)), x)

    program = Program([Part(name, total, [np.int32([1, 2])], Rule.BITS)])
    outputs, _ = runtimes.run_in_jax(program, ("inline+unroll",))
    assert not Oracle(program, runtimes.run_stock_jax(program)).mismatch(outputs)


def test_one_kernel_of_a_single_trip_that_overwrites_its_state(check):
    def step(state):
        return state[0] + 1, -state[2], 2 * state[2]

    # Each loop's end hides the next one's trips, for more rounds than our simplifier runs.
    def chain(x, y):
        trips = 1
        for _ in range(5):
            trips, x, y = lax.while_loop(lambda s, n=trips: s[0] < n, step, (0, x * y, x + y))
        return x, y

    check(["one-kernel"], chain, *np.int32([[[1, 2, 3]], [[2, -1, 1]]]))


def test_a_loop_in_one_kernel_is_not_unrolled(worker, save):
    assert not worker.measure(save(counting(3)), ("one-kernel@0", "unroll")).mismatch
    assert (
        "while("
        in opt("--actions=one-kernel@0,unroll", "--stage=rewritten", hlo=counting(3)).stdout
    )


def test_a_select_that_combine_drops_still_parts_two_dynamic_slices(check):
    def function(x, at):
        is_never = jnp.argmax(at) < 0
        window = jnp.where(is_never, -x[:9], lax.dynamic_slice(x, at[:1], [9]))
        return lax.dynamic_slice(window, at[1:], [4])

    check(["combine"], function, ROWS[0], np.int32([2, 8]), rule=Rule.BITS)


def test_an_update_in_one_kernel_stays_in_place_when_it_overwrites_its_index(check):
    def step(i, state):
        rows = (jnp.arange(7, dtype=jnp.int32) + jnp.int32(i))[jnp.arange(7)]
        table = jnp.int32(jnp.floor(jnp.float32(rows)))
        updated = lax.dynamic_update_slice(table, jnp.int32([5, 5]), [table[1]])
        return updated, 3 * state[1] + updated * state[0], state[2] + 1

    # With less state, stock XLA would make the loop one kernel too.
    def function(x, large):
        return lax.fori_loop(0, 9, step, (x, x, large))

    check(["one-kernel"], function, np.zeros(7, np.int32), np.zeros(4000, np.int32))


def test_a_hidden_divisor_leaves_zero_by_zero_as_it_was():
    hlo = """HloModule zeros
    ENTRY main {
      x = s32[] parameter(0)
      a = s32[] negate(x)
      b = s32[] negate(x)
      zero = s32[] constant(0)
      quotient = s32[] divide(zero, zero)
      sum = s32[] add(quotient, a)
      ROOT result = s32[] add(sum, b)
    }"""
    opt("--actions=cse", "--validate", hlo=hlo)
