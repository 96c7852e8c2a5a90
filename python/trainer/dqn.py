"""Double DQN on measured rewards."""

import dataclasses

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.dqn.dqn_agent import DdqnAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.trainer.experience import Playground
from xla_ml.trainer.learner import Learner, compiled_training, policy_of
from xla_ml.trainer.networks import ActionValues, Actor


@gin.configurable(denylist=["actor"])
class Dqn(Learner):
    """Explores by sampling from its values at `temperature`. Episodes cost so little that it plays
    new ones for each update, and keeps no replay buffer."""

    # A clone's logits are not values.
    clones = False

    def __init__(
        self,
        actor: Actor,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        cases: int = 256,
        episodes_per_case: int = 4,
        temperature: float = 0.3,
        target_update_period: int = 10,
    ) -> None:
        super().__init__(actor)
        self._cases = cases
        self._episodes_per_case = episodes_per_case
        self._temperature = temperature
        self._values = policy_of(actor)
        self.state = DdqnAgent(
            time_step_spec(actor.specs.observation),
            actor.specs.action,
            q_network=ActionValues(actor),
            target_q_network=ActionValues(Actor(actor.specs)),
            optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
            target_update_period=target_update_period,
            gradient_clipping=1.0,
        )
        self.state.initialize()
        self._train = compiled_training(self.state, [None, 2], [])

    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        cases = np.repeat(playground.sample(random, self._cases), self._episodes_per_case)
        played = playground.play(
            lambda rows: self._values(rows) / self._temperature, cases, random, sampling=True
        )
        row = dataclasses.replace(played.steps, logits=None).trajectory(played.rewards)
        transitions = tf.nest.map_structure(lambda t: tf.stack([t[0, :-1], t[0, 1:]], axis=1), row)
        self._train(transitions, tf.constant(1.0))
        return float(played.rewards.mean())
