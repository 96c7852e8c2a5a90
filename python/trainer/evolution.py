"""Evolution strategies: a gradient from pairs of opposite perturbations of the weights."""

import gin
import numpy as np
import tensorflow as tf

from xla_ml.trainer.experience import Playground
from xla_ml.trainer.learner import Learner, policy_of
from xla_ml.trainer.networks import Actor


@gin.configurable(denylist=["actor"])
class Evolution(Learner):
    def __init__(
        self,
        actor: Actor,
        learning_rate: float = 3e-3,
        weight_decay: float = 0.1,
        cases: int = 256,
        pairs: int = 8,
        deviation: float = 0.03,
    ) -> None:
        super().__init__(actor)
        self._cases = cases
        self._pairs = pairs
        self._deviation = deviation
        self._policy = policy_of(actor)
        self.state = tf.keras.optimizers.AdamW(learning_rate, weight_decay, jit_compile=False)

    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        weights = self.actor.get_weights()
        gradients = [np.zeros_like(weight) for weight in weights]
        rewards = []
        for _ in range(self._pairs):
            cases, seed = playground.sample(random, self._cases), random.integers(1 << 62)
            direction = [random.standard_normal(weight.shape, np.float32) for weight in weights]
            for step in (self._deviation, -self._deviation):
                self.actor.set_weights(
                    [w + step * d for w, d in zip(weights, direction, strict=True)]
                )
                # Both sides of a pair meet the same augmentation, so that it cancels.
                played = playground.play(self._policy, cases, np.random.default_rng(seed))
                rewards.append(float(played.rewards.mean()))
            slope = (rewards[-2] - rewards[-1]) / (2 * self._deviation * self._pairs)
            for gradient, part in zip(gradients, direction, strict=True):
                gradient -= slope * part
        self.actor.set_weights(weights)
        self.state.apply_gradients(zip(gradients, self.actor.weights, strict=True))
        return float(np.mean(rewards))
