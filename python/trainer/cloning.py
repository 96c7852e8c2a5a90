"""Behavioural cloning: the warm start for the other learners."""

from collections.abc import Sequence

import gin
import numpy as np
import tensorflow as tf
from tf_agents.agents.behavioral_cloning.behavioral_cloning_agent import BehavioralCloningAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.compiler.training_log import REWARD, Trace
from xla_ml.progress import track
from xla_ml.trainer.experience import Steps
from xla_ml.trainer.networks import NOISE, Actor


@gin.configurable(denylist=["actor", "traces"])
def clone(
    actor: Actor,
    traces: Sequence[Trace],
    steps: int = 150,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.1,
    base_weight: float = 0.5,
    feature_noise: float = 0.4,
) -> float:
    """Teaches `actor` the actions in `traces`, and returns the last loss.

    An episode weighs `base_weight` plus its reward, so that the large gains are learned first.
    """
    agent = BehavioralCloningAgent(
        time_step_spec(actor.specs.observation),
        actor.specs.action,
        cloning_network=actor,
        optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
        num_outer_dims=2,
    )
    agent.initialize()
    rewards = np.array([trace.columns[REWARD].sum() for trace in traces])
    taught = Steps.of(traces, actor.specs)
    experience = taught.trajectory(rewards)
    weights = taught.weights(base_weight + np.maximum(rewards, 0))

    @tf.function
    def train() -> tf.Tensor:
        noise = tf.random.normal(experience.observation[NOISE].shape, stddev=feature_noise)
        blurred = experience._replace(observation={**experience.observation, NOISE: noise})
        return agent.train(blurred, weights).loss

    loss = float("nan")
    for step in track(range(steps), "Cloning"):
        loss = float(train())
        if step % 10 == 0:
            tf.summary.scalar("cloning/loss", loss, step)
    return loss
