from dataclasses import replace

import keras
import numpy as np
import pytest
import tensorflow as tf

import xla_ml.tensorflow
from xla_ml.runtime.planner import Planner
from xla_ml.tensorflow import FallbackWarning

pytestmark = pytest.mark.filterwarnings("error::xla_ml.runtime.fallback.FallbackWarning")

X = np.random.default_rng(0).normal(size=(96, 3)).astype(np.float32)


@tf.function
def spread(points, scale=1.0, squared=True):
    gaps = points["x"][:, None] - points["x"]
    distances = tf.reduce_sum(tf.square(gaps) if squared else tf.abs(gaps), -1)
    return {"sum": scale * tf.reduce_sum(distances, 1), "none": None, "same": points["x"]}


@pytest.mark.parametrize("plan", [None, (), ("inline+algsimp", "no-library-reduce")])
def test_structures_keywords_and_new_shapes(plan, force_plan):
    if plan is not None:
        force_plan(*plan)
    fast = xla_ml.tensorflow.jit(spread)
    # The last is a slice, which is not aligned.
    for x, squared in [(X, True), (X[:7], False), (tf.constant(X)[1:], True)]:
        got, want = (f({"x": x}, squared=squared, scale=tf.constant(2.0)) for f in (fast, spread))
        tf.nest.assert_same_structure(got, want)
        np.testing.assert_allclose(got["sum"], want["sum"], rtol=1e-5)
        np.testing.assert_array_equal(got["same"], x)


def test_a_rewrite_is_what_runs(faulty_compiler, force_plan):
    force_plan("miscompile")
    np.testing.assert_array_equal(xla_ml.tensorflow.jit(lambda x: x + 1)(X), -(X + 1))


@pytest.mark.parametrize("variables", [1, 3], ids=["called eagerly", "in a graph"])
def test_settings_reach_the_op_and_its_failure_falls_back(variables, op_runs, monkeypatch):
    plan, counts = Planner.plan, [tf.Variable(0) for _ in range(variables)]
    monkeypatch.setattr(Planner, "plan", lambda self: replace(plan(self), compile_options=b"\xff"))
    fast = xla_ml.tensorflow.jit(lambda: [count.assign_add(1) for count in counts])
    with pytest.warns(FallbackWarning, match="cannot compile.*compile_options is damaged$"):
        assert fast() == [1] * variables
    assert fast() == [2] * variables and len(op_runs) == 1


def test_a_keras_model_follows_its_weights():
    layers = [keras.layers.Dense(8), keras.layers.LayerNormalization(), keras.layers.Dropout(0.5)]
    model = keras.Sequential(layers)
    fast = xla_ml.tensorflow.jit(model)
    for _ in range(2):
        np.testing.assert_allclose(fast(X), model(X), atol=1e-5)
        model.set_weights([weight + 0.5 * np.sin(weight) for weight in model.get_weights()])
    assert "from the runtime policy" in fast.explain(X)


def test_variables_are_assigned_once_a_call_even_when_tuned():
    total, calls = tf.Variable(tf.zeros(3)), tf.Variable(0)

    @xla_ml.tensorflow.jit(tune=2)
    def accumulate(x, counter):
        counter.assign_add(1)
        return tf.reduce_max(total.assign_add(tf.reduce_sum(x, 0)))

    assert accumulate(X, calls) != accumulate(X, calls)
    np.testing.assert_allclose(total, 2 * X.sum(0), rtol=1e-5)
    assert calls == 2


def test_one_signature_falls_back_alone(faulty_compiler, force_plan):
    force_plan("miscompile")
    fast = xla_ml.tensorflow.jit(lambda x: x + 1 if len(x.shape) else tf.range(x))
    with pytest.warns(FallbackWarning, match="needs the value"):
        assert fast(tf.constant(2)).shape == (2,)
    np.testing.assert_array_equal(fast(X), -(X + 1))


def test_under_a_tape_and_an_outer_function():
    fast, x = xla_ml.tensorflow.jit(lambda x: x * x), tf.constant(X)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = fast(x)
    np.testing.assert_allclose(tape.gradient(y, x), 2 * X)
    np.testing.assert_allclose(tf.function(fast, jit_compile=True)(x), X * X)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda x, n: tf.strings.length(tf.strings.as_string(x)), "cannot compile it.*AsString"),
        (lambda x, n: tf.reshape(x, [n, -1]), "needs the value of an argument"),
        (lambda x, n: tf.boolean_mask(x[:, 0], x[:, 0] > 0), "depends on values"),
    ],
)
def test_what_xla_cannot_stand_for_runs_as_it_is(function, reason):
    fast = xla_ml.tensorflow.jit(function)
    with pytest.warns(FallbackWarning, match=reason):
        fast(X, tf.constant(2))
    np.testing.assert_array_equal(fast(X, tf.constant(4)), function(X, 4))


def test_validation_drops_a_wrong_plan(faulty_compiler, force_plan):
    force_plan("miscompile")
    with pytest.warns(xla_ml.tensorflow.FallbackWarning, match="changed its result"):
        assert xla_ml.tensorflow.jit(lambda x: x + 3, validate=True)(tf.constant(1.0)) == 4
