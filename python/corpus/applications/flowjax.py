"""FlowJAX: normalising flows."""

from typing import Any

import jax
import jax.numpy as jnp

from xla_ml.corpus.applications.inputs import drawn, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants


def _split(make: Any) -> Any:
    """A new flow's trainable arrays, and the rest of it."""
    import equinox as eqx
    import paramax

    # Not jitted, since the layers keep arrays in closures.
    flow = make(jax.random.key(0))
    return eqx.partition(
        flow, eqx.is_inexact_array, is_leaf=lambda x: isinstance(x, paramax.NonTrainable)
    )


@variants(())
def spline_flow_training() -> Call:
    """An Adam step on the likelihood of a masked autoregressive flow with spline transformers."""
    import optax
    from flowjax.bijections import RationalQuadraticSpline
    from flowjax.distributions import Normal
    from flowjax.flows import masked_autoregressive_flow
    from flowjax.train.losses import MaximumLikelihoodLoss

    def make(key: Any) -> Any:
        spline = RationalQuadraticSpline(knots=8, interval=4)
        return masked_autoregressive_flow(key, base_dist=Normal(jnp.zeros(8)), transformer=spline)

    params, static = _split(make)

    def loss(params: Any, x: Any) -> Any:
        return MaximumLikelihoodLoss()(params, static, x)

    x = drawn(seeded(), 1024, 8)
    x[:, 1::2] = 0.5 * (x[:, 1::2] + x[:, ::2] ** 2 - 1)
    return train_step(loss, optax.adam(1e-3), params, x)


@variants(())
def posterior_sampling() -> Call:
    """Samples and their densities from a conditional coupling flow, for several observations."""
    import equinox as eqx
    from flowjax.distributions import Normal
    from flowjax.flows import coupling_flow

    params, static = _split(
        lambda key: coupling_flow(
            key, base_dist=Normal(jnp.zeros(10)), cond_dim=16, nn_width=128, nn_depth=2
        )
    )

    def sample(params: Any, key: Any, observations: Any) -> Any:
        flow = eqx.combine(params, static)
        return flow.sample_and_log_prob(jax.random.wrap_key_data(key), (2000,), observations)

    return sample, params, jax.random.PRNGKey(1), drawn(seeded(), 8, 16)


APPLICATIONS: list[Family] = [spline_flow_training, posterior_sampling]
