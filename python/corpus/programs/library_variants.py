"""Libraries' versions of programs that have a family already. Each joins the one of its name."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import (
    import_diffrax,
    import_keras,
    in_mode,
    keras_step,
    linen,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import f32, f64


@variants(("keras", 128, "adam"), ("keras", 16, "forward"), tensorflow=True)
def mlp(library: str, n: int, mode: str) -> Call:
    import tensorflow as tf

    keras = import_keras()
    hidden = [keras.layers.Dense(width, activation="relu") for width in (128, 64)]
    model = keras.Sequential([keras.Input((784,)), *hidden, keras.layers.Dense(10, "softmax")])
    if mode == "forward":
        return (lambda x: model(x)), tf.TensorSpec((n, 784))
    loss = keras.losses.sparse_categorical_crossentropy
    step = keras_step(mode, model, lambda x, y: loss(y, model(x)))
    return step, tf.TensorSpec((n, 784)), tf.TensorSpec((n,), tf.int32)


@variants(("keras", 1, 64), ("keras", 32, 28), tensorflow=True)
def cnn(library: str, n: int, size: int) -> Call:
    import tensorflow as tf

    keras = import_keras()
    layers, stack = keras.layers, [keras.Input((size, size, 3))]
    for width in (16, 32):
        stack += [layers.Conv2D(width, 3), layers.BatchNormalization()]
        stack += [layers.ReLU(), layers.MaxPooling2D()]
    model = keras.Sequential([*stack, layers.Flatten(), layers.Dense(10, "softmax")])
    return (lambda x: model(x)), tf.TensorSpec((n, size, size, 3))


@variants(("flax", 1, 200, 32, "forward"), ("flax", 16, 32, 64, "grad"))
def lstm(library: str, n: int, t: int, d: int, mode: str) -> Call:
    from flax import linen as nn

    apply, params = linen(lambda x: nn.RNN(nn.OptimizedLSTMCell(d))(x), f32(n, t, d))
    return in_mode(mode, apply), params, f32(n, t, d)


@variants(("keras", 8, 100, 32), tensorflow=True)
def gru(library: str, n: int, t: int, d: int) -> Call:
    import tensorflow as tf

    keras = import_keras()
    model = keras.Sequential([keras.Input((t, d)), keras.layers.GRU(d, use_cudnn=False)])
    return (lambda x: model(x)), tf.TensorSpec((n, t, d))


@variants(("flax", 2, 128, 128, "forward"), ("flax", 4, 32, 64, "grad"))
def transformer_block(library: str, n: int, t: int, d: int, mode: str) -> Call:
    from flax import linen as nn

    def body(x: Array) -> Array:
        mask = nn.make_causal_mask(x[..., 0])
        x += nn.MultiHeadDotProductAttention(4)(nn.LayerNorm()(x), mask=mask)
        return x + nn.Dense(d)(nn.gelu(nn.Dense(4 * d)(nn.LayerNorm()(x))))

    apply, params = linen(body, f32(n, t, d))
    return in_mode(mode, apply), params, f32(n, t, d)


@variants(("diffrax", 1, f64), ("odeint", 64, f32))
def adaptive_integrator(library: str, n: int, real: Any) -> Call:
    from jax.experimental.ode import odeint

    diffrax = import_diffrax()

    def field(y: Array, t: Array) -> Array:
        return jnp.stack([y[1], 2 * (1 - y[0] ** 2) * y[1] - y[0]])

    def solve(y: Array) -> Array:
        if library == "odeint":
            return odeint(field, y, jnp.linspace(0, 10, 20), rtol=1e-5, atol=1e-5)
        term = diffrax.ODETerm(lambda t, y, _: field(y, t))
        control = diffrax.PIDController(1e-8, 1e-8)
        return diffrax.diffeqsolve(
            term, diffrax.Tsit5(), 0.0, 20.0, None, y, stepsize_controller=control, throw=False
        ).ys

    starts = seeded().randn(n, 2)
    return (jax.vmap(solve), starts) if n > 1 else (solve, starts[0])


@variants(("cg", 300, f64), ("bicgstab", 64, f32))
def conjugate_gradient(solver: str, n: int, real: Any) -> Call:
    from jax.scipy.sparse import linalg

    def solve(a: Array, b: Array) -> Array:
        return getattr(linalg, solver)(a, b, maxiter=200)[0]

    rng = seeded()
    root = rng.randn(n, n)
    return solve, root @ root.T / n + 0.1 * np.eye(n), rng.randn(n)


@variants(("welch", 8, 16384))
def spectrogram(method: str, n: int, t: int) -> Call:
    from jax.scipy import signal

    return (lambda x: signal.welch(x, nperseg=256)[1]), f32(n, t)


FAMILIES: list[Family] = [
    mlp,
    cnn,
    lstm,
    gru,
    transformer_block,
    adaptive_integrator,
    conjugate_gradient,
    spectrogram,
]
