"""Behavioural cloning: the warm start for PPO."""

from collections.abc import Sequence

import gin
import tensorflow as tf
from tf_agents.agents.behavioral_cloning.behavioral_cloning_agent import BehavioralCloningAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.compiler.training_log import REWARD, Trace
from xla_ml.progress import track
from xla_ml.trainer.experience import step_weights, to_trajectory
from xla_ml.trainer.networks import Actor, Specs


@gin.configurable(denylist=["actor", "specs", "traces"])
def clone(
    actor: Actor,
    specs: Specs,
    traces: Sequence[Trace],
    steps: int = 600,
    learning_rate: float = 2e-3,
    weight_decay: float = 0.1,
    base_weight: float = 0.5,
) -> float:
    """Teaches `actor` the actions in `traces`, and returns the last loss.

    An episode weighs `base_weight` plus its reward, so that the large gains are learned first.
    """
    agent = BehavioralCloningAgent(
        time_step_spec(specs.observation),
        specs.action,
        cloning_network=actor,
        optimizer=tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False),
        num_outer_dims=2,
    )
    agent.initialize()
    experience = to_trajectory(traces, specs)._replace(policy_info=())
    rewards = [float(trace.columns[REWARD].sum()) for trace in traces]
    weights = step_weights(traces, [base_weight + max(reward, 0) for reward in rewards])
    train = tf.function(lambda: agent.train(experience, weights).loss)
    loss = float("nan")
    for step in track(range(steps), "Cloning"):
        loss = float(train())
        if step % 10 == 0:
            tf.summary.scalar("cloning/loss", loss, step)
    return loss
