"""Fits a network to rank the programs of each module."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import gin
import numpy as np
import tensorflow as tf

from xla_ml.trainer.cost_model.batches import Batch
from xla_ml.trainer.cost_model.networks import Network

# Log times that differ by about this much are ordered as much by noise as by the programs.
_NOISE = 0.1


@gin.configurable
@dataclass(frozen=True)
class Ranking:
    # Networks that are fitted apart.
    members: int = 5
    steps: int = 2500
    examples_per_batch: int = 12
    learning_rate: float = 4e-3
    weight_decay: float = 0.02
    feature_noise: float = 0.03
    # Beside the order of two programs: by how much they differ, and the times themselves.
    ratio_weight: float = 2.0
    time_weight: float = 2.0
    seed: int = 0

    def loss(self, predicted: tf.Tensor, batch: Batch) -> tf.Tensor:
        gaps, true_gaps = (
            tf.subtract(*tf.unstack(tf.gather(times, batch.pairs), 2, axis=1))
            for times in (predicted, batch.log_nanos)
        )
        # RankNet's loss, with the measured gap as a soft label.
        disorder = tf.nn.sigmoid_cross_entropy_with_logits(
            tf.sigmoid(true_gaps / _NOISE), gaps / _NOISE
        )
        pairs = disorder + self.ratio_weight * _robust(gaps - true_gaps)
        by_pair = tf.reduce_sum(batch.pair_weights * pairs) / tf.reduce_sum(batch.pair_weights)
        return by_pair + self.time_weight * tf.reduce_mean(_robust(predicted - batch.log_nanos))

    def fit(self, network: Network, batches: Sequence[Batch], random: np.random.Generator) -> None:
        rate = tf.keras.optimizers.schedules.CosineDecay(
            0.0, self.steps, warmup_target=self.learning_rate, warmup_steps=self.steps // 30
        )
        optimizer = tf.keras.optimizers.AdamW(
            rate, self.weight_decay, global_clipnorm=1.0, jit_compile=False
        )
        variables = network.trainable_variables
        optimizer.exclude_from_weight_decay([layer.biases for layer in network.layers])
        optimizer.build(variables)

        @_for_batches_like(batches[0])
        def step(batch: Batch) -> None:
            with tf.GradientTape() as tape:
                loss = self.loss(network(batch, self.feature_noise), batch)
            optimizer.minimize(loss, variables, tape)

        epochs = range(self.steps // len(batches) + 1)
        for number in np.concatenate([random.permutation(len(batches)) for _ in epochs])[
            : self.steps
        ]:
            step(batches[number])


def predict(network: Network, batches: Sequence[Batch]) -> np.ndarray:
    """The logarithm of each program's nanoseconds."""
    apply = _for_batches_like(batches[0])(lambda batch: network(batch))
    return np.concatenate([apply(batch) for batch in batches])


def _for_batches_like(batch: Batch) -> Callable[..., Callable[[Batch], tf.Tensor]]:
    specs = Batch(*(tf.TensorSpec([None, *part.shape[1:]], part.dtype) for part in batch))
    return tf.function(input_signature=[specs])


def _robust(errors: tf.Tensor) -> tf.Tensor:
    return tf.sqrt(errors**2 + _NOISE**2) - _NOISE
