"""Each of our rewrites, where it fires, over odd shapes, types and values."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from inputs import sprinkle
from jax import lax
from oracle import Rule
from rewrite_checks import (
    COMPLEX,
    FACTORS,
    FEW,
    FLOATS,
    INTEGERS,
    MORE,
    NUMBERS,
    REALS,
    SIZES,
    TERMS,
    array,
    examples,
    share_of_memory,
    types,
)

WIDE = st.sampled_from(["float32", "float64"])
# XLA computes bf16 in f32, and the converts hide some sites.
NATIVE = st.sampled_from(["float32", "float64", "float16"])
# The types of up to 32 bits, which fit in an integer beside their place.
KEYS = st.sampled_from(["float32", "float32", "bfloat16", "float16", "int8", "int16", "uint32"])
LONG = st.sampled_from([17, 33, 5, 2])


@MORE
@given(st.data(), NUMBERS, TERMS)
def test_expand_convolution(check, data, dtype, kind):
    def each_axis(*values):
        return tuple(data.draw(st.sampled_from(values)) for _ in range(rank))

    rank, groups = data.draw(st.integers(1, 2)), data.draw(st.sampled_from([1, 1, 3]))
    depth, features = data.draw(st.integers(1, 2)), groups if groups > 1 else data.draw(SIZES)
    image = (data.draw(st.sampled_from([2, 1])), groups * depth, *each_axis(9, 6))
    # The simplifier makes a dot of a kernel with one tap.
    kernel = (features, depth, *each_axis(3, 2, 1)[1:], data.draw(st.integers(2, 3)))
    options = (
        each_axis(1, 2),
        each_axis((1, 1), (0, 0), (2, -1)),
        each_axis(1, 1, 2),
        each_axis(1, 2),
    )
    last = data.draw(st.booleans())

    def convolve(x, w):
        y = lax.conv_general_dilated(x, w[..., ::-1], *options, feature_group_count=groups)
        return jnp.moveaxis(y, 1, -1) if last else y

    # For other types, stock XLA lets a NaN leak from one group into the others.
    kind = "whole" if kind == "special" and groups > 1 and dtype != "float32" else kind
    check(["expand-convolution"], convolve, array(image, dtype, kind), array(kernel, dtype))


@FEW
@given(
    st.sampled_from(["ik,kj", "bik,bkj", "ki,jk", "ibk,kbj"]),
    st.fixed_dictionaries({"b": SIZES, "i": LONG, "j": LONG, "k": st.integers(2, 10)}),
    NUMBERS,
    TERMS,
)
def test_expand_dot(check, formula, sizes, dtype, kind):
    left, right = ([sizes[axis] for axis in side] for side in formula.split(","))
    result = "".join(axis for axis in "bij" if axis in formula)
    sides = array(left, dtype, kind), array(right, dtype, kind if kind == "special" else "whole")
    check(["expand-dot"], lambda a, b: jnp.einsum(f"{formula}->{result}", a, b), *sides)


@FEW
@given(LONG, LONG, NATIVE | st.sampled_from(INTEGERS + COMPLEX), TERMS)
def test_swap_dot(check, rows, columns, dtype, kind):
    arrays = array([rows, columns], dtype, kind), array([rows], dtype), array([columns], dtype)
    check(["swap-dot"], lambda m, u, v: (m.T @ u, v @ m.T), *arrays)


@FEW
@given(
    st.sampled_from([lax.cumsum, lax.cummax, lax.cummin]),
    st.lists(SIZES, max_size=2),
    LONG,
    st.integers(0, 2),
    st.booleans(),
    NATIVE | st.sampled_from(INTEGERS + COMPLEX),
    TERMS,
)
def test_scan_in_loop(check, scan, shape, length, axis, reverse, dtype, kind):
    axis %= len(shape) + 1
    shape = [*shape[:axis], length, *shape[axis:]]
    scan = lax.cumsum if dtype in COMPLEX else lax.cummax if dtype == "float16" else scan
    compared = scan is not lax.cumsum
    x = array(shape, dtype, "hostile" if compared else kind, compared)
    check(["scan-in-loop", "one-kernel"], lambda x: scan(x, axis, reverse), x)


@FEW
@given(st.integers(4, 12), st.integers(1, 3), SIZES, types(*INTEGERS, *COMPLEX, "bool"))
def test_unroll(check, end, stride, size, dtype):
    def function(x, key):
        def step(state):
            return state[0] + stride, jnp.where(state[0] % 2, jnp.roll(state[1], 1), x), ~state[2]

        return lax.while_loop(lambda state: state[0] < end, step, (0, x[::-1], key))

    check(["unroll"], function, array([size], dtype, "hostile"), np.uint32([1, 2]), rule=Rule.BITS)


def test_unroll_the_random_generator(check):
    check(["unroll"], lambda key: jax.random.bits(key, (33,), jnp.uint32), np.uint32([1, 2]))


TRIPS = [
    lambda x, c, d: x * 1e4,
    lambda x, c, d: x / d,
    lambda x, c, d: x + c,
    lambda x, c, d: x / c,
    lambda x, c, d: x / 15,
]


@FEW
@given(st.sampled_from(TRIPS), st.integers(2, 12), st.sampled_from(FLOATS))
def test_unroll_folds_nothing_across_trips(check, step, trips, dtype):
    table = (np.resize([1.5, -1.5], trips) / float(jnp.finfo(dtype).eps)).astype(dtype)

    def function(x, d):
        return lax.scan(lambda x, c: (step(x, c, d), None), x, table)[0]

    arrays = array([100], dtype, "hostile"), np.full(100, 1e4, jnp.dtype(dtype))
    check(["unroll"], function, *arrays, rule=Rule.BITS)


NARROW = [
    lambda x: (x[:, None] * x[None]).sum(1, dtype=x.dtype),
    lambda x: jnp.where(x > x[::-1, ::-1], x, x.max(-1, keepdims=True)),
    lambda x: jnp.concatenate([x[:, 1:], x[:, :1] * x[:, -1:]], 1),
    lambda x: jnp.concatenate([x, x * x])[1::2],
    lambda x: lax.pad(x, jnp.ones((), x.dtype), [(1, -1, 0), (-1, 1, 0)]),
    lambda x: lax.pad(x[:, :2], jnp.ones((), x.dtype), [(0, 0, 1), (0, 1, 1)]),
    lambda x: (x[:, :, None] * x[:, None]).sum(1, dtype=x.dtype),
    lambda x: x * lax.broadcasted_iota(jnp.int8, x.shape, 1).astype(x.dtype),
    lambda x: lax.fori_loop(0, 3, lambda i, y: y.at[i].set(x[i + 1] * y[0]) * x, x),
    lambda x: jnp.stack([x, x * x], 1).transpose(1, 0, 2).min((0, 2)).reshape(-1, 1) * x,
]


# Of those, the ones with no sum, and the ones with a maximum or minimum.
UNSUMMED, COMPARED = [NARROW[i] for i in (1, 2, 3, 4, 5, 7, 9)], [NARROW[1], NARROW[9]]


def check_steps(check, action, steps, shape, dtype, kind):
    kind = "hostile" if all(step in UNSUMMED for step in steps) else kind
    x = array(shape, dtype, kind, compared=any(step in COMPARED for step in steps))
    # The first result gives the action a site, whatever the simplifier makes of the others.
    check([action], lambda x: [x[::-1] * x, *(step(x) for step in steps)], x)


@MORE
@given(
    st.lists(st.sampled_from(NARROW), min_size=1, max_size=3),
    st.sampled_from([17, 40]),
    st.sampled_from([3, 2, 4]),
    REALS,
    FACTORS,
)
def test_split_narrow(check, steps, rows, width, dtype, kind):
    check_steps(check, "split-narrow", steps, [rows, width], dtype, kind)


SHORT_ROWS = [
    *NARROW,
    lambda x: jnp.einsum("nij,nj->ni", x[:, :, None] * x[:, None], x),
    lambda x: (x @ x[:2].T)[:, None, :, None] * x[:, :, None, None],
    lambda x: x.T[::-1].T * x,
    lambda x: lax.scan(lambda y, _: (y * x + y[:, ::-1], y[:, 0]), x, length=3),
]


@FEW
@given(
    st.lists(st.sampled_from(SHORT_ROWS), min_size=1, max_size=3),
    st.sampled_from([67, 37]),
    st.sampled_from([3, 9, 2]),
    REALS,
    FACTORS,
)
def test_transpose_narrow(check, steps, rows, width, dtype, kind):
    check_steps(check, "transpose-narrow", steps, [rows, width], dtype, kind)


@pytest.mark.parametrize("action", ["split-narrow", "transpose-narrow"])
@pytest.mark.parametrize("dtype", ["complex64", "bfloat16"])
def test_moves_keep_every_bit_beside_an_empty_array(check, action, dtype):
    def function(x, empty):
        return jnp.concatenate([-x[::-1], -empty]), -empty

    arrays = array([40, 3], dtype, "hostile"), array([0, 3], dtype)
    check([action], function, *arrays, rule=Rule.BITS)


@FEW
@given(
    st.sampled_from(
        [
            jnp.sort,
            lambda x, axis: jnp.argsort(x, axis, descending=True),
            lambda x, axis: lax.sort((x, x * x, jnp.flip(x)), axis, num_keys=1),
            lambda x, axis: lax.sort((x, jnp.flip(x)), axis, num_keys=2),
        ]
    ),
    st.tuples(LONG, LONG),
    st.integers(0, 1),
    KEYS,
)
def test_pack_sort(check, sort, shape, axis, dtype):
    # The signs of zeros, which compare equal, keep their order too.
    x = array(shape, dtype, "hostile")
    check(["pack-sort"], lambda x: (sort(x, axis), jnp.sort(x[::-1], axis)), x, rule=Rule.BITS)


@FEW
@given(
    st.sampled_from([jnp.argmax, jnp.argmin]),
    st.tuples(st.sampled_from([67, 5]), st.sampled_from([131, 2])),
    st.integers(0, 1),
    KEYS,
    TERMS | st.just("hostile"),
    st.sampled_from([[], ["fuse-reduce"]]),
)
def test_pack_argmax(check, find, shape, axis, dtype, kind, others):
    x = array(shape, dtype, kind)
    if dtype in FLOATS:
        x[-1], x[:, -1] = -np.inf, np.where(x[:, -1] < 0, -0.0, 0.0)
    check(["pack-argmax", *others], lambda x: find(x, axis), x)


@FEW
@given(st.data(), st.sampled_from([lax.max, lax.add]), NATIVE | st.sampled_from(INTEGERS), TERMS)
def test_expand_window(check, data, combine, dtype, kind):
    def each_axis(*values):
        return tuple(data.draw(st.sampled_from(values)) for _ in range(2))

    compared = combine is lax.max or dtype == "float16"
    x = array(each_axis(12, 7), dtype, "hostile" if compared else kind, compared)
    window = data.draw(st.sampled_from([(2, 2), (3, 1), (1, 2), (3, 3)]))
    strides, spread, padding = each_axis(1, 2), each_axis(1, 2), each_axis((0, 0), (1, 2))
    least = -np.inf if dtype in FLOATS else np.iinfo(dtype).min
    start, combine = np.array(least if compared else 0, x.dtype), lax.max if compared else lax.add

    def pool(x):
        return lax.reduce_window(x, start, combine, window, strides, padding, None, spread)

    check(["expand-window"], pool, x)


@FEW
@given(st.sampled_from([(2, 2), (3, 1), (1, 2)]), NATIVE, st.booleans())
def test_expand_the_gradient_of_a_window(check, window, dtype, has_ties):
    def function(x):
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID"), x
        )
        return back(jnp.arange(pooled.size, dtype=x.dtype).reshape(pooled.shape))

    check(["expand-window"], function, array([12, 6], dtype, "special" if has_ties else "hostile"))


def test_a_kernel_does_not_overwrite_what_it_reads_through_a_barrier(check):
    def step(x):
        gaps = x[:, None] - x
        kernel = jnp.exp(-jnp.square(gaps).sum(-1))
        return x + 0.01 * (kernel @ x + (kernel[..., None] * gaps).sum(1))

    x = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    check(["split-narrow", "fuse-reduce"], lambda x: step(step(x)), x, rule=Rule.CLOSE)


def pairs(x, y):
    return x[:, None] * y[None]


BLOCKED = [
    lambda x, y: pairs(x, y).sum(1, dtype=x.dtype),
    lambda x, y: (pairs(x, y).max((1, 2)), pairs(x, y).min(0)),
    lambda x, y: (pairs(x, y) * pairs(x, y).max(0)).max((0, 1)),
    lambda x, y: jnp.where(jnp.tri(len(x), len(y), dtype=bool), pairs(x, y)[..., 0], y[:, 0]).max(
        1
    ),
    lambda x, y: (pairs(x, x)[..., 0] * pairs(x, x).max(2).T).max(1),
    lambda x, y: jnp.maximum(x @ y.T, y[:, 0]) @ y,
    lambda x, y: jnp.maximum(x @ y.T, y[:, 0]).T @ x,
]


@MORE
@given(
    st.sampled_from(BLOCKED),
    st.sampled_from([211, 256, 307]),
    st.sampled_from([163, 512]),
    st.sampled_from([3, 1]),
    REALS,
    TERMS,
    st.lists(st.sampled_from(["split-narrow", "fuse-reduce", "one-kernel"]), unique=True),
)
def test_block(check, function, rows, columns, width, dtype, kind, others):
    if function is BLOCKED[0]:
        x = array([rows, width], dtype, kind)
    else:
        x = array([rows, width], dtype, "whole" if function in BLOCKED[5:] else "hostile", True)
    check(["block", *others], function, x, array([columns, width], dtype, compared=True))


def test_blocks_of_bytes_wrap_where_the_library_would_saturate(check):
    x = array([256, 3], "int8", "hostile")
    check(["block", "split-narrow"], BLOCKED[4], x, x)


def test_blocks_need_a_fraction_of_the_memory(worker, tmp_path):
    def forces(x):
        gaps = x[:, None] - x
        pulls = gaps * jnp.exp(-(gaps**2).sum(-1, keepdims=True))
        return pulls.sum(1), pulls.max(0)

    actions, x = ["block", "generate-reduce"], array([1000, 3], "float32")
    assert share_of_memory(worker, tmp_path, actions, forces, x) < 0.1


@pytest.mark.parametrize(
    ("action", "dtypes"),
    [("generate-reduce", WIDE), ("fuse-reduce", WIDE | st.sampled_from(INTEGERS + COMPLEX))],
    ids=["generate-reduce", "fuse-reduce"],
)
@examples(4)
@given(
    st.data(),
    st.sampled_from([jnp.sum, jnp.max, jnp.min]),
    st.tuples(st.just(67), st.sampled_from([131, 64]), st.sampled_from([3, 1])),
    st.sampled_from([0, 1, (0, 1), (1, 2), None]),
    TERMS,
)
def test_who_reduces(check, action, dtypes, data, reduce, shape, axes, kind):
    dtype = data.draw(dtypes)
    reduce = jnp.sum if dtype in COMPLEX else reduce
    compared = reduce is not jnp.sum
    x = array(shape, dtype, "hostile" if compared else kind, compared)
    check([action], lambda x, y: reduce(x * y, axes), x, array(shape, dtype, compared=compared))


@pytest.mark.parametrize(
    "action",
    [
        "split-narrow",
        "transpose-narrow",
        "generate-reduce",
        "fuse-reduce",
        "block",
        "no-library-reduce",
    ],
)
def test_a_maximum_over_a_nan_is_nan_or_the_largest_number(check, action):
    numbers = np.random.default_rng(0)
    x = sprinkle(numbers, numbers.normal(size=(20, 3000, 3)).astype(np.float32), [np.nan], 300)

    def right(x):
        return [(x * abs(x)).max(1), np.nanmax(x * abs(x), 1)]

    check([action], lambda x: (x * abs(x)).max(1), x, right=right)


@FEW
@given(st.integers(2, 5), st.integers(2, 3), st.sampled_from(["SAME", "VALID"]))
def test_reorder_the_gradient_of_a_transposed_convolution(check, taps, stride, padding):
    def gradient(x, w):
        return jax.grad(lambda w: (lax.conv_transpose(x, w, (stride,) * 2, padding) ** 2).sum())(w)

    arrays = array((2, 5, 4, 3), "float32"), array((taps, taps, 3, 2), "float32")
    check(["reorder-convolution"], gradient, *arrays, rule=Rule.CLOSE)


@pytest.mark.parametrize("action", ["reorder-convolution", "unroll"])
@pytest.mark.parametrize("spread", [1, 2])
def test_a_cropping_convolution_stays_right_when_a_library_gets_it(check, action, spread):
    def function(xs, w):
        return lax.map(
            lambda x: lax.conv_general_dilated(x, w, (1, 1), [(0, 0), (-1, 1)], (1, spread)), xs
        )

    check(
        [action],
        function,
        array((3, 2, 4, 7, 6), "float32"),
        array((6, 4, 3, 2), "float32"),
        right=lambda xs, w: [],
    )


def test_a_long_sum_keeps_its_tree_beside_a_fused_one(check):
    def function(long, short):
        return jnp.where(long > 0, long, 0).astype(jnp.complex64).sum(), short.sum(1)

    arrays = np.full(900_000, 0.1, np.float32), array([99, 99], "float32")
    check(["fuse-reduce"], function, *arrays, rule=Rule.CLOSE)


@pytest.mark.parametrize("action", ["materialize", "materialize-parts", "duplicate"])
@examples(3)
@given(st.sampled_from([17, 33]), st.sampled_from([*FLOATS, "int32"]))
def test_where_values_are_kept(check, action, size, dtype):
    def function(x, y):
        shared = lax.div(*jnp.broadcast_arrays(x[:, None], y))
        joined = jnp.concatenate([shared * y, -shared[:, 1:]], 1)
        return joined * joined, shared * x[:, None]

    dtype = "float16" if (action, dtype) == ("duplicate", "bfloat16") else dtype
    arrays = array([size], dtype, "hostile"), array([300], dtype, "hostile")
    check([action], function, *arrays, rule=Rule.BITS)


@FEW
@given(st.sampled_from([40, 9]), st.sampled_from([17, 33]), REALS)
def test_read_before_update(check, rows, width, dtype):
    def sweep(x):
        return lax.fori_loop(0, rows, lambda i, x: x.at[i].set(x[i - 1] * x[(i + 2) % rows]), x)

    check(["read-before-update"], sweep, array([rows, width], dtype, "hostile"), rule=Rule.BITS)


@examples(4)
@given(st.sampled_from([70, 33]), WIDE | st.sampled_from(["int32", "uint64", *COMPLEX]), TERMS)
def test_one_kernel(check, size, dtype, kind):
    def function(x, matrix):
        def step(i, x):
            x = x.at[jnp.arange(size) // 2].add(x * (i % 2).astype(x.dtype))
            spread = (x[:, None] * matrix).sum(1, dtype=x.dtype)
            return lax.cond(i % 3 == 0, lambda: (matrix[:2] @ matrix)[0] + 0 * spread, lambda: x)

        return lax.fori_loop(1, 21, step, x)

    check(["one-kernel"], function, array([size], dtype, kind), array([size, size], dtype))
