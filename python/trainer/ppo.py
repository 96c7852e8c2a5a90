"""PPO on measured rewards."""

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.ppo.ppo_agent import PPOAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.trainer.experience import Playground
from xla_ml.trainer.learner import Learner, compiled_training, policy_of
from xla_ml.trainer.networks import Actor, Critic


@gin.configurable(denylist=["actor"])
class Ppo(Learner):
    def __init__(
        self,
        actor: Actor,
        learning_rate: float = 1e-3,
        weight_decay: float = 0.1,
        cases: int = 256,
        episodes_per_case: int = 8,
        epochs: int = 2,
        ratio_clipping: float = 0.3,
        entropy_regularization: float = 0.03,
    ) -> None:
        super().__init__(actor)
        self._cases = cases
        self._episodes_per_case = episodes_per_case
        self._epochs = epochs
        self._policy = policy_of(actor)
        self.state = PPOAgent(
            time_step_spec(actor.specs.observation),
            actor.specs.action,
            optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
            actor_net=actor,
            value_net=Critic(actor.specs),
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
        self.state.initialize()
        self._train = compiled_training(self.state, [1, None], [1, None])

    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        cases = np.repeat(playground.sample(random, self._cases), self._episodes_per_case)
        played = playground.play(self._policy, cases, random, sampling=True)
        experience = played.steps.trajectory(played.advantages())
        for _ in range(self._epochs):
            self._train(experience, played.steps.weights())
        return float(played.rewards.mean())
