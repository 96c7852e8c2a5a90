"""Training steps must train as they do under tf.function(jit_compile=True)."""

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import xla_ml.tensorflow

pytestmark = pytest.mark.filterwarnings("error::xla_ml.runtime.fallback.FallbackWarning")

X = np.random.default_rng(0).normal(size=(32, 3)).astype(np.float32)
Y = np.sin(X.sum(1, keepdims=True))
STEPS = 20


def stock(function):
    return tf.function(function, jit_compile=True)


def train(wrap, library, optimizer, dtype=None):
    """The losses, then every variable. The first call creates the optimiser's."""
    keras.utils.set_random_seed(0)
    layers, random = library.layers, tf.random.Generator.from_seed(1)
    model = library.Sequential(
        [
            library.Input([3]),
            layers.Dense(8, use_bias=False, dtype=dtype),
            layers.BatchNormalization(dtype=dtype),
            layers.Activation("tanh"),
            # That of tf_keras cannot be seeded under XLA.
            *([layers.Dropout(0.25, seed=1)] if library is keras else []),
            layers.Dense(1),
        ]
    )
    model.set_weights([np.cos(np.arange(w.size)).reshape(w.shape) for w in model.get_weights()])
    optimizer = getattr(library.optimizers, optimizer)(0.05)

    @wrap
    def step(x, y):
        with tf.GradientTape() as tape:
            noisy = x + 0.01 * random.normal(x.shape)
            loss = tf.reduce_mean(tf.square(model(noisy, training=True) - y))
        weights = model.trainable_variables
        optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        return loss

    losses = np.array([step(X, Y) for _ in range(STEPS)])
    return [losses, *(v.numpy() for v in [*model.variables, *optimizer.variables, random.state])]


@pytest.mark.parametrize(
    ("library", "optimizer", "validate"),
    [(keras, "SGD", False), (keras, "Adam", True), (tf_keras, "Adam", False)],
)
def test_keras_trains(library, optimizer, validate, op_runs):
    got = train(xla_ml.tensorflow.jit(validate=validate), library, optimizer)
    assert len(op_runs) == STEPS and got[0][-5:].mean() < got[0][0] / 2
    for want, value in zip(train(stock, library, optimizer), got, strict=True):
        np.testing.assert_allclose(value, want, rtol=1e-3, atol=1e-4)


def test_every_kind_of_derivative(op_runs):
    @tf.custom_gradient
    def steep(x):
        return x, lambda gradient: 7 * gradient

    def derivatives(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape(persistent=True) as inner:
                inner.watch(x)
                cube, same = x * x * x, steep(x)
            first = inner.gradient(cube, x, unconnected_gradients="zero")
        with tf.autodiff.ForwardAccumulator(x, tf.ones(2)) as forward:
            square = x * x
        return first, outer.gradient(first, x), inner.gradient(same, x), forward.jvp(square)

    got = xla_ml.tensorflow.jit(derivatives)(tf.constant([1.0, 2.0]))
    np.testing.assert_array_equal(got, [[3, 12], [6, 12], [7, 7], [2, 4]])
    assert op_runs


def test_stateful_random_numbers_are_fresh(op_runs):
    def draw(x):
        whole = tf.random.uniform(x.shape, 5, 9, tf.int32)
        return tf.nn.dropout(x, 0.25), tf.nn.dropout(x, 0.25), tf.random.normal(x.shape), whole

    fast, ones = xla_ml.tensorflow.jit(draw), tf.ones(10_000)
    first, second = np.array(fast(ones)), np.array(fast(ones))
    assert len(op_runs) == 2 and (first != second).any(1).all() and (first[0] != first[1]).any()
    np.testing.assert_allclose(first.mean(1), [1, 1, 0, 6.5], atol=0.06)
    np.testing.assert_allclose(first[2].std(), 1, atol=0.05)
    # Another function must not repeat the numbers.
    assert (np.array(xla_ml.tensorflow.jit(draw)(ones)) != first).any(1).all()
