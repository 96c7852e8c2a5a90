"""A float that a program compares with itself must be computed once."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import opt
from rewrite_checks import plan_for, saved_call

# No batch can be split along an axis of 11 or 307.
X, W = (np.random.default_rng(0).uniform(size=s).astype("float32") for s in [(304, 11), (11, 307)])


def distances(x, w):
    return jnp.square(x[:, :, None] - w).sum(1)


def gradient_of(reduce):
    return jax.grad(lambda x, w: reduce(jnp.exp(-distances(x, w))).sum(), 1)


@pytest.mark.parametrize("action", ["block", "split-batch", "halve-batch", "duplicate"])
def test_no_rewrite_copies_the_terms_of_a_maximum_for_its_gradient(worker, tmp_path, action):
    def sites(reduce):
        return plan_for(worker, saved_call(tmp_path, gradient_of(reduce), X, W), [action])

    assert len(sites(lambda d: d.max(0))) < len(sites(lambda d: jnp.square(d.sum(0))))


def test_nor_those_of_a_threshold_from_a_sort(worker, tmp_path):
    def among_nearest(x, w):
        d = distances(x, w)
        return (d <= jnp.sort(d, 1)[:, 4:5]).sum(0)

    assert not plan_for(worker, saved_call(tmp_path, among_nearest, X, W), ["block"])


def test_a_batch_is_split_where_each_part_has_its_own_maxima(worker, tmp_path):
    subject = saved_call(tmp_path, gradient_of(lambda d: d.max(1)), X, W)
    assert plan_for(worker, subject, ["split-batch"])


def test_each_minimum_finds_its_term_under_a_plan_for_memory(worker, tmp_path):
    def found(x, w):
        d = distances(x, w)
        return (d == d.min(0)).any(0)

    subject = saved_call(tmp_path, found, X, W)
    plan = plan_for(worker, subject, ["halve-batch", "generate-reduce@2"])
    assert all(worker.outputs(subject, plan)[0])


def test_a_setting_at_a_site_gives_the_terms_of_a_maximum_a_buffer(tmp_path):
    def buffers(function):
        path = saved_call(tmp_path, function, X, W[0]).path
        text = opt(path, "--actions=no-llvm-unrolling@2", "--stage=rewritten").stdout
        return text.count("f32[304,11]{1,0} add-dependency")

    assert buffers(lambda x, w: (y := x * w[:11] + x * x) == y.max(0)) == 1
    assert buffers(lambda x, w: x * w[:11] + x * x == x.max(0)) == 0


def test_an_expanded_dot_that_is_compared_with_itself_keeps_its_buffer(tmp_path):
    def buffers(function):
        path = saved_call(tmp_path, function, X[:, :3], W[:3]).path
        text = opt(path, "--actions=expand-dot", "--stage=rewritten").stdout
        return text.count("f32[304,307]{1,0} add-dependency")

    assert buffers(lambda x, w: (y := x @ w) == jnp.maximum(y, 0.5)) == 1
    assert buffers(lambda x, w: x @ w > 0.5) == 0
