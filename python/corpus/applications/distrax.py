"""Distrax: distributions and bijectors."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn, initial_weights, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants(())
def mixture_density_training() -> Call:
    """An Adam step of a network that predicts a mixture of Gaussians."""
    import distrax
    import haiku as hk
    import optax

    components, outputs = 10, 4

    @hk.without_apply_rng
    @hk.transform
    def loss(x: Any, y: Any) -> Any:
        head = hk.nets.MLP([128, 128, components * (1 + 2 * outputs)], activation=jnp.tanh)(x)
        logits, means, scales = jnp.split(
            head.reshape(len(x), components, -1), [1, 1 + outputs], -1
        )
        mixture = distrax.MixtureSameFamily(
            distrax.Categorical(logits=logits[..., 0]),
            distrax.MultivariateNormalDiag(means, jax.nn.softplus(scales) + 1e-3),
        )
        return -mixture.log_prob(y).mean()

    random = seeded()
    y = drawn(random, 2048, outputs)
    x = np.sin(y @ drawn(random, outputs, 8))
    return train_step(loss.apply, optax.adam(1e-3), initial_weights(loss.init, x, y), x, y)


@variants((f64,))
def gaussian_mixture_em(real: Any) -> Call:
    """Ten rounds of expectation maximisation of a mixture with full covariances."""
    import distrax

    components, width = 8, 16

    def fit(means: Any, x: Any) -> Any:
        def improve(state: Any, _: None) -> Any:
            weights, means, covariances = state
            parts = distrax.MultivariateNormalFullCovariance(means, covariances)
            joint = parts.log_prob(x[:, None]) + jnp.log(weights)
            shares = distrax.Categorical(logits=joint).probs
            counts = shares.sum(0)
            means = shares.T @ x / counts[:, None]
            offsets = x[:, None] - means
            covariances = jnp.einsum("nk,nki,nkj->kij", shares / counts, offsets, offsets)
            state = counts / len(x), means, covariances + 1e-6 * jnp.eye(width)
            return state, jax.nn.logsumexp(joint, -1).mean()

        start = (
            jnp.ones(components) / components,
            means,
            jnp.tile(jnp.eye(width), (components, 1, 1)),
        )
        return jax.lax.scan(improve, start, length=10)

    random = seeded()
    x = random.randn(components, width)[np.arange(2000) % components] + random.randn(2000, width)
    return fit, x[:components].copy(), x


APPLICATIONS: list[Family] = [mixture_density_training, gaussian_mixture_em]
