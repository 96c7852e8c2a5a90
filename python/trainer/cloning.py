"""Behavioural cloning of the best known decisions: alone, or as a warm start for other learners."""

from typing import Any

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.behavioral_cloning.behavioral_cloning_agent import BehavioralCloningAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.progress import track
from xla_ml.trainer.experience import Playground
from xla_ml.trainer.learner import Learner, compiled_training
from xla_ml.trainer.networks import NOISE, Actor


@gin.configurable(denylist=["actor"])
class Cloning(Learner):
    """An episode weighs `base_weight` plus its reward, so that large gains are learned first."""

    clones = False

    def __init__(
        self,
        actor: Actor,
        learning_rate: float = 2e-3,
        weight_decay: float = 0.1,
        base_weight: float = 0.5,
        feature_noise: float = 0.4,
    ) -> None:
        super().__init__(actor)
        self._base_weight, self._feature_noise = base_weight, feature_noise
        self.state = BehavioralCloningAgent(
            time_step_spec(actor.specs.observation),
            actor.specs.action,
            cloning_network=actor,
            optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
            num_outer_dims=2,
        )
        self.state.initialize()
        self._train = compiled_training(self.state, [1, None], [1, None])
        self.loss = float("nan")

    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        taught, rewards = playground.demonstrations
        experience = taught.trajectory(rewards)
        noise = random.standard_normal(experience.observation[NOISE].shape, np.float32)
        blurred = {**experience.observation, NOISE: noise * np.float32(self._feature_noise)}
        weights = taught.weights(self._base_weight + np.maximum(rewards, 0))
        self.loss = float(self._train(experience._replace(observation=blurred), weights).loss)
        return float(rewards.mean())


@gin.configurable(denylist=["actor", "playground"])
def clone(actor: Actor, playground: Playground, steps: int = 150, **settings: Any) -> float:
    """The warm start, with `Cloning`'s settings. Returns the last loss."""
    learner, random = Cloning(actor, **settings), np.random.default_rng(0)
    for step in track(range(steps), "Cloning"):
        with tf.summary.record_if(False):
            learner.improve(playground, random)
        if step % 10 == 0:
            tf.summary.scalar("cloning/loss", learner.loss, step)
    return learner.loss
