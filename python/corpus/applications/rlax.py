"""Updates of reinforcement-learning agents, with RLax's losses."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


def _weights(*sizes: int) -> list[Any]:
    return [normal(i, m, n) / m**0.5 for i, (m, n) in enumerate(pairwise(sizes))]


def _network(weights: Any, x: Any) -> Any:
    for w in weights[:-1]:
        x = jnp.tanh(x @ w)
    return x @ weights[-1]


@variants((8,), (128,))
def ppo(actors: int) -> Call:
    """A step of proximal policy optimisation, with generalised advantage estimates."""
    import optax
    import rlax

    def loss(weights: Any, seen: Any, actions: Any, rewards: Any, discounts: Any, old: Any) -> Any:
        out = _network(weights, seen)
        logits, values = out[:-1, 1:], out[:, 0]
        advantages = rlax.truncated_generalized_advantage_estimation(
            rewards, discounts, 0.95, values, True
        )
        ratios = jnp.exp(rlax.softmax().logprob(actions, logits) - old)
        policy = rlax.clipped_surrogate_pg_loss(ratios, jax.nn.standardize(advantages), 0.2)
        critic = rlax.l2_loss(values[:-1], jax.lax.stop_gradient(advantages + values[:-1])).mean()
        return policy + critic + 0.01 * rlax.entropy_loss(logits, jnp.ones(128))

    def mean_loss(weights: Any, batch: Any) -> Any:
        return jax.vmap(lambda row: loss(weights, *row))(batch).mean()

    discounts = 0.99 * (classes(3, 50, actors, 128) > 0).astype(np.float32)
    batch = (
        normal(0, actors, 129, 16),
        classes(1, 6, actors, 128),
        normal(2, actors, 128),
        discounts,
        0.1 * normal(4, actors, 128) - 1.8,
    )
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(3e-4))
    return train_step(mean_loss, optimiser, _weights(16, 64, 64, 7), batch)


@variants(())
def categorical_dqn() -> Call:
    """A step of distributional double Q-learning on a batch of transitions."""
    import optax
    import rlax

    def loss(online: Any, target: Any, before: Any, actions: Any, rewards: Any, after: Any) -> Any:
        atoms = jnp.linspace(-10, 10, 51)

        def one(before: Any, action: Any, reward: Any, after: Any) -> Any:
            now, later, chooser = (
                _network(*pair).reshape(6, 51)
                for pair in ((online, before), (target, after), (online, after))
            )
            values = jax.nn.softmax(chooser) @ atoms
            return rlax.categorical_double_q_learning(
                atoms, now, action, reward, jnp.array(0.99), atoms, later, values
            )

        return jax.vmap(one)(before, actions, rewards, after).mean()

    weights = _weights(32, 256, 256, 6 * 51)
    batch = normal(5, 256, 32), classes(6, 6, 256), normal(7, 256), normal(8, 256, 32)
    return train_step(loss, optax.adam(1e-4), weights, [0.9 * w for w in weights], *batch)


APPLICATIONS: list[Family] = [ppo, categorical_dqn]
