"""The rewrites for memory: a batch in parts, and the order of kernels."""

import json

import jax
import jax.numpy as jnp
import pytest
from helpers import Host, fanned, opt, plan_of
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from jax import lax
from rewrite_checks import (
    FEW,
    INTEGERS,
    TERMS,
    array,
    check_rewrites,
    plan_for,
    saved_call,
    share_of_memory,
    types,
)

from xla_ml.compiler.messages import Timer

ORDER = ["run-early", "run-late", "run-again"]


def hidden(x, w):
    return jnp.maximum(x @ w, 1)


def pooled_convolution(x, w):
    y = lax.conv(x.reshape(len(x), 1, 4, 4), w[:3].T[:64, None, None, :], (1, 1), "SAME")
    y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return jnp.sum(y * y)


BATCHED = [
    lambda x, w: hidden(x, w) @ w.T,
    lambda x, w: (hidden(x, w).T @ x, hidden(x, w).max(1)),
    lambda x, w: (hidden(x, w) * hidden(x, w).max(0)).max(1),
    lambda x, w: (hidden(x, w)[:, ::-1].reshape(-1, 16) * w[:, 0]).reshape(len(x), -1) @ w.T,
    lambda x, w: jnp.pad(hidden(x, w) * jnp.arange(len(x), dtype=x.dtype)[:, None], 1)[1:, :9],
    lambda x, w: (w.T[x.astype(jnp.int32)] * x[..., None]).max(2) * jnp.flip(x, 0),
    lambda x, w: lax.fori_loop(0, 2, lambda _, x: jnp.minimum(hidden(x, w) @ w.T, 2), x),
]


@pytest.mark.parametrize("action", ["split-batch", "halve-batch"])
@FEW
@given(st.sampled_from(BATCHED), st.sampled_from([64, 96]), types(*INTEGERS), TERMS)
def test_a_batch_in_parts(check, action, function, rows, dtype, kind):
    # In bf16 this one is a library call that rounds, which stays whole.
    assume(dtype != "bfloat16" or function is not BATCHED[-2])
    # The others take maxima over what they are given, or multiply it by itself.
    x = array([rows, 16], dtype, kind if function is BATCHED[0] else "whole")
    check([action], function, x, array([16, 160], dtype))


@pytest.mark.parametrize(("action", "rows"), [("split-batch", 1), ("halve-batch", 0)])
def test_a_batch_that_has_no_parts(worker, tmp_path, action, rows):
    arrays = array([rows, 16], "float32"), array([16, 160], "float32")
    assert not plan_for(worker, saved_call(tmp_path, BATCHED[0], *arrays), [action])


LOSSES = [lambda x, w: jnp.square(x @ w).sum(1) @ x[:, 0], pooled_convolution]
BATCH = array([256, 16], "float32"), array([16, 160], "float32")


@pytest.mark.parametrize("loss", LOSSES)
def test_gradients_add_up_over_the_parts(check, loss):
    check(["split-batch"], jax.value_and_grad(loss, 1), *BATCH)


@pytest.mark.parametrize("loss", LOSSES)
def test_parts_need_a_fraction_of_the_memory(worker, tmp_path, loss):
    gradient = jax.value_and_grad(loss, 1)
    assert share_of_memory(worker, tmp_path, ["split-batch"], gradient, *BATCH) < 1 / 3


def chain(x, w):
    layers = [x]
    for _ in range(3):
        layers.append(jnp.minimum(layers[-1] @ w, 2))
    x = lax.fori_loop(0, 3, lambda i, y: y.at[i % len(y)].set(y[0] * layers[1][0]), layers[-1])
    return [(x := jnp.minimum(x @ w, 2) * layer).max(0) for layer in layers[::-1]]


@pytest.mark.parametrize("action", ORDER)
@settings(max_examples=4)
@given(
    st.lists(st.tuples(st.sampled_from(ORDER), st.integers(0, 20)), min_size=6, max_size=30),
    st.sampled_from(["float32", "float64", *INTEGERS]),
    st.sampled_from([[], ["scheduler=memory"], ["materialize"]]),
)
def test_any_order_keeps_the_result(worker, action, decisions, dtype, others):
    """In our own XLA alone, since an order does not reach JAX."""
    steps = [action, *(f"{other}@{site}" for other, site in decisions), *others]
    check_rewrites(worker, "xla", steps, chain, array([33, 9], dtype), array([9, 9], dtype))


def temporaries(hlo, *flags):
    record = json.loads(opt(*flags, "--measure", "--measure_secs=0.001", hlo=hlo).stdout)
    assert record["outputs_agree"]
    return record["optimized"]["temp_bytes"] / record["stock"]["temp_bytes"]


def test_an_order_holds_in_stock_xlas_back_end():
    hlo = fanned()
    assert temporaries(hlo, "--actions=run-late") < 0.6
    lowered = opt("--actions=run-late", hlo=hlo).stdout
    assert "control-predecessors" in lowered
    assert (
        "control-predecessors" not in opt("--actions=run-late", "--stage=rewritten", hlo=hlo).stdout
    )


def test_a_kernel_that_runs_again_frees_its_buffer():
    hlo = fanned(last="ab")
    assert temporaries(hlo, "--actions=run-late") > 0.9
    assert temporaries(hlo, "--actions=run-again@0,run-late@1") < 0.6


def test_a_host_orders_kernels_and_its_plan_replays(tmp_path):
    hlo = fanned()
    host = Host(tmp_path, ["run-late"] * 40)
    plan = plan_of(tmp_path, host.flag, "--at_sites", "--objective=memory", hlo=hlo)
    assert plan and all(step.startswith("run-late@") for step in plan)
    assert temporaries(hlo, f"--actions={','.join(plan)}") < 0.6


def test_temporaries_are_counted_without_generating_code(worker, save):
    module = save(fanned(last="ab"))
    for plan in (), ("scheduler=memory",), ("run-again@0", "run-late"), ("split-batch",):
        counted = worker.predict(module, plan, counts_memory=True).temp_bytes
        built = worker.measure(module, plan, Timer(0, 1)).optimized.temp_bytes
        assert counted == built
