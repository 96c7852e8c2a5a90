"""Networks on sets, graphs and coordinates, and the losses that train them."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, random

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.layers import (
    cross_entropy,
    dense_shapes,
    feed_forward,
    network,
    objective,
)
from xla_ml.corpus.programs.numerics import Programs, indices, unit
from xla_ml.corpus.programs.shapes import KEY, bf16, f32, f64, pred, u32


def embedding_model() -> Programs:
    """A factorisation machine and a dense tower over looked-up embeddings."""

    def apply(params: Any, ids: Array) -> Array:
        table, tower = params
        e = table[indices(ids, len(table))]
        return feed_forward(tower, e.mean(1) + 0.5 * (e.sum(1) ** 2 - jnp.sum(e**2, 1)))

    for n, fields, rows, d, real, mode in [
        (4096, 4, 1000, 8, f32, "forward"),
        (64, 128, 20000, 64, f32, "forward"),
        (256, 26, 5000, 32, bf16, "forward"),
        (512, 16, 10000, 16, f32, "sgd"),
        (32, 8, 2000, 32, f32, "adam"),
    ]:
        params = real(rows, d), dense_shapes(real, d, 32, 8)
        yield network(f"n{n}_d{d}", mode, apply, params, u32(n, fields))


def graph_network() -> Programs:
    """One round of message passing with mean aggregation."""

    def apply(params: Any, nodes: Array, edges: Array) -> Array:
        source, target = indices(edges, len(nodes))
        messages = feed_forward(params[0], jnp.concatenate([nodes[source], nodes[target]], -1))
        total = jax.ops.segment_sum(messages, target, len(nodes))
        degree = jnp.zeros(len(nodes), nodes.dtype).at[target].add(1)
        return nodes + feed_forward(params[1], total / jnp.maximum(degree, 1)[:, None])

    for n, e, d, real, mode in [
        (32, 128, 64, f32, "forward"),
        (4096, 32768, 4, f32, "forward"),
        (256, 1024, 32, bf16, "forward"),
        (1024, 4096, 16, f32, "sgd"),
        (64, 256, 8, f32, "adam"),
    ]:
        params = dense_shapes(real, 2 * d, d, d), dense_shapes(real, d, d)
        yield network(f"n{n}_d{d}", mode, apply, params, real(n, d), u32(2, e))


def variational_autoencoder() -> Programs:
    """The evidence lower bound of an autoencoder for binary images."""

    def loss(params: Any, images: Array, key: Array) -> Array:
        x = images.astype(params[0][0][0].dtype)
        mean, raw_scale = jnp.split(feed_forward(params[0], x), 2, axis=-1)
        scale = jax.nn.softplus(raw_scale) + 1e-2
        logits = feed_forward(params[1], mean + scale * random.normal(key, mean.shape, x.dtype))
        divergence = jnp.sum(0.5 * (mean**2 + scale**2 - 1) - jnp.log(scale), -1)
        return jnp.mean(jnp.sum(jax.nn.softplus(logits) - x * logits, -1) + divergence)

    for n, d, h, z, real, mode in [
        (128, 784, 256, 20, f32, "forward"),
        (2048, 8, 16, 2, f32, "forward"),
        (64, 256, 64, 16, bf16, "forward"),
        (32, 784, 64, 8, f32, "sgd"),
        (64, 32, 32, 2, f32, "sgd"),
    ]:
        params = dense_shapes(real, d, h, 2 * z), dense_shapes(real, z, h, d)
        yield objective(f"n{n}_d{d}", mode, loss, params, pred(n, d), KEY)


def contrastive_loss() -> Programs:
    """The symmetric InfoNCE loss between two projected views."""

    def loss(params: Any, left: Array, right: Array) -> Array:
        logits = unit(left @ params[0]) @ unit(right @ params[1]).T / 0.1
        labels = jnp.arange(len(left))
        return cross_entropy(logits, labels) + cross_entropy(logits.T, labels)

    for n, d, p, real, mode in [
        (1024, 32, 8, f32, "forward"),
        (64, 768, 256, f32, "forward"),
        (128, 128, 64, bf16, "sgd"),
        (512, 64, 32, f32, "sgd"),
        (32, 64, 16, f32, "adam"),
    ]:
        yield objective(f"n{n}_d{d}", mode, loss, [real(d, p)] * 2, real(n, d), real(n, d))


def physics_informed_network() -> Programs:
    """The residual of Poisson's equation for a tanh network, by nested differentiation."""

    def loss(params: Any, points: Array) -> Array:
        hessian = jax.hessian(lambda x: feed_forward(params, x, jnp.tanh)[0])
        curvature = jax.vmap(lambda x: jnp.trace(hessian(x)))(points)
        return jnp.mean((curvature + jnp.prod(jnp.sin(jnp.pi * points), axis=-1)) ** 2)

    for n, widths, real, mode in [
        (2048, (2, 32, 32), f32, "forward"),
        (256, (8, 64), f32, "forward"),
        (512, (3, 20, 20), f64, "forward"),
        (128, (1, 32), f32, "adam"),
        (256, (2, 16, 16), f32, "sgd"),
    ]:
        yield objective(
            f"n{n}_d{widths[0]}", mode, loss, dense_shapes(real, *widths, 1), real(n, widths[0])
        )


FAMILIES: list[Family] = [
    embedding_model,
    graph_network,
    variational_autoencoder,
    contrastive_loss,
    physics_informed_network,
]
