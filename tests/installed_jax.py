"""What a JAX user does, as a script for an environment that has only xla-ml[jax]."""

import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np

import xla_ml.jax

warnings.simplefilter("error", xla_ml.jax.FallbackWarning)


def density(points):
    gaps = points[:, None] - points
    return jnp.exp(-jnp.square(gaps).sum(-1)).mean(1)


points = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
expected = jax.jit(density)(points)
for options in ({}, {"validate": True}, {"objective": "memory"}, {"tune": 5}):
    fast = xla_ml.jax.jit(density, **options)
    np.testing.assert_allclose(fast(points), expected, rtol=1e-4)
    assert fast.explain(points).plan, options
assert "as fast" in str(xla_ml.jax.jit(density).profile(points))
assert "tensorflow" not in sys.modules
