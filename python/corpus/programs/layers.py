"""Network layers, their parameter shapes, and training steps."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Program
from xla_ml.corpus.programs.shapes import i32, program


def dense_shapes(real: Any, *widths: int) -> list[Any]:
    return [(real(m, n), real(n)) for m, n in pairwise(widths)]


def dense(layer: Any, x: Array) -> Array:
    weights, bias = layer
    return x @ weights + bias


def feed_forward(layers: Any, x: Array, activation: Any = jax.nn.relu) -> Array:
    for layer in layers[:-1]:
        x = activation(dense(layer, x))
    return dense(layers[-1], x)


def convolve(x: Array, kernel: Array, stride: int = 1, groups: int = 1) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(
        x, kernel, (stride, stride), "SAME", dimension_numbers=layout, feature_group_count=groups
    )


def standardize(x: Array, axis: Any = -1) -> Array:
    centred = x - x.mean(axis, keepdims=True)
    return centred * lax.rsqrt(x.var(axis, keepdims=True) + 1e-5)


def rms_norm(x: Array) -> Array:
    return x * lax.rsqrt(jnp.mean(x**2, -1, keepdims=True) + 1e-5)


def self_attention(weights: Any, x: Array, heads: int, causal: bool) -> Array:
    qkv, out = weights
    q, k, v = (t.reshape(*x.shape[:2], heads, -1) for t in jnp.split(x @ qkv, 3, axis=-1))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * q.shape[-1] ** -0.5
    if causal:
        scores = jnp.where(jnp.tril(jnp.ones(scores.shape[-2:], bool)), scores, -1e9)
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v).reshape(x.shape) @ out


def cross_entropy(logits: Array, labels: Array) -> Array:
    log_p = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -jnp.mean(jnp.take_along_axis(log_p, labels[:, None] % logits.shape[-1], axis=-1))


def _sgd_step(loss: Callable[..., Array], params: Any, *data: Any) -> Any:
    value, grads = jax.value_and_grad(loss)(params, *data)
    return value, jax.tree.map(lambda p, g: p - 0.1 * g, params, grads)


def _adam_step(loss: Callable[..., Array], state: Any, *data: Any) -> Any:
    params, mean, square = state
    value, grads = jax.value_and_grad(loss)(params, *data)
    mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, grads)
    square = jax.tree.map(lambda s, g: 0.999 * jnp.abs(s) + 0.001 * g**2, square, grads)
    params = jax.tree.map(lambda p, m, s: p - 1e-3 * m / (jnp.sqrt(s) + 1e-6), params, mean, square)
    return value, (params, mean, square)


def objective(label: str, mode: str, loss: Any, params: Any, *data: Any, **static: Any) -> Program:
    """Evaluates `loss` (mode "forward"), or takes one step on it (mode "sgd" or "adam")."""
    base = program(f"{label}_{mode}", loss, params, *data, **static)
    if mode == "forward":
        return base
    step, state = {"sgd": (_sgd_step, params), "adam": (_adam_step, (params,) * 3)}[mode]
    return replace(base, function=partial(step, base.function), arguments=(state, *data))


def network(label: str, mode: str, apply: Any, params: Any, *data: Any, **static: int) -> Program:
    """Like `objective`, but trains `apply` as a classifier on its mean-pooled output."""
    if mode == "forward":
        return objective(label, mode, apply, params, *data, **static)

    def loss(params: Any, labels: Array, *data: Any, **static: int) -> Array:
        output = apply(params, *data, **static)
        return cross_entropy(output.mean(tuple(range(1, output.ndim - 1))), labels)

    return objective(label, mode, loss, params, i32(data[0].shape[0]), *data, **static)
