"""The actor and the value network. Both take raw features, and normalise them inside."""

import re
from collections.abc import Sequence
from typing import Any

import gin
import numpy as np
import tensorflow as tf
import tensorflow_probability as tfp
from tf_agents.networks import network
from tf_agents.specs import BoundedTensorSpec

from xla_ml.compiler.training_log import MASK, TAKEN
from xla_ml.trainer.vocabulary import Vocabulary

IMPOSSIBLE_LOGIT = -1e9


@gin.configurable(denylist=["vocabulary"])
class Specs:
    """What the networks take and give. `unused_features` is a regular expression."""

    def __init__(self, vocabulary: Vocabulary, unused_features: str = "") -> None:
        self.actions = vocabulary.actions
        # A feature that never varied in training could only mislead on another machine.
        self.ranges = {
            name: (quantiles[0], quantiles[-1])
            for name, quantiles in vocabulary.buckets.items()
            if quantiles[0] < quantiles[-1] and not re.fullmatch(unused_features, name)
        }
        self.observation = {name: tf.TensorSpec((), tf.float32, name) for name in self.ranges}
        self.observation[MASK] = tf.TensorSpec([len(self.actions)], tf.int64, MASK)
        self.observation[TAKEN] = tf.TensorSpec([len(self.actions)], tf.float32, TAKEN)
        self.action = BoundedTensorSpec((), tf.int64, 0, len(self.actions) - 1, "action")


@gin.configurable(denylist=["specs", "outputs", "name"])
class Perceptron(network.Network):
    """Scales each feature's logarithm to the range seen in training, then applies dense layers.

    Values outside that range are clipped, so a program far larger than any in the corpus is
    treated like the largest. While training, `feature_noise` blurs the features: with a few
    hundred modules, a network would otherwise learn each by heart.
    """

    def __init__(
        self,
        specs: Specs,
        outputs: int,
        name: str,
        hidden_units: Sequence[int] = (64, 64),
        feature_noise: float = 0.2,
    ) -> None:
        super().__init__(input_tensor_spec=specs.observation, name=name)
        self._features = tuple(specs.ranges)
        self._log_ranges = np.log1p(np.float32(list(specs.ranges.values()))).reshape(-1, 2)
        self._feature_noise = feature_noise
        dense = tf.keras.layers.Dense
        self._stack = [dense(units, "relu") for units in hidden_units]
        self._stack.append(dense(outputs, kernel_initializer="zeros"))

    def apply(self, observation: dict[str, tf.Tensor], training: bool) -> tf.Tensor:
        values = tf.minimum(observation[TAKEN], 1) * 2
        if self._features:
            low, high = self._log_ranges.T
            raw = tf.stack([observation[name] for name in self._features], axis=-1)
            scaled = 2 * tf.clip_by_value((tf.math.log1p(raw) - low) / (high - low), 0, 1)
            if training:
                scaled += tf.random.normal(tf.shape(scaled), stddev=self._feature_noise)
            values = tf.concat([scaled - 0.5, values], axis=-1)
        for layer in self._stack:
            values = layer(values)
        return values


class Actor(Perceptron):
    """A distribution over the actions that the mask allows."""

    def __init__(self, specs: Specs) -> None:
        super().__init__(specs, len(specs.actions), "actor")

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tfp.distributions.Categorical, Any]:
        logits = self.apply(observation, training)
        logits = tf.where(observation[MASK] > 0, logits, IMPOSSIBLE_LOGIT)
        return tfp.distributions.Categorical(logits, dtype=tf.int64), network_state


class Critic(Perceptron):
    """The reward to expect from here on."""

    def __init__(self, specs: Specs) -> None:
        super().__init__(specs, 1, "critic")

    def call(
        self, observation: Any, step_type: Any = (), network_state: Any = (), training: bool = False
    ) -> tuple[tf.Tensor, Any]:
        return self.apply(observation, training)[..., 0], network_state
