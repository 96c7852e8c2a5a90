"""The networks. They take raw features, and normalise them inside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gin
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.networks import network
from tf_agents.specs import BoundedTensorSpec

from xla_ml.compiler.training_log import MASK, TAKEN
from xla_ml.errors import XlaMlError
from xla_ml.trainer.vocabulary import Vocabulary

IMPOSSIBLE_LOGIT = -1e9
# The observation's entry for all the scalar features, in the order of `Specs.ranges`.
FEATURES = "features"
# Added to the scaled features in training, or a network would learn a few hundred modules by
# heart. A feature's range is 2 wide.
NOISE = "noise"
# How the names of the features start that come from the instructions' embeddings.
EMBEDDING = "site_embedding_"


@dataclass(frozen=True)
class Specs:
    """A policy's shape: its actions, the range of each feature, and its layers."""

    actions: tuple[str, ...]
    ranges: Mapping[str, Sequence[float]]
    hidden_units: tuple[int, ...]
    # An action's value is the mean of so many networks' outputs, less `caution` times their
    # standard deviation. All but `stop` lose `margin` too.
    members: int = 1
    caution: float = 0
    margin: float = 0

    @property
    def observation(self) -> dict[str, tf.TensorSpec]:
        return {
            FEATURES: tf.TensorSpec([len(self.ranges)], tf.float32, FEATURES),
            NOISE: tf.TensorSpec([len(self.ranges)], tf.float32, NOISE),
            MASK: tf.TensorSpec([len(self.actions)], tf.int64, MASK),
            TAKEN: tf.TensorSpec([len(self.actions)], tf.float32, TAKEN),
        }

    @property
    def action(self) -> BoundedTensorSpec:
        return BoundedTensorSpec((), tf.int64, 0, len(self.actions) - 1, "action")


@gin.configurable(denylist=["vocabulary"])
def make_specs(
    vocabulary: Vocabulary,
    unused_features: str = "",
    hidden_units: Sequence[int] = (64, 64),
    reads_embeddings: bool = False,
) -> Specs:
    """`unused_features` is a regular expression."""
    # A feature that never varied in training could only mislead on another machine.
    ranges = {
        name: (quantiles[0], quantiles[-1])
        for name, quantiles in vocabulary.buckets.items()
        if quantiles[0] < quantiles[-1]
        and not re.fullmatch(unused_features, name)
        and (reads_embeddings or not name.startswith(EMBEDDING))
    }
    return Specs(vocabulary.actions, ranges, tuple(hidden_units))


class Perceptron(network.Network):
    """Scales each feature to the range seen in training, then applies dense layers.

    Values outside that range are clipped, so a program far larger than any in the corpus is
    treated like the largest.
    """

    def __init__(self, specs: Specs, outputs: int, name: str, members: int = 1) -> None:
        super().__init__(input_tensor_spec=specs.observation, name=name)
        self._is_share = np.array([name.endswith("_share") for name in specs.ranges], bool)
        self._is_signed = np.array([name.startswith(EMBEDDING) for name in specs.ranges], bool)
        ranges = np.array([*specs.ranges.values()], np.float32).reshape(-1, 2)
        self._bounds = self._compress(ranges.T).numpy()
        for feature, bounds in zip(specs.ranges, self._bounds.T, strict=True):
            if not np.isfinite(bounds).all():
                raise XlaMlError(
                    f"the feature {feature} is negative or not finite in the training data; "
                    "measure again, in a new store"
                )
        dense = tf.keras.layers.Dense
        self._members, self._stack = members, []
        for _ in range(members):
            self._stack += [dense(units, "relu") for units in specs.hidden_units]
            self._stack.append(dense(outputs, kernel_initializer="zeros"))

    def _compress(self, features: tf.Tensor) -> tf.Tensor:
        """Shares are of an estimated cost, and a small one can hide most of the real time."""
        sizes = tf.where(self._is_share, tf.sqrt(features), tf.math.log1p(features))
        return tf.where(self._is_signed, features, sizes)

    def scaled(self, features: tf.Tensor) -> tf.Tensor:
        low, high = self._bounds
        return 2 * tf.clip_by_value((self._compress(features) - low) / (high - low), 0, 1) - 0.5

    def outputs(self, observation: dict[str, tf.Tensor], in_parts: bool = False) -> list[tf.Tensor]:
        """Each member's. With `in_parts`, each reads its own part of the batch."""
        features = self.scaled(observation[FEATURES]) + observation[NOISE]
        inputs, members = tf.concat([features, 2 * observation[TAKEN]], axis=-1), self._members
        parts = tf.split(inputs, members) if in_parts else [inputs] * members
        depth = len(self._stack) // members
        for number, layer in enumerate(self._stack):
            parts[number // depth] = layer(parts[number // depth])
        return parts


class Actor(Perceptron):
    """A distribution over the actions that the mask allows and that were not taken before."""

    def __init__(self, specs: Specs) -> None:
        super().__init__(specs, len(specs.actions), "actor", specs.members)
        self.specs = specs
        self.create_variables()

    def apply(self, observation: dict[str, tf.Tensor]) -> tf.Tensor:
        specs, values = self.specs, tf.stack(self.outputs(observation))
        gains = values - values[..., :1]
        # At 0, the root has no gradient.
        doubt = specs.caution * tf.sqrt(tf.math.reduce_variance(gains, 0) + 1e-12)
        margins = [0.0, *[specs.margin] * (len(specs.actions) - 1)]
        return tf.reduce_mean(values, 0) - doubt - margins

    def logits(self, observation: dict[str, tf.Tensor]) -> tf.Tensor:
        allowed = (observation[MASK] > 0) & (observation[TAKEN] < 1)
        return tf.where(allowed, self.apply(observation), IMPOSSIBLE_LOGIT)

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tfp.distributions.Categorical, Any]:
        logits = self.logits(observation)
        return tfp.distributions.Categorical(logits, dtype=tf.int64), network_state


class Critic(Perceptron):
    """The reward to expect from here on."""

    def __init__(self, specs: Specs) -> None:
        super().__init__(specs, 1, "critic")

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tf.Tensor, Any]:
        return self.outputs(observation)[0][..., 0], network_state


class ActionValues(network.Network):
    """An actor's logits, read as the reward to expect after each action."""

    def __init__(self, actor: Actor) -> None:
        super().__init__(input_tensor_spec=actor.specs.observation, name="action_values")
        self._actor = actor

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tf.Tensor, Any]:
        return self._actor.logits(observation), network_state


class MemberRewards(network.Network):
    """What each action earns over `stop`. In training, each member has its part of the batch."""

    def __init__(self, actor: Actor) -> None:
        super().__init__(input_tensor_spec=actor.specs.observation, name="member_rewards")
        self._actor = actor

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tf.Tensor, Any]:
        actor = self._actor
        values = (
            tf.concat(actor.outputs(observation, True), 0) if training else actor.apply(observation)
        )
        return values - values[:, :1], network_state
