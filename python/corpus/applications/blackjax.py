"""Markov chain and sequential Monte Carlo samplers from BlackJAX."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants(())
def nuts_logistic() -> Call:
    """Warms up NUTS on a Bayesian logistic regression, and then draws from it."""
    import blackjax

    def infer(key: Any, start: Any, x: Any, signs: Any) -> Any:
        def density(w: Any) -> Any:
            return jax.nn.log_sigmoid(signs * (x @ w)).sum() - w @ w / 2

        first, second = jax.random.split(key)
        (state, tuned), _ = blackjax.window_adaptation(blackjax.nuts, density).run(
            first, start, 100
        )
        sampler = blackjax.nuts(density, **tuned)

        def draw(state: Any, key: Any) -> Any:
            state, _ = sampler.step(key, state)
            return state, state.position

        return jax.lax.scan(draw, state, jax.random.split(second, 100))[1]

    x = normal(0, 1000, 25)
    signs = np.sign(x @ normal(1, 25) + 4 * normal(2, 1000))
    return infer, random_key(), np.zeros(25, np.float32), x, signs


@variants((1, f64), (16, f32))
def hmc_volatility(chains: int, real: Any) -> Call:
    """Chains of Hamiltonian Monte Carlo over the latent volatility of a series of returns."""
    import blackjax
    from jax.scipy import stats

    dtype = real().dtype

    def chain(key: Any, start: Any, returns: Any) -> Any:
        def density(h: Any) -> Any:
            prior = stats.norm.logpdf(h[1:], 0.95 * h[:-1], 0.3).sum() + stats.norm.logpdf(h[0])
            return prior + stats.t.logpdf(returns, 5.0, scale=jnp.exp(h / 2)).sum()

        sampler = blackjax.hmc(density, 0.03, jnp.ones(500), 16)

        def draw(state: Any, key: Any) -> Any:
            state, info = sampler.step(key, state)
            return state, (state.position, info.acceptance_rate)

        return jax.lax.scan(draw, sampler.init(start), jax.random.split(key, 40))[1]

    keys = np.stack([random_key(i) for i in range(chains)])
    return (
        jax.vmap(chain, (0, 0, None)),
        keys,
        0.2 * normal(0, chains, 500, dtype=dtype),
        normal(1, 500, dtype=dtype),
    )


@variants(())
def tempered_smc() -> Call:
    """Adaptively tempered sequential Monte Carlo for the means of a Gaussian mixture."""
    import blackjax
    from blackjax.smc import extend_params, resampling

    def infer(key: Any, particles: Any, data: Any) -> Any:
        def likelihood(means: Any) -> Any:
            return jax.nn.logsumexp(-((data[:, None] - means) ** 2) / 2, 1).sum()

        settings = extend_params(
            {"step_size": 0.05, "inverse_mass_matrix": jnp.ones(3), "num_integration_steps": 5}
        )
        sampler = blackjax.adaptive_tempered_smc(
            lambda means: -means @ means / 18,
            likelihood,
            blackjax.hmc.build_kernel(),
            blackjax.hmc.init,
            settings,
            resampling.systematic,
            0.5,
            num_mcmc_steps=2,
        )

        def temper(carry: Any) -> Any:
            key, step_key = jax.random.split(carry[0])
            return key, sampler.step(step_key, carry[1])[0]

        start = key, sampler.init(particles)
        return jax.lax.while_loop(lambda c: c[1].tempering_param < 1, temper, start)[1].particles

    data = normal(1, 100) + 3 * (classes(2, 3, 100) - 1).astype(np.float32)
    return infer, random_key(), 3 * normal(0, 500, 3), data


APPLICATIONS: list[Family] = [nuts_logistic, hmc_volatility, tempered_smc]
