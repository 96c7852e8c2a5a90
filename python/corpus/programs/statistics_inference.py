"""Inference with NumPyro and jax.scipy."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    converge,
    trajectory,
)
from xla_ml.corpus.programs.recipes import (
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64


def _robust_regression(x: Array, y: Array | None = None) -> None:
    import numpyro
    from numpyro import distributions

    slopes = numpyro.sample("slopes", distributions.Normal().expand(x.shape[1:]).to_event(1))
    scale = numpyro.sample("scale", distributions.HalfNormal(1.0))
    with numpyro.plate("rows", len(x)):
        numpyro.sample("y", distributions.StudentT(4.0, x @ slopes, scale), obs=y)


def _regression_data(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    rng = seeded()
    x = rng.randn(n, d)
    return x, x @ (0.1 * rng.randn(d)) + rng.standard_t(4, n)


@variants((50, 2, 20, f32), (2000, 20, 4, f32), (300, 8, 10, f64))
def no_u_turn_sampler(n: int, d: int, draws: int, real: Any) -> Call:
    """NumPyro's NUTS transitions on a robust regression."""
    from numpyro.infer.hmc import hmc
    from numpyro.infer.util import potential_energy

    def sample(start: Any, key: Array, x: Array, y: Array) -> Any:
        initialise, advance = hmc(lambda z: potential_energy(_robust_regression, (x, y), {}, z))
        fixed = {"adapt_step_size": False, "adapt_mass_matrix": False, "max_tree_depth": 6}
        state = initialise(start, 0, step_size=0.25 / n**0.5, rng_key=key, **fixed)
        return trajectory(lambda state, _: advance(state), state, None, draws).z

    start = {"slopes": np.zeros(d), "scale": np.zeros(())}
    return sample, start, np.array([0, 1], np.uint32), *_regression_data(n, d)


@variants((100, 3, 1, 200), (5000, 30, 1, 1), (500, 10, 8, 20))
def variational_inference(n: int, d: int, particles: int, steps: int) -> Call:
    """NumPyro's stochastic variational inference, with a mean-field guide."""
    import numpyro
    from numpyro import distributions, infer
    from numpyro.distributions import constraints

    def guide(x: Array, y: Array) -> None:
        mean = numpyro.param("mean", np.zeros(d + 1, np.float32))
        spread = numpyro.param(
            "spread", np.full(d + 1, 0.1, np.float32), constraint=constraints.positive
        )
        numpyro.sample("slopes", distributions.Normal(mean[1:], spread[1:]).to_event(1))
        numpyro.sample("scale", distributions.LogNormal(mean[0], spread[0]))

    svi = infer.SVI(
        _robust_regression, guide, numpyro.optim.Adam(0.01), infer.Trace_ELBO(particles)
    )
    data = _regression_data(n, d)
    shapes = jax.eval_shape(svi.init, KEY, *data)

    def fit(params: Any, key: Array, x: Array, y: Array) -> Any:
        state = shapes._replace(optim_state=svi.optim.init(params), rng_key=key)
        state, losses = lax.scan(lambda state, _: svi.update(state, x, y), state, length=steps)
        return svi.get_params(state), losses

    return fit, {"mean": np.zeros(d + 1), "spread": np.full(d + 1, -2.0)}, KEY, *data


@variants((100, 50, "counts"), (500, 200, "ordinal"), (20, 20, "waiting"))
def posterior_predictive(draws: int, n: int, kind: str) -> Call:
    """Replicated data from posterior draws, by NumPyro's Predictive."""
    import numpyro
    from numpyro import distributions

    def model(x: Array) -> None:
        effect = x @ numpyro.sample("slopes", distributions.Normal().expand([4]).to_event(1))
        if kind == "counts":
            numpyro.sample("y", distributions.Poisson(jnp.exp(1 + effect)))
        elif kind == "ordinal":
            numpyro.sample("y", distributions.OrderedLogistic(effect, jnp.linspace(-1, 1, 4)))
        else:
            numpyro.sample("y", distributions.Gamma(2.0, jnp.exp(effect)))

    def replicate(slopes: Array, x: Array, key: Array) -> Any:
        y = numpyro.infer.Predictive(model, {"slopes": slopes}, parallel=True)(key, x)["y"]
        return y.mean(0), y.std(0)

    return replicate, f32(draws, 4), f32(n, 4), KEY


@variants((20000, 16, "sorted", f32), (800, 8, "pairs", f32), (2000, 5, "weibull", f64))
def survival_analysis(n: int, d: int, kind: str, real: Any) -> Call:
    """The gradient of Cox's partial likelihood, or of a censored Weibull likelihood."""

    def log_likelihood(w: Array, x: Array, times: Array, died: Array) -> Array:
        risk = x @ w
        if kind == "weibull":
            log_hazard = risk + jnp.log(1.5) + 0.5 * jnp.log(times)
            return jnp.sum(died * log_hazard - jnp.exp(risk) * times**1.5)
        if kind == "pairs":
            at_risk = jax.nn.logsumexp(jnp.where(times >= times[:, None], risk, -jnp.inf), 1)
        else:
            at_risk = jnp.log(jnp.cumsum(jnp.exp(risk)))
        return jnp.sum(died * (risk - at_risk))

    rng = seeded()
    times = np.sort(rng.weibull(1.5, n))[::-1]
    return jax.value_and_grad(log_likelihood), real(d), real(n, d), times, rng.rand(n) < 0.7


@variants((64, 1000, 10, f32), (1, 2000, 50, f32), (256, 100, 4, f64))
def topic_model(documents: int, words: int, topics: int, real: Any) -> Call:
    """A variational EM step of latent Dirichlet allocation, with an inner loop to convergence."""
    from jax.scipy.special import digamma

    def geometric_mean(alpha: Array) -> Array:
        return jnp.exp(digamma(alpha) - digamma(alpha.sum(-1, keepdims=True)))

    def update(usage: Array, counts: Array) -> Any:
        beta = geometric_mean(usage)

        def step(gamma: Array) -> Array:
            theta = geometric_mean(gamma)
            return 0.1 + theta * ((counts / (theta @ beta + 1e-30)) @ beta.T)

        gamma = converge(step, jnp.ones((documents, topics)), 50, 0.01)
        theta = geometric_mean(gamma)
        return gamma, 0.1 + beta * (theta.T @ (counts / (theta @ beta + 1e-30)))

    rng = seeded()
    usage = 0.1 + rng.gamma(0.2, 20, (topics, words))
    mixtures = rng.dirichlet(np.full(topics, 0.3), documents)
    return update, usage, 1.0 * rng.poisson(200 * mixtures @ usage / usage.sum(1).mean())


@variants((2000, 12, "welch", f64), (200, 100, "ranks", f32), (10000, 6, "chi_squared", f32))
def hypothesis_tests(tests: int, n: int, kind: str, real: Any) -> Call:
    """Many two-sample tests at once, with the Benjamini-Hochberg adjustment."""
    from jax.scipy import special, stats

    def p_values(a: Array, b: Array) -> Array:
        if kind == "welch":
            va, vb = a.var(1, ddof=1) / n, b.var(1, ddof=1) / n
            freedom = (n - 1) * (va + vb) ** 2 / (va**2 + vb**2)
            t_squared = (a.mean(1) - b.mean(1)) ** 2 / (va + vb)
            return special.betainc(freedom / 2, 0.5, freedom / (freedom + t_squared))
        if kind == "ranks":
            total = stats.rankdata(jnp.concatenate([a, b], 1), axis=1)[:, :n].sum(1)
            z = (total - n * (n + 0.5)) / (n * (n / 6 + 1 / 12) ** 0.5)
            return 2 * stats.norm.sf(jnp.abs(z))
        return stats.chi2.sf(jnp.sum((a - b) ** 2 / (a + b), 1), n)

    def adjusted(a: Array, b: Array) -> Array:
        ordered = jnp.sort(p_values(a, b))
        return lax.cummin(ordered * tests / jnp.arange(1, tests + 1), reverse=True)

    return adjusted, *seeded().gamma(20, 1, (2, tests, n))


FAMILIES: list[Family] = [
    no_u_turn_sampler,
    variational_inference,
    posterior_predictive,
    survival_analysis,
    topic_model,
    hypothesis_tests,
]
