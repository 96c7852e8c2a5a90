"""Inference and learning in state-space models, with Dynamax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants((1, f64), (32, f32))
def kalman_smoother(tracks: int, real: Any) -> Call:
    """Smooths the noisy positions of objects that move at a nearly constant velocity."""
    from dynamax.linear_gaussian_ssm.inference import lgssm_smoother, make_lgssm_params

    dtype = real().dtype

    def smooth(dynamics: Any, positions: Any) -> Any:
        params = make_lgssm_params(
            jnp.zeros(4), jnp.eye(4), dynamics, 0.01 * jnp.eye(4), jnp.eye(2, 4), jnp.eye(2)
        )
        out = lgssm_smoother(params, positions)
        return out.marginal_loglik, out.smoothed_means, out.smoothed_covariances

    positions = 0.1 * normal(0, tracks, 500, 2, dtype=dtype).cumsum(1).cumsum(1) + normal(
        1, tracks, 500, 2
    )
    return jax.vmap(smooth, (None, 0)), (np.eye(4) + np.eye(4, k=2)).astype(dtype), positions


@variants(())
def hmm_em() -> Call:
    """Five rounds of expectation maximisation on a hidden Markov model with Gaussian emissions."""
    from dynamax.hidden_markov_model import GaussianHMM

    def fit(means: Any, sequences: Any) -> Any:
        model = GaussianHMM(8, 4)
        params, properties = model.initialize(
            initial_probs=jnp.full(8, 1 / 8),
            transition_matrix=0.6 * jnp.eye(8) + 0.05,
            emission_means=means,
            emission_covariances=jnp.tile(jnp.eye(4), (8, 1, 1)),
        )

        def improve(carry: Any, _: Any) -> Any:
            params, state = carry
            stats, likelihoods = jax.vmap(model.e_step, (None, 0))(params, sequences)
            return model.m_step(params, properties, stats, state), likelihoods.sum()

        start = params, model.initialize_m_step_state(params, properties)
        (params, _), likelihoods = jax.lax.scan(improve, start, length=5)
        return params, likelihoods

    means = 2 * normal(0, 8, 4)
    sequences = means[classes(1, 8, 16, 50).repeat(10, 1)] + normal(2, 16, 500, 4)
    return fit, means + 0.5 * normal(3, 8, 4), sequences


@variants(())
def extended_kalman() -> Call:
    """The gradient of an extended Kalman filter's likelihood, for a noisy oscillator."""
    from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, extended_kalman_filter

    def likelihood(rates: Any, readings: Any) -> Any:
        def advance(z: Any) -> Any:
            return z + 0.02 * jnp.stack([z[1], rates[0] * (1 - z[0] ** 2) * z[1] - rates[1] * z[0]])

        params = ParamsNLGSSM(
            jnp.array([2.0, 0.0]),
            jnp.eye(2),
            advance,
            1e-3 * jnp.eye(2),
            lambda z: z[:1],
            0.1 * jnp.eye(1),
        )
        return extended_kalman_filter(params, readings).marginal_loglik

    readings = 2 * np.cos(0.02 * np.arange(1000, dtype=np.float32))[:, None] + 0.3 * normal(
        0, 1000, 1
    )
    return jax.value_and_grad(likelihood), np.array([0.3, 1.0], np.float32), readings


APPLICATIONS: list[Family] = [kalman_smoother, hmm_em, extended_kalman]
