"""Keras models, compiled through tf.function."""

from typing import Any

import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import (
    import_keras,
    keras_step,
    seeded,
    variants,
)


@variants((32, 200, 64, "forward"), (1, 64, 32, "forward"), (16, 64, 16, "adam"), tensorflow=True)
def text_classifier(n: int, t: int, width: int, mode: str) -> Call:
    """Convolutions of several widths over word embeddings, pooled over time."""
    keras = import_keras()
    layers, words = keras.layers, keras.Input((t,), dtype="int32")
    x = layers.Embedding(2000, width)(words)
    found = [layers.Conv1D(width, size, activation="relu")(x) for size in (3, 5)]
    pooled = layers.Concatenate()([layers.GlobalMaxPooling1D()(y) for y in found])
    model = keras.Model(words, layers.Dense(4, activation="softmax")(pooled))
    rng = seeded()
    text = (rng.zipf(1.2, (n, t)) % 2000).astype(np.int32)
    if mode == "forward":
        return (lambda text: model(text)), text
    loss = keras.losses.sparse_categorical_crossentropy
    step = keras_step(mode, model, lambda text, labels: loss(labels, model(text)))
    return step, text, rng.randint(0, 4, n, np.int32)


@variants((1, 128, 3, "forward"), (4, 24, 2, "forward"), (4, 16, 2, "sgd"), tensorflow=True)
def super_resolution(n: int, size: int, scale: int, mode: str) -> Call:
    """A sub-pixel convolutional network that enlarges images."""
    import tensorflow as tf

    keras = import_keras()
    hidden = [
        keras.layers.Conv2D(f, k, padding="same", activation="relu") for f, k in [(32, 5), (16, 3)]
    ]
    last = keras.layers.Conv2D(scale**2, 3, padding="same")
    model = keras.Sequential([keras.Input((size, size, 1)), *hidden, last])

    def enlarge(images: Any) -> Any:
        return tf.nn.depth_to_space(model(images), scale)

    small, large = (tf.TensorSpec((n, side, side, 1)) for side in (size, size * scale))
    if mode == "forward":
        return enlarge, small
    return keras_step(mode, model, lambda x, y: keras.losses.huber(y, enlarge(x))), small, large


@variants((32, 4, 1, "adam"), (256, 32, 1, "rmsprop"), (64, 8, 51, "sgd"), tensorflow=True)
def q_learning(n: int, d: int, quantiles: int, mode: str) -> Call:
    """A step of double Q-learning with a duelling head, on the mean return or its quantiles."""
    import tensorflow as tf

    keras = import_keras()

    def network() -> Any:
        state = keras.Input((d,))
        x = keras.layers.Dense(128, activation="relu")(state)
        gain = keras.layers.Reshape((6, quantiles))(keras.layers.Dense(6 * quantiles)(x))
        value = keras.layers.Reshape((1, quantiles))(keras.layers.Dense(quantiles)(x))
        return keras.Model(state, value + gain - keras.ops.mean(gain, 1, keepdims=True))

    online, target = network(), network()

    def loss(states: Any, actions: Any, rewards: Any, successors: Any) -> Any:
        best = tf.argmax(tf.reduce_mean(online(successors), -1), -1)
        goal = rewards + 0.99 * tf.gather(target(successors), best, batch_dims=1)
        taken = tf.gather(online(states), actions, batch_dims=1)
        errors = tf.stop_gradient(goal)[:, None, :] - taken[:, :, None]
        levels = (tf.range(quantiles, dtype=tf.float32)[:, None] + 0.5) / quantiles
        huber = tf.where(tf.abs(errors) < 1, 0.5 * errors**2, tf.abs(errors) - 0.5)
        return tf.abs(levels - tf.cast(errors < 0, tf.float32)) * huber

    states, actions = tf.TensorSpec((n, d)), seeded().randint(0, 6, n, np.int32)
    return keras_step(mode, online, loss), states, actions, tf.TensorSpec((n, 1)), states


FAMILIES: list[Family] = [text_classifier, super_resolution, q_learning]
