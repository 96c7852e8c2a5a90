"""Each of our rewrites against stock XLA's result, over odd shapes, types and values."""

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from jax import lax
from rewrite_checks import FEW, FLOATS, INTEGERS, NUMBERS, SIZES, SPECIALS, TYPES, array, is_wide


@settings(max_examples=30)
@given(st.data(), NUMBERS, SPECIALS)
def test_expand_convolution(check, data, dtype, specials):
    def each_axis(*values):
        return tuple(data.draw(st.sampled_from(values)) for _ in range(rank))

    rank, groups = data.draw(st.integers(1, 2)), data.draw(st.sampled_from([1, 1, 3]))
    depth, features = data.draw(st.integers(1, 2)), groups if groups > 1 else data.draw(SIZES)
    image = (data.draw(st.sampled_from([2, 1, 0])), groups * depth, *each_axis(9, 4, 1))
    kernel = (features, depth, *each_axis(3, 2, 1))
    options = (
        each_axis(1, 2),
        each_axis((1, 1), (0, 0), (2, -1)),
        each_axis(1, 1, 2),
        each_axis(1, 2),
    )
    # For other types, stock XLA lets a NaN leak from one group into the others.
    specials &= groups == 1 or dtype == "float32"
    last = data.draw(st.booleans())

    def convolve(x, w):
        y = lax.conv_general_dilated(x, w[..., ::-1], *options, feature_group_count=groups)
        return jnp.moveaxis(y, 1, -1) if last else y

    check(
        ["expand-convolution"], convolve, array(image, dtype, specials), array(kernel, dtype, False)
    )


@FEW
@given(
    st.sampled_from(["ik,kj", "bik,bkj", "ki,jk", "ibk,kbj", "ik,k", "bk,bkj"]),
    st.fixed_dictionaries({"b": SIZES, "i": SIZES, "j": SIZES, "k": st.integers(0, 10)}),
    NUMBERS,
    SPECIALS,
)
def test_expand_dot(check, formula, sizes, dtype, specials):
    sides = [array([sizes[axis] for axis in side], dtype, specials) for side in formula.split(",")]
    result = "".join(axis for axis in "bij" if axis in formula)
    check(["expand-dot"], lambda a, b: jnp.einsum(f"{formula}->{result}", a, b), *sides)


@FEW
@given(SIZES, SIZES, NUMBERS, SPECIALS)
def test_swap_dot(check, rows, columns, dtype, specials):
    arrays = [array(shape, dtype, specials) for shape in ((rows, columns), (rows,), (columns,))]
    check(["swap-dot"], lambda m, u, v: (m.T @ u, v @ m.T), *arrays, applies=min(rows, columns) > 1)


@FEW
@given(
    st.sampled_from([lax.cumsum, lax.cummax, lax.cummin]),
    st.lists(SIZES, min_size=1, max_size=3),
    st.integers(0, 2),
    st.booleans(),
    st.sampled_from(FLOATS + INTEGERS + ["complex64"]),
    SPECIALS,
)
def test_scan_in_loop(check, scan, shape, axis, reverse, dtype, specials):
    axis %= len(shape)
    scan = lax.cumsum if dtype == "complex64" else scan
    applies = shape[axis] > 1 and 0 not in shape and is_wide(dtype)
    x = array(shape, dtype, specials, compared=scan is not lax.cumsum)
    check(["scan-in-loop", "one-kernel"], lambda x: scan(x, axis, reverse), x, applies=applies)


@FEW
@given(st.integers(0, 13), st.integers(1, 3), SIZES, TYPES, SPECIALS)
def test_unroll(check, end, stride, size, dtype, specials):
    def function(x, key):
        def step(state):
            return state[0] + stride, jnp.where(state[0] % 2, jnp.roll(state[1], 1), x), ~state[2]

        state = lax.while_loop(lambda state: state[0] < end, step, (0, x[::-1], key))
        return state, jax.random.bits(key, (size,), jnp.uint32)

    check(["unroll"], function, array([size], dtype, specials), np.uint32([1, 2]), applies=size > 0)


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


@settings(max_examples=30)
@given(
    st.lists(st.sampled_from(NARROW), min_size=1, max_size=3),
    st.sampled_from([17, 40, 17, 1]),
    st.sampled_from([3, 2, 4, 1]),
    st.sampled_from(FLOATS + INTEGERS + ["bool", "float32"]),
    SPECIALS,
)
def test_split_narrow(check, steps, rows, width, dtype, specials):
    x = array([rows, width], dtype, specials, compared=NARROW[1] in steps or NARROW[-1] in steps)
    check(["split-narrow"], lambda x: [f(x) for f in steps], x)


SHORT_ROWS = [
    *NARROW,
    lambda x: jnp.einsum("nij,nj->ni", x[:, :, None] * x[:, None], x),
    lambda x: (x @ x[:2].T)[:, None, :, None] * x[:, :, None, None],
    lambda x: x.T[::-1].T * x,
    lambda x: lax.scan(lambda y, _: (y * x + y[:, ::-1], y[:, 0]), x, length=3),
]


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from(SHORT_ROWS), min_size=1, max_size=3),
    st.sampled_from([67, 37, 67, 1, 0]),
    st.sampled_from([3, 9, 2, 1]),
    st.sampled_from(FLOATS + INTEGERS + ["bool", "float32"]),
    SPECIALS,
)
def test_transpose_narrow(check, steps, rows, width, dtype, specials):
    x = array([rows, width], dtype, specials, compared=NARROW[1] in steps or NARROW[-1] in steps)
    steps = steps if rows > 1 else NARROW[:1]
    check(
        ["transpose-narrow"],
        lambda x: [f(x) for f in [NARROW[0], *steps]],
        x,
        applies=rows > 1 and width > 1,
    )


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
    st.tuples(SIZES, SIZES),
    st.integers(0, 1),
    TYPES,
    SPECIALS,
)
def test_pack_sort(check, sort, shape, axis, dtype, specials):
    def function(x):
        # The signs of zeros, which compare equal, keep their order too.
        return sort(x, axis), jnp.signbit(jnp.sort(x * x[::-1], axis).real.astype(jnp.float32))

    applies = dtype in ("float32", "int8", "uint32") and min(shape) > 1
    check(["pack-sort"], function, array(shape, dtype, specials), applies=applies)


@FEW
@given(
    st.sampled_from([jnp.argmax, jnp.argmin]),
    st.tuples(st.sampled_from([67, 5, 1]), st.sampled_from([131, 2, 1])),
    st.integers(0, 1),
    st.sampled_from(["float32", *FLOATS, *INTEGERS, "bool"]),
    SPECIALS,
    st.sampled_from([[], ["fuse-reduce"]]),
)
def test_pack_argmax(check, find, shape, axis, dtype, specials, others):
    x = array(shape, dtype, specials)
    if dtype in FLOATS:
        x[-1], x[:, -1] = -np.inf, np.where(x[:, -1] < 0, -0.0, 0.0)
    applies = dtype in ("float32", "int16") and shape[axis] > 1
    check(["pack-argmax", *others], lambda x: find(x, axis), x, applies=applies)


@FEW
@given(st.data(), st.sampled_from([lax.max, lax.add]), st.sampled_from(FLOATS + INTEGERS), SPECIALS)
def test_expand_window(check, data, combine, dtype, specials):
    def each_axis(*values):
        return tuple(data.draw(st.sampled_from(values)) for _ in range(2))

    x = array(each_axis(12, 7, 1, 0), dtype, specials, compared=combine is lax.max)
    window, strides, spread = each_axis(2, 3, 1), each_axis(1, 2), each_axis(1, 2)
    padding = each_axis((0, 0), (1, 2))
    least = -np.inf if dtype in FLOATS else np.iinfo(dtype).min
    start = np.array(least if combine is lax.max else 0, x.dtype)

    def pool(x):
        return lax.reduce_window(x, start, combine, window, strides, padding, None, spread)

    check(["expand-window"], pool, x)


@FEW
@given(st.sampled_from([(2, 2), (3, 1), (1, 2), (5, 2)]), st.sampled_from(FLOATS), SPECIALS)
def test_expand_the_gradient_of_a_window(check, window, dtype, specials):
    def function(x):
        pooled, back = jax.vjp(
            lambda x: lax.reduce_window(x, -jnp.inf, lax.max, window, window, "VALID"), x
        )
        return back(jnp.arange(pooled.size, dtype=x.dtype).reshape(pooled.shape))

    check(["expand-window"], function, array([12, 6], dtype, specials), applies=window[0] < 5)


def test_a_kernel_does_not_overwrite_what_it_reads_through_a_barrier(check):
    def step(x):
        gaps = x[:, None] - x
        kernel = jnp.exp(-jnp.square(gaps).sum(-1))
        return x + 0.01 * (kernel @ x + (kernel[..., None] * gaps).sum(1))

    x = np.random.default_rng(0).normal(size=(200, 2)).astype(np.float32)
    check(["split-narrow", "fuse-reduce"], lambda x: step(step(x)), x, applies=True)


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


@settings(max_examples=25)
@given(
    st.sampled_from(BLOCKED),
    st.sampled_from([211, 256, 307, 1]),
    st.sampled_from([163, 512]),
    st.sampled_from([3, 1]),
    st.sampled_from(FLOATS + INTEGERS + ["bool", "float32"]),
    SPECIALS,
    st.lists(st.sampled_from(["split-narrow", "fuse-reduce", "one-kernel"]), unique=True),
)
def test_block(check, function, rows, columns, width, dtype, specials, others):
    compared = function is not BLOCKED[0]
    arrays = (
        array([rows, width], dtype, specials, compared),
        array([columns, width], dtype, False, True),
    )
    check(["block", *others], function, *arrays, applies=rows > 1 and dtype == "float32")


def test_blocks_need_a_fraction_of_the_memory(check):
    def forces(x):
        gaps = x[:, None] - x
        pulls = gaps * jnp.exp(-(gaps**2).sum(-1, keepdims=True))
        return pulls.sum(1), pulls.max(0)

    measured = check(["block", "generate-reduce"], forces, array([1000, 3], "float32", False))
    assert measured["optimized"]["temp_bytes"] < measured["stock"]["temp_bytes"] / 10


@FEW
@given(
    st.sampled_from(["fuse-reduce", "generate-reduce"]),
    st.sampled_from([jnp.sum, jnp.max, jnp.min]),
    st.tuples(st.sampled_from([67, 1, 0]), st.sampled_from([131, 32]), st.sampled_from([3, 1])),
    st.sampled_from([0, 1, (0, 1), (1, 2), None]),
    TYPES,
    SPECIALS,
)
def test_who_reduces(check, action, reduce, shape, axes, dtype, specials):
    reduce = jnp.sum if 0 in shape or "complex" in dtype else reduce
    check(
        [action],
        lambda x: reduce(x * x, axes),
        array(shape, dtype, specials, reduce is not jnp.sum),
    )


def test_a_long_sum_keeps_its_tree_beside_a_fused_one(check):
    def function(long, short):
        return jnp.where(long > 0, long, 0).astype(jnp.complex64).sum(), short.sum(1)

    long = np.full(900_000, 0.1, np.float32)
    measured = check(
        ["fuse-reduce"], function, long, array([99, 99], "float32", False), applies=True
    )
    assert measured["largest_error"] < 1e-6


@FEW
@given(st.sampled_from(["materialize", "materialize-parts", "duplicate"]), SIZES, NUMBERS, SPECIALS)
def test_where_values_are_kept(check, action, size, dtype, specials):
    def function(x, y):
        shared = (x[:, None] * y) // 3 if dtype in INTEGERS else jnp.tanh(x[:, None] * y)
        joined = jnp.concatenate([shared * y, shared[:, 1:] + 1], 1)
        return joined * joined, shared * x[:, None]

    arrays = array([size], dtype, specials), array([300], dtype, False)
    check([action], function, *arrays, applies=size > 16 and dtype == "float32")


@FEW
@given(st.sampled_from([40, 7, 1]), SIZES, TYPES, SPECIALS)
def test_read_before_update(check, rows, width, dtype, specials):
    def sweep(x):
        return lax.fori_loop(0, rows, lambda i, x: x.at[i].set(x[i - 1] * x[(i + 2) % rows]), x)

    check(
        ["read-before-update"],
        sweep,
        array([rows, width], dtype, specials),
        applies=rows * width > 40,
    )


@FEW
@given(st.sampled_from([70, 33, 1, 0]), st.sampled_from([20, 1, 0]), NUMBERS, SPECIALS)
def test_one_kernel(check, size, trips, dtype, specials):
    def function(x, matrix):
        def step(i, x):
            x = x.at[jnp.arange(size) // 2].add(x * (i % 2).astype(x.dtype))
            spread = (x[:, None] * matrix).sum(1, dtype=x.dtype)
            return lax.cond(i % 3 == 0, lambda: (matrix[:2] @ matrix)[0] + 0 * spread, lambda: x)

        return lax.fori_loop(0, trips, step, x) if size else x

    arrays = array([size], dtype, specials), array([size, size], dtype, False)
    check(["one-kernel"], function, *arrays, applies=size > 1 and trips > 1 and dtype == "float32")
