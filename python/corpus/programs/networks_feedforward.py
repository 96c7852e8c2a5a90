"""Dense and convolutional networks."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.layers import (
    convolve,
    dense_shapes,
    feed_forward,
    network,
    rms_norm,
    standardize,
)
from xla_ml.corpus.programs.numerics import (
    Programs,
)
from xla_ml.corpus.programs.shapes import bf16, f32


def mlp() -> Programs:
    """A multilayer perceptron."""
    for n, widths, real, mode in [
        (1, (784, 512, 256, 10), f32, "forward"),
        (4096, (4, 32, 32, 2), f32, "forward"),
        (128, (256, 512, 64), bf16, "forward"),
        (32, (16, 64, 64, 8), f32, "adam"),
        (128, (784, 128, 10), f32, "sgd"),
    ]:
        yield network(
            f"n{n}_d{widths[0]}",
            mode,
            feed_forward,
            dense_shapes(real, *widths),
            real(n, widths[0]),
        )


def cnn() -> Programs:
    """A two-layer convolutional classifier with pooling."""

    def apply(params: Any, x: Array) -> Array:
        kernels, head = params
        for kernel in kernels:
            x = jax.nn.relu(convolve(x, kernel))
            x = lax.reduce_window(x, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return feed_forward(head, x.reshape(len(x), -1))

    for n, side, colours, c, real, mode in [
        (1, 28, 1, 16, f32, "forward"),
        (8, 32, 3, 16, f32, "forward"),
        (2, 64, 3, 8, bf16, "forward"),
        (8, 28, 1, 8, f32, "sgd"),
        (16, 8, 4, 16, f32, "sgd"),
    ]:
        kernels = [real(3, 3, colours, c), real(3, 3, c, 2 * c)]
        params = kernels, dense_shapes(real, (side // 4) ** 2 * 2 * c, 10)
        yield network(f"n{n}_side{side}", mode, apply, params, real(n, side, side, colours))


def separable_convolution() -> Programs:
    """An inverted bottleneck: pointwise, depthwise and pointwise convolutions with a gate."""

    def apply(params: Any, x: Array, stride: int) -> Array:
        expand, depthwise, gate, project = params
        h = jax.nn.relu6(x @ expand)
        h = jax.nn.hard_swish(convolve(h, depthwise, stride, groups=h.shape[-1]))
        return (h * jax.nn.sigmoid(h.mean((1, 2), keepdims=True) @ gate)) @ project

    for n, side, c, stride, real, mode in [
        (1, 56, 8, 1, f32, "forward"),
        (1, 7, 96, 1, f32, "forward"),
        (8, 32, 4, 2, f32, "forward"),
        (2, 14, 32, 2, bf16, "forward"),
        (2, 8, 8, 1, f32, "sgd"),
    ]:
        params = real(c, 4 * c), real(3, 3, 1, 4 * c), real(4 * c, 4 * c), real(4 * c, c)
        yield network(
            f"n{n}_side{side}", mode, apply, params, real(n, side, side, c), stride=stride
        )


def residual_block() -> Programs:
    """A ResNet block with batch normalisation."""

    def apply(params: Any, x: Array) -> Array:
        h = x
        for kernel, scale, bias in params:
            h = convolve(jax.nn.relu(standardize(h, (0, 1, 2)) * scale + bias), kernel)
        return x + h

    for n, side, c, real, mode in [
        (1, 64, 8, f32, "forward"),
        (8, 16, 32, f32, "forward"),
        (2, 8, 64, bf16, "forward"),
        (4, 16, 8, f32, "sgd"),
        (4, 4, 32, f32, "sgd"),
    ]:
        params = [(real(3, 3, c, c), real(c), real(c))] * 2
        yield network(f"n{n}_side{side}_c{c}", mode, apply, params, real(n, side, side, c))


def normalisation() -> Programs:
    """Layer, RMS, group and batch normalisation, each with an affine map and an activation."""

    def group(x: Array) -> Array:
        return standardize(x.reshape(*x.shape[:-1], 8, -1), (1, 2, 4)).reshape(x.shape)

    def apply(norm: Any, params: Any, x: Array) -> Array:
        scale, bias = params
        return jax.nn.silu(norm(x) * scale + bias)

    for name, norm, shape, real, mode in [
        ("layer", standardize, (8, 128, 768), f32, "forward"),
        ("layer", standardize, (32, 64, 16), f32, "sgd"),
        ("rms", rms_norm, (64, 2048), bf16, "forward"),
        ("group", group, (4, 32, 32, 32), f32, "forward"),
        ("batch", partial(standardize, axis=0), (512, 128), f32, "adam"),
    ]:
        yield network(name, mode, partial(apply, norm), [real(shape[-1])] * 2, real(*shape))


def mixture_of_experts() -> Programs:
    """A feed-forward layer that routes each token to its two best experts."""

    def apply(params: Any, x: Array) -> Array:
        router, up, down = params
        # Routing is in single precision, where scores rarely tie.
        scores, chosen = lax.top_k(x.astype(jnp.float32) @ router, 2)
        routes = jax.nn.one_hot(chosen, len(up), dtype=x.dtype)
        gates = jnp.einsum("tk,tke->te", jax.nn.softmax(scores).astype(x.dtype), routes)
        hidden = jax.nn.gelu(jnp.einsum("td,edh->teh", x, up))
        return jnp.einsum("te,teh,ehd->td", gates, hidden, down)

    for n, d, e, real, mode in [
        (4, 128, 8, f32, "forward"),
        (1024, 16, 4, f32, "forward"),
        (8, 64, 4, bf16, "forward"),
        (128, 32, 8, f32, "sgd"),
        (32, 16, 16, f32, "sgd"),
    ]:
        params = real(d, e), real(e, d, 2 * d), real(e, 2 * d, d)
        yield network(f"n{n}_d{d}_e{e}", mode, apply, params, real(n, d))


FAMILIES: list[Family] = [
    mlp,
    cnn,
    separable_convolution,
    residual_block,
    normalisation,
    mixture_of_experts,
]
