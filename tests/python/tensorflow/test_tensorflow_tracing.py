"""All that tf.function does around a trace must hold under `jit` too."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import keras
import numpy as np
import pytest
import tensorflow as tf

from xla_ml.tensorflow import FallbackWarning, jit

pytestmark = pytest.mark.filterwarnings("error::xla_ml.runtime.fallback.FallbackWarning")

X = tf.constant([1.0, 2.0, 3.0])


def test_it_traces_as_often_and_in_the_callers_scopes(op_runs):
    def observe(wrap):
        events, state = [], []

        def doubled(create, **options):
            return create(**{**options, "initial_value": 2 * options["initial_value"]})

        @wrap
        def function(x):
            if not state:
                state.append(tf.Variable(4.0, name="v"))
            events.append((tf.get_current_name_scope(), tf.distribute.has_strategy(), x.shape))
            return x * state[0]

        with tf.name_scope("outer"), tf.device("/CPU:0"), tf.variable_creator_scope(doubled):
            results = [function(x).numpy().tolist() for x in (X, X, X[:2])]
        return events, results, state[0].name

    assert observe(jit) == observe(lambda f: tf.function(f, jit_compile=True))
    assert len(op_runs) == 3


def test_variables_as_arguments_even_twice(op_runs):
    @jit
    def add(first, second, x):
        first.assign_add(x)
        second.assign_add(first)
        return first + second

    a, b = tf.Variable(0.0), tf.Variable(0.0)
    assert [add(a, b, X[0]), add(b, a, X[0]), add(a, a, X[0])] == [2, 5, 16]
    assert [a.numpy(), b.numpy(), len(op_runs)] == [8, 2, 3]


def test_each_instance_creates_its_own_variables_and_can_be_freed(op_runs):
    class Counter:
        total = None

        @jit
        def add(self, x):
            if self.total is None:
                self.total = tf.Variable(0.0)
            return self.total.assign_add(tf.reduce_sum(x))

    a, b = Counter(), Counter()
    assert [a.add(X), a.add(X), b.add(X), len(op_runs)] == [6, 12, 6, 3]
    total = weakref.ref(a.total)
    del a
    gc.collect()
    assert total() is None


def test_an_input_signature_converts_refuses_and_traces_once(op_runs):
    shapes = []

    @jit
    @tf.function(input_signature=[tf.TensorSpec([None])])
    def mean(x):
        shapes.append(x.shape.as_list())
        return tf.reduce_mean(x)

    assert [mean([1, 3]), mean(X + 1), mean(x=np.float32([5]))] == [2, 3, 5]
    assert shapes == [[None]] and len(op_runs) == 3
    with pytest.raises(TypeError):
        mean(tf.ones([2, 2]))


def test_constant_empty_ragged_and_absent_results(op_runs):
    total = tf.Variable(0.0)
    empty, shape, number = jit(lambda x, e: (e + 1, tf.shape(x), 7))(X, X[:0])
    assert (empty.shape, shape, number) == ((0,), [3], 7)
    ragged = jit(lambda r: r * 2)(tf.ragged.constant([[1.0], [2.0, 3.0]]))
    assert ragged.to_list() == [[2], [4, 6]]
    assert jit(lambda: (total.assign_add(1.0), None)[1])() is None and total == 1
    assert jit(lambda x: None)(X) is None and len(op_runs) == 4


def test_a_tensor_as_a_loops_bound_is_read_at_each_call(op_runs):
    @jit
    def doubled(x, times):
        for _ in tf.range(times):
            x *= 2
        return x

    assert [doubled(X[0], tf.constant(n)) for n in (1, 4)] == [2, 16] and len(op_runs) == 2


def test_a_variable_as_a_shape_is_read_at_each_call():
    rows = tf.Variable(1)
    fast = jit(lambda x: tf.reshape(x, [rows, -1]))
    with pytest.warns(FallbackWarning, match="needs the value.*Reshape"):
        assert fast(X).shape == (1, 3)
    rows.assign(3)
    assert fast(X).shape == (3, 1)


def test_a_variable_is_updated_in_place_unless_a_tensor_shares_its_buffer(op_runs):
    table = tf.Variable(tf.zeros([1 << 10, 3]))
    fast = jit(lambda x: table.scatter_nd_add([[5]], x[None])[5])

    def address():
        return np.asarray(memoryview(table.read_value())).ctypes.data

    fast(X)
    before = address()
    assert fast(X)[2] == 6 and address() == before and len(op_runs) == 2
    snapshot = table.read_value()
    assert fast(X)[2] == 9 and snapshot[5, 2] == 6


def test_threads_lose_no_update(op_runs):
    calls = tf.Variable(0)
    count = jit(lambda: calls.assign_add(1))
    with ThreadPoolExecutor(4) as threads:
        assert sorted(threads.map(lambda _: int(count()), range(200))) == [*range(1, 201)]


def test_under_a_strategy(op_runs):
    strategy = tf.distribute.OneDeviceStrategy("/CPU:0")
    with strategy.scope():
        total = tf.Variable(0.0)
    add = jit(lambda x: total.assign_add(tf.reduce_sum(x)))
    assert [strategy.run(add, (X,)), strategy.run(add, (X,)), len(op_runs)] == [6, 12, 2]


def test_what_cannot_be_traced_runs_as_it_is_and_a_mistake_raises(op_runs):
    fast = jit(lambda x, eager: x * x.numpy() if eager else x + X)
    with pytest.warns(FallbackWarning, match="cannot trace it.*no attribute 'numpy'"):
        assert fast(X, True)[2] == 9
    with pytest.raises(tf.errors.InvalidArgumentError):
        fast(X[:2], False)
    assert [fast(X, True)[2], fast(X, False)[2], len(op_runs)] == [9, 6, 1]


def test_a_variable_that_cannot_be_initialised_is_an_error():
    state = []

    def function(x):
        if not state:
            state.append(tf.Variable(x))
        return tf.reduce_sum(state[0])

    with pytest.raises(ValueError, match="create the variable outside"):
        jit(function)(X)


def test_a_keras_layer_can_have_it_on_call(op_runs):
    class Double(keras.Layer):
        @jit
        def call(self, x, training=False):
            return x * (2 if training else 1)

    assert Double()(X, training=True)[2] == 6 and op_runs
