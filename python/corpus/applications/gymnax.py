"""Gymnax: reinforcement learning with environments inside the program."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import initial_weights
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


@variants(())
def cartpole_ppo() -> Call:
    """One iteration of PPO on CartPole: rollouts, advantages and an epoch of minibatch updates."""
    import distrax
    import gymnax
    import optax
    from flax import linen as nn

    env, settings = gymnax.make("CartPole-v1")
    count, steps = 64, 128
    optimiser = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(2.5e-4, eps=1e-5))

    class Agent(nn.Module):
        @nn.compact
        def __call__(self, x: Any) -> Any:
            logits, value = (
                nn.Dense(size)(nn.tanh(nn.Dense(64)(nn.tanh(nn.Dense(64)(x))))) for size in (2, 1)
            )
            return distrax.Categorical(logits=logits), value[..., 0]

    def loss(params: Any, seen: Any, action: Any, old: Any, advantage: Any, target: Any) -> Any:
        policy, value = Agent().apply(params, seen)
        ratio, advantage = jnp.exp(policy.log_prob(action) - old), jax.nn.standardize(advantage)
        gain = jnp.minimum(ratio * advantage, ratio.clip(0.8, 1.2) * advantage)
        return jnp.mean(0.25 * (value - target) ** 2 - gain - 0.01 * policy.entropy())

    def learn(carry: Any, batch: Any) -> Any:
        params, state = carry
        value, grads = jax.value_and_grad(loss)(params, *batch)
        updates, state = optimiser.update(grads, state)
        return (optax.apply_updates(params, updates), state), value

    def look_back(carry: Any, step: Any) -> Any:
        (advantage, following), (reward, done, value) = carry, step
        advantage = reward - value + 0.99 * ~done * (following + 0.95 * advantage)
        return (advantage, value), advantage

    def iterate(params: Any, optimiser_state: Any, key: Any) -> Any:
        def act(carry: Any, key: Any) -> Any:
            (seen, state), keys = carry, jax.random.split(key, count + 1)
            policy, value = Agent().apply(params, seen)
            action, log_prob = policy.sample_and_log_prob(seed=keys[0])
            new, state, reward, done, _ = jax.vmap(env.step, (0, 0, 0, None))(
                keys[1:], state, action, settings
            )
            return (new, state), (seen, action, log_prob, reward, done, value)

        reset_key, act_key, order_key = jax.random.split(key, 3)
        start = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, count), settings)
        (last, _), path = jax.lax.scan(act, start, jax.random.split(act_key, steps))
        end = jnp.zeros(count), Agent().apply(params, last)[1]
        _, advantages = jax.lax.scan(look_back, end, path[3:], reverse=True)
        order = jax.random.permutation(order_key, count * steps).reshape(4, -1)
        batches = [
            jax.lax.collapse(x, 0, 2)[order] for x in (*path[:3], advantages, advantages + path[5])
        ]
        return jax.lax.scan(learn, (params, optimiser_state), batches)

    params = initial_weights(Agent().init, np.zeros(4, np.float32))
    return iterate, params, jax.jit(optimiser.init)(params), jax.random.PRNGKey(0)


@variants(())
def breakout_evaluation() -> Call:
    """The scores of an epsilon-greedy convolutional Q-network in MinAtar's Breakout."""
    import gymnax
    from flax import linen as nn

    env, settings = gymnax.make("Breakout-MinAtar")

    class Network(nn.Module):
        @nn.compact
        def __call__(self, screen: Any) -> Any:
            x = nn.relu(nn.Conv(16, (3, 3), padding="VALID")(screen)).ravel()
            return nn.Dense(env.num_actions)(nn.relu(nn.Dense(128)(x)))

    def play(params: Any, key: Any) -> Any:
        def step(carry: Any, key: Any) -> Any:
            (screen, state), keys = carry, jax.random.split(key, 3)
            greedy = Network().apply(params, screen).argmax()
            explore = jax.random.bernoulli(keys[0], 0.1)
            action = jnp.where(explore, env.action_space(settings).sample(keys[1]), greedy)
            screen, state, reward, done, _ = env.step(keys[2], state, action, settings)
            return (screen, state), (reward, done)

        keys = jax.random.split(key, 101)
        _, (rewards, ends) = jax.lax.scan(step, env.reset(keys[0], settings), keys[1:])
        return rewards.sum(), ends.sum()

    params = initial_weights(Network().init, np.zeros((10, 10, 4), np.float32))
    return jax.vmap(play, (None, 0)), params, jax.random.split(jax.random.PRNGKey(0), 64)


APPLICATIONS: list[Family] = [cartpole_ppo, breakout_evaluation]
