"""A sequence model that reads a subgraph and proposes a cheaper one: GRUs, with attention."""

from collections.abc import Sequence
from dataclasses import dataclass

import gin
import numpy as np
import tensorflow as tf

from xla_ml.progress import track
from xla_ml.rules.examples import Example
from xla_ml.rules.pairs import Pair
from xla_ml.rules.terms import Term
from xla_ml.trainer.combiner import tokens

_IMPOSSIBLE = -1e9
_EXAMPLES_AT_ONCE = 64
_SOURCES = tf.TensorSpec([None, None, tokens.CHANNELS], tf.int32)


@gin.configurable
@dataclass(frozen=True)
class Proposer:
    width: int = 128
    steps: int = 1000
    pairs_per_step: int = 64
    learning_rate: float = 3e-3
    weight_decay: float = 0.05
    dropout: float = 0.1
    # For each example. The first is the likeliest at each step, and the others are drawn.
    proposals: int = 16
    temperature: float = 1.2
    seed: int = 0


class Model(tf.Module):
    def __init__(self) -> None:
        super().__init__()
        self._settings = settings = Proposer()
        tf.keras.utils.set_random_seed(settings.seed)
        layers, width = tf.keras.layers, settings.width
        self._read = layers.Embedding(len(tokens.READ), width)
        self._written = layers.Embedding(len(tokens.WRITTEN), width)
        self._encoder = layers.Bidirectional(layers.GRU(width // 2, return_sequences=True))
        self._relating = layers.MultiHeadAttention(4, width // 4)
        self._mixing = tf.keras.Sequential([layers.Dense(2 * width, "relu"), layers.Dense(width)])
        self._norm = layers.LayerNormalization()
        self._decoder = layers.GRU(width, return_sequences=True)
        self._attending = layers.MultiHeadAttention(4, width // 4)
        self._joining = layers.Dense(width, "tanh")
        self._words, self._pointer = layers.Dense(len(tokens.WRITTEN)), layers.Dense(width)
        self._dropout = layers.Dropout(settings.dropout)
        self._draw = tf.function(self._drawn, input_signature=[_SOURCES])

    def fit(self, pairs: Sequence[Pair]) -> bool:
        """Returns whether there was anything to learn from."""
        settings = self._settings
        written = [(pair.example, tokens.steps_of(*pair)) for pair in pairs]
        rows = [(tokens.read(example), np.array(steps)) for example, steps in written if steps]
        if not rows:
            return False
        # Neighbours make a batch, which then needs little padding.
        rows.sort(key=lambda row: len(row[0]))
        rate = tf.keras.optimizers.schedules.CosineDecay(settings.learning_rate, settings.steps)
        optimizer = tf.keras.optimizers.AdamW(
            rate, settings.weight_decay, global_clipnorm=1.0, jit_compile=False
        )

        @tf.function(input_signature=[_SOURCES, tf.TensorSpec([None, None], tf.int32)])
        def step(sources: tf.Tensor, steps: tf.Tensor) -> None:
            with tf.GradientTape() as tape:
                places, mask = self._encode(sources, training=True)
                before = tf.pad(steps[:, :-1], [[0, 0], [1, 0]])
                states = self._decoder(self._meaning(places, before), places[:, 0])
                logits = self._logits(places, mask, states, training=True)
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(steps, logits)
                loss = tf.reduce_mean(tf.reduce_sum(tf.where(steps > 0, losses, 0.0), 1))
            optimizer.minimize(loss, tape.watched_variables(), tape)

        random, spread = np.random.default_rng(settings.seed), len(rows) // 4 + 1
        for _ in track(range(settings.steps), "Training"):
            near = random.integers(-spread, len(rows)) + random.integers(
                0, spread, settings.pairs_per_step
            )
            batch = [rows[number] for number in np.abs(near) % len(rows)]
            step(*(_padded(column) for column in zip(*batch, strict=True)))
        return True

    def propose(self, examples: Sequence[Example]) -> list[list[Term]]:
        """Different terms for each example, from the likeliest on."""
        proposals = []
        for first in track(range(0, len(examples), _EXAMPLES_AT_ONCE), "Proposing"):
            some = examples[first : first + _EXAMPLES_AT_ONCE]
            drawn = self._draw(_padded([*map(tokens.read, some)])).numpy().tolist()
            for example, rows in zip(some, drawn, strict=True):
                terms = (tokens.term_of(example, steps) for steps in rows)
                proposals.append([*dict.fromkeys(filter(None, terms))])
        return proposals

    def _encode(self, sources: tf.Tensor, training: bool = False) -> tuple[tf.Tensor, tf.Tensor]:
        mask = tf.reduce_any(sources > 0, 2)
        words = self._dropout(tf.reduce_sum(self._read(sources), 2) * 4, training=training)
        places = words + self._encoder(words, mask=mask)
        places += self._relating(places, places, attention_mask=mask[:, None])
        return self._norm(places + self._mixing(places)), mask

    def _meaning(self, places: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
        words = len(tokens.WRITTEN)
        pointed = tf.gather(places, tf.maximum(steps - words, 0), batch_dims=1)
        word = self._written(tf.minimum(steps, words - 1)) * 16
        return tf.where(steps[..., None] < words, word, pointed)

    def _logits(
        self, places: tf.Tensor, mask: tf.Tensor, states: tf.Tensor, training: bool = False
    ) -> tf.Tensor:
        """Of the next step, for each of the decoder's states."""
        seen = self._attending(states, places, attention_mask=mask[:, None])
        joined = self._dropout(self._joining(tf.concat([states, seen], 2)), training=training)
        pointing = tf.matmul(self._pointer(joined), places, transpose_b=True) / 8
        return tf.concat([self._words(joined), tf.where(mask[:, None], pointing, _IMPOSSIBLE)], 2)

    def _drawn(self, sources: tf.Tensor) -> tf.Tensor:
        """Its axes are the example, the proposal and the step."""
        count, width = self._settings.proposals, self._settings.width
        places, mask = self._encode(sources)
        steps = [tf.zeros([tf.shape(places)[0], count], tf.int32)]
        state = tf.repeat(places[:, 0], count, 0)
        heats = [0.0] + [self._settings.temperature] * (count - 1)
        for _ in range(tokens.MOST_STEPS):
            before = tf.reshape(self._meaning(places, steps[-1]), [-1, width])
            state, _ = self._decoder.cell(before, state)
            logits = self._logits(places, mask, tf.reshape(state, [-1, count, width]))
            gumbel = -tf.math.log(-tf.math.log(tf.random.uniform(tf.shape(logits), 1e-9)))
            steps.append(tf.argmax(logits + gumbel * tf.constant(heats)[:, None], 2, tf.int32))
        return tf.stack(steps[1:], 2)


def _padded(rows: Sequence[np.ndarray]) -> np.ndarray:
    return tf.keras.utils.pad_sequences(rows, padding="post")
