"""PPO on measured rewards."""

import math
import statistics
from collections.abc import Sequence

import gin
import tensorflow as tf
from tf_agents.agents.ppo.ppo_agent import PPOAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.trainer.collection import Episode
from xla_ml.trainer.experience import step_weights, to_trajectory
from xla_ml.trainer.networks import Actor, Critic, Specs


@gin.configurable(denylist=["episode"])
def reward(episode: Episode, slowdown_penalty: float = 3.0, action_cost: float = 0.02) -> float:
    """The log speed-up. A loss counts more than a gain, so that a policy in doubt stops."""
    gain = math.log(episode.score.speedup)
    return (gain if gain > 0 else slowdown_penalty * gain) - action_cost * len(episode.plan)


@gin.configurable(denylist=["actor", "specs"])
class Ppo:
    def __init__(
        self,
        actor: Actor,
        specs: Specs,
        learning_rate: float = 5e-4,
        weight_decay: float = 0.1,
        epochs: int = 30,
        ratio_clipping: float = 0.3,
        entropy_regularization: float = 0.01,
    ) -> None:
        self._specs = specs
        self._epochs = epochs
        self.agent = PPOAgent(
            time_step_spec(specs.observation),
            specs.action,
            optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
            actor_net=actor,
            value_net=Critic(specs),
            importance_ratio_clipping=ratio_clipping,
            entropy_regularization=entropy_regularization,
            # The agent would unroll its epochs into one graph, which is slow to build.
            num_epochs=1,
            discount_factor=1.0,
            normalize_observations=False,
            normalize_rewards=False,
            initial_adaptive_kl_beta=0.0,
            kl_cutoff_factor=0.0,
            gradient_clipping=1.0,
        )
        self.agent.initialize()
        rows = tf.nest.map_structure(
            lambda spec: tf.TensorSpec([1, None, *spec.shape], spec.dtype),
            (self.agent.training_data_spec, tf.TensorSpec(())),
        )
        self._train = tf.function(self.agent.train, input_signature=rows)

    def improve(self, episodes: Sequence[Episode]) -> float:
        """Trains on episodes that the current policy sampled, and returns the last loss."""
        # Each is judged against the others on its module: what a module has to gain varies far
        # more than what the policy's choices make of it.
        rewards: dict[str, list[float]] = {}
        for episode in episodes:
            rewards.setdefault(episode.module.name, []).append(reward(episode))
        traces = [
            episode.trace.with_reward(
                reward(episode) - statistics.fmean(rewards[episode.module.name])
            )
            for episode in episodes
        ]
        experience = to_trajectory(traces, self._specs)
        weights = step_weights(traces, [1.0] * len(traces))
        loss = float("nan")
        with tf.summary.record_if(False):
            for _ in range(self._epochs):
                loss = float(self._train(experience, weights).loss)
        return loss
