"""Programs just outside what each of our rewrites takes."""

import jax
import jax.numpy as jnp
import pytest
from jax import lax
from rewrite_checks import (
    array,
    has_fired,
    plan_for,
    saved_call,
)


def looped(trips):
    return lambda x: lax.fori_loop(0, trips, lambda _, x: jnp.sin(x), x)


def convolved(x):
    return lax.conv(x, x[:1, :, :3], (1,), "SAME")


def wave_gradient(x):
    """Its transposed updates are gathers of one slice, which XLA expands into loops."""

    def step(fields, _):
        e, h = fields
        h = h.at[:-1].add(jnp.diff(e, axis=0))
        return (e.at[1:, 1:].add(x[1:, 1:] * jnp.diff(h, axis=0)[:, 1:]), h), e[5].sum()

    return lax.scan(step, (x, x), length=20)[1].sum()


def pooled(window):
    return lambda x: lax.reduce_window(x, 0.0, lax.add, window, (1, 1), "VALID")


@pytest.mark.parametrize(
    ("action", "function", "shape", "dtype"),
    [
        ("expand-convolution", convolved, (2, 44, 9), "float32"),
        ("expand-convolution", convolved, (2, 0, 9), "float32"),
        ("expand-dot", lambda x: x @ x.T, (5, 11), "float32"),
        ("expand-dot", lambda x: x @ x.T, (5, 0), "float32"),
        ("swap-dot", lambda x: x @ x[0], (17, 33), "float32"),
        ("scan-in-loop", lax.cumsum, (33, 5), "bfloat16"),
        ("scan-in-loop", lax.cumsum, (9000,), "float32"),
        ("scan-in-loop", lax.cumsum, (33, 0), "float32"),
        ("unroll", looped(13), (17,), "float32"),
        ("unroll", looped(0), (17,), "float32"),
        ("split-narrow", jnp.sin, (40, 5), "float32"),
        ("split-narrow", jnp.sin, (0, 3), "float32"),
        ("transpose-narrow", jnp.sin, (67, 17), "float32"),
        ("transpose-narrow", jnp.sin, (0, 3), "float32"),
        ("pack-sort", jnp.sort, (5, 17), "float64"),
        ("pack-sort", jnp.sort, (5, 17), "complex64"),
        ("pack-sort", jnp.sort, (5, 0), "float32"),
        ("pack-argmax", jnp.argmax, (67,), "int64"),
        ("expand-window", pooled((4, 7)), (12, 12), "float32"),
        ("expand-window", pooled((2, 2)), (12, 12), "bfloat16"),
        ("expand-window", pooled((2, 2)), (12, 0), "float32"),
        ("block", lambda x: (x[:, None] * x[None]).sum(1), (9, 3), "float32"),
        ("generate-reduce", lambda x: x.sum(1), (67, 131), "int32"),
        ("fuse-reduce", lambda x: x.sum(1), (2, 9000), "float32"),
        ("fuse-reduce", lambda x: x.sum(1), (0, 131), "float32"),
        ("materialize", lambda x: jnp.sin(x) * 2, (17, 300), "float32"),
        ("one-kernel", looped(0), (17,), "float32"),
        ("block-lanes", jax.grad(wave_gradient), (200, 200), "float32"),
    ],
)
def test_where_a_rewrite_declines(worker, tmp_path, action, function, shape, dtype):
    subject = saved_call(tmp_path, function, array(shape, dtype))
    assert not has_fired(action, plan_for(worker, subject, [action]))
