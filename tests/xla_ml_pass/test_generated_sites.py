"""The rewrites whose sites the campaign generates, on a few of those programs each."""

from random import Random

import numpy as np
import pytest
from programs import ONLY_IN_JAX, SITE_MAKERS
from rewrite_checks import check_rewrites, saved_call

SEEDS = range(4)
# What a policy would often take after it, and which must stand beside it.
FOLLOWERS = ["materialize", "few-kernels"]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("action", SITE_MAKERS)
def test_the_result_is_stock_xlas(worker, action, seed):
    make = SITE_MAKERS[action]
    part = make(Random(seed), np.random.default_rng(seed))
    runtime = "xla" if seed % 2 and make is not ONLY_IN_JAX else "jax"
    actions = [action, *FOLLOWERS[: seed // 2 * 2]]
    check_rewrites(worker, runtime, actions, part.function, *part.arguments, rule=part.rule)


@pytest.mark.parametrize(
    ("first", "then"), [("few-kernels", "hoist-dots"), ("skip=fusion-wrapper", "select-ranks")]
)
def test_a_later_step_makes_nothing_that_an_earlier_one_rules_out(worker, tmp_path, first, then):
    part = SITE_MAKERS[then](Random(0), np.random.default_rng(0))
    subject = saved_call(tmp_path, part.function, *part.arguments)
    assert worker.outputs(subject, (first, then)) == worker.outputs(subject, (then,))
