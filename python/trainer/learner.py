"""What the learners have in common."""

import abc
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from tf_agents.agents.tf_agent import TFAgent

from xla_ml.trainer.experience import Observations, Playground, Policy
from xla_ml.trainer.networks import Actor, Specs


class Learner(abc.ABC):
    """Improves `actor` in place. `state` is whatever else a checkpoint has to hold."""

    # Whether it starts from a clone of the teacher's plans.
    clones = True
    state: Any

    def __init__(self, actor: Actor) -> None:
        self.actor = actor

    @staticmethod
    def shaped(specs: Specs) -> Specs:
        """Those of the network that it trains from nothing."""
        return specs

    @abc.abstractmethod
    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        """Makes one update, and returns the mean reward of the episodes that it played."""


def policy_of(actor: Actor) -> Policy:
    batch = {name: _with_axes(spec, [None]) for name, spec in actor.specs.observation.items()}
    logits = tf.function(actor.logits, input_signature=[batch])

    def policy(observations: Observations) -> np.ndarray:
        return logits(observations).numpy()

    return policy


def compiled_training(
    agent: TFAgent, axes: list[int | None], weight_axes: list[int | None]
) -> Callable[..., Any]:
    """`agent.train` on experience with these leading axes, traced only once."""
    specs = tf.nest.map_structure(lambda spec: _with_axes(spec, axes), agent.training_data_spec)
    return tf.function(agent.train, input_signature=(specs, tf.TensorSpec(weight_axes)))


def _with_axes(spec: tf.TensorSpec, axes: list[int | None]) -> tf.TensorSpec:
    return tf.TensorSpec([*axes, *spec.shape], spec.dtype)
