"""Probabilistic programs in NumPyro."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants((f64,))
def hierarchical_nuts(real: Any) -> Call:
    """NUTS on a regression whose intercepts vary by group."""
    import numpyro
    from numpyro import distributions as dist
    from numpyro import infer

    dtype = real().dtype

    def model(groups: Any, x: Any, y: Any) -> None:
        mean = numpyro.sample("mean", dist.Normal(0, 5))
        spread = numpyro.sample("spread", dist.HalfCauchy(1.0))
        slope = numpyro.sample("slope", dist.Normal(0, 5))
        noise = numpyro.sample("noise", dist.Exponential(1.0))
        with numpyro.plate("groups", 80):
            level = numpyro.sample("level", dist.Normal(mean, spread))
        numpyro.sample("y", dist.Normal(level[groups] + slope * x, noise), obs=y)

    def sample(key: Any, *data: Any) -> Any:
        chain = infer.MCMC(infer.NUTS(model), num_warmup=100, num_samples=100, progress_bar=False)
        chain.run(key, *data)
        return chain.get_samples()

    groups, x = classes(0, 80, 900), normal(1, 900, dtype=dtype)
    return sample, random_key(), groups, x, normal(2, 80)[groups] + 0.7 * x + normal(3, 900)


@variants((500,), (20000,))
def count_svi(rows: int) -> Call:
    """Fifty steps of variational inference on a negative binomial regression."""
    import numpyro
    from numpyro import distributions as dist
    from numpyro import infer

    def model(x: Any, counts: Any) -> None:
        scales = numpyro.sample("scales", dist.HalfCauchy(jnp.ones(20)).to_event(1))
        weights = numpyro.sample("weights", dist.Normal(0, scales).to_event(1))
        shape = numpyro.sample("shape", dist.Gamma(2.0, 0.5))
        with numpyro.plate("rows", rows):
            numpyro.sample(
                "counts", dist.NegativeBinomial2(jnp.exp(x @ weights), shape), obs=counts
            )

    def fit(key: Any, *data: Any) -> Any:
        guide = infer.autoguide.AutoMultivariateNormal(model, init_loc_fn=infer.init_to_feasible)
        svi = infer.SVI(model, guide, numpyro.optim.Adam(0.02), infer.Trace_ELBO())
        state, losses = jax.lax.scan(
            lambda s, _: svi.update(s, *data), svi.init(key, *data), length=50
        )
        return svi.get_params(state), losses

    x = normal(0, rows, 20) / 4
    return fit, random_key(), x, seeded().poisson(np.exp(x[:, :4].sum(1))).astype(np.int32)


@variants(())
def prior_predictive() -> Call:
    """Draws data sets from a model of purchases, whose distributions need rejection sampling."""
    import numpyro
    from numpyro import distributions as dist
    from numpyro import infer

    def model(exposure: Any) -> None:
        shares = numpyro.sample("shares", dist.Dirichlet(jnp.ones(8)))
        with numpyro.plate("customers", len(exposure)):
            rate = numpyro.sample("rate", dist.Gamma(2.0, 0.5))
            numpyro.sample("visits", dist.Poisson(rate * exposure))
            numpyro.sample("shop", dist.Categorical(shares))

    return infer.Predictive(model, num_samples=200), random_key(), np.exp(normal(0, 100) / 2)


APPLICATIONS: list[Family] = [hierarchical_nuts, count_svi, prior_predictive]
