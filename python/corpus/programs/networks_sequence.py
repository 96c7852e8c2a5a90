"""Attention and recurrent networks."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.layers import (
    dense,
    dense_shapes,
    feed_forward,
    network,
    rms_norm,
    self_attention,
    standardize,
)
from xla_ml.corpus.programs.numerics import (
    Programs,
    trajectory,
)
from xla_ml.corpus.programs.shapes import KEY, bf16, f32, i32, program


def attention() -> Programs:
    """Multi-head self-attention."""
    for n, t, d, heads, causal, real, mode in [
        (1, 256, 64, 4, True, f32, "forward"),
        (64, 8, 32, 4, False, f32, "forward"),
        (2, 64, 128, 2, True, bf16, "forward"),
        (4, 64, 64, 8, True, f32, "sgd"),
        (8, 16, 16, 1, False, f32, "adam"),
    ]:
        params = real(d, 3 * d), real(d, d)
        yield network(
            f"n{n}_t{t}_d{d}",
            mode,
            self_attention,
            params,
            real(n, t, d),
            heads=heads,
            causal=causal,
        )


def transformer_block() -> Programs:
    """A pre-norm transformer block, as an encoder or a decoder."""

    def apply(params: Any, x: Array, decoder: bool) -> Array:
        weights, layers = params
        norm: Any = rms_norm if decoder else standardize
        x = x + self_attention(weights, norm(x), heads=4, causal=decoder)
        return x + feed_forward(layers, norm(x), jax.nn.silu if decoder else jax.nn.gelu)

    for n, t, d, decoder, real, mode in [
        (1, 128, 128, False, f32, "forward"),
        (32, 16, 32, False, f32, "forward"),
        (1, 8, 256, True, f32, "forward"),
        (2, 64, 64, True, bf16, "forward"),
        (4, 32, 32, True, f32, "sgd"),
    ]:
        params = (real(d, 3 * d), real(d, d)), dense_shapes(real, d, 4 * d, d)
        yield network(f"n{n}_t{t}_d{d}", mode, apply, params, real(n, t, d), decoder=decoder)


def _recurrent(cell: Any, gates: int, states: int, table: Any) -> Programs:
    def apply(params: Any, sequences: Array) -> Array:
        start = (jnp.zeros(len(params[1]), sequences.dtype),) * states
        return jax.vmap(lambda xs: trajectory(partial(cell, params), start, xs)[0])(sequences)

    for n, t, d, h, real, mode in table:
        params = (real(d, gates * h), real(gates * h)), real(h, gates * h)
        yield network(f"n{n}_t{t}_h{h}", mode, apply, params, real(n, t, d))


def rnn() -> Programs:
    """A leaky Elman network."""

    def cell(params: Any, state: Any, x: Array) -> Any:
        (h,) = state
        # The recurrent gain stays under one, so the state cannot turn chaotic.
        return (0.5 * h + 0.5 * jnp.tanh(dense(params[0], x) + h @ params[1] * len(h) ** -0.5),)

    yield from _recurrent(
        cell,
        1,
        1,
        [
            (1, 1000, 1, 8, f32, "forward"),
            (1, 200, 16, 256, f32, "forward"),
            (32, 32, 32, 64, bf16, "forward"),
            (4, 200, 2, 16, f32, "adam"),
            (64, 32, 16, 64, f32, "sgd"),
        ],
    )


def gru() -> Programs:
    """A gated recurrent unit."""

    def cell(params: Any, state: Any, x: Array) -> Any:
        (h,) = state
        xr, xz, xn = jnp.split(dense(params[0], x), 3)
        hr, hz, hn = jnp.split(h @ params[1], 3)
        z = jax.nn.sigmoid(xz + hz)
        return ((1 - z) * jnp.tanh(xn + jax.nn.sigmoid(xr + hr) * hn) + z * h,)

    yield from _recurrent(
        cell,
        3,
        1,
        [
            (1, 500, 3, 4, f32, "forward"),
            (128, 16, 16, 64, f32, "forward"),
            (4, 50, 32, 32, bf16, "forward"),
            (1, 100, 4, 16, f32, "sgd"),
            (16, 32, 8, 32, f32, "sgd"),
        ],
    )


def lstm() -> Programs:
    """A long short-term memory layer."""

    def cell(params: Any, state: Any, x: Array) -> Any:
        h, c = state
        i, f, g, o = jnp.split(dense(params[0], x) + h @ params[1], 4)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        return jax.nn.sigmoid(o) * jnp.tanh(c), c

    yield from _recurrent(
        cell,
        4,
        2,
        [
            (1, 300, 1, 16, f32, "forward"),
            (16, 32, 64, 128, f32, "forward"),
            (8, 24, 16, 64, bf16, "forward"),
            (2, 100, 2, 8, f32, "sgd"),
            (32, 20, 16, 32, f32, "sgd"),
        ],
    )


def state_space_model() -> Programs:
    """A selective state-space layer, by a sequential or an associative scan."""

    def layer(params: Any, x: Array, parallel: bool) -> Array:
        log_rate, to_step, to_input, to_output = params
        dt = jax.nn.softplus(x @ to_step)[..., None]
        terms = jnp.exp(-dt * jnp.exp(log_rate)), dt * x[..., None] * (x @ to_input)[:, None]
        if parallel:
            _, h = lax.associative_scan(lambda p, q: (p[0] * q[0], q[0] * p[1] + q[1]), terms)
        else:
            h = trajectory(lambda h, term: term[0] * h + term[1], jnp.zeros_like(log_rate), terms)
        return jnp.einsum("tds,ts->td", h, x @ to_output) * jax.nn.silu(x)

    def apply(params: Any, x: Array, parallel: bool) -> Array:
        return jax.vmap(partial(layer, params, parallel=parallel))(x)

    for n, t, d, s, parallel, real, mode in [
        (1, 1024, 4, 4, False, f32, "forward"),
        (4, 128, 64, 16, False, f32, "forward"),
        (2, 32, 64, 8, True, f32, "forward"),
        (1, 128, 32, 16, False, bf16, "forward"),
        (4, 64, 16, 4, False, f32, "sgd"),
    ]:
        params = real(d, s), real(d, d), real(d, s), real(d, s)
        yield network(f"n{n}_t{t}_d{d}", mode, apply, params, real(n, t, d), parallel=parallel)


def token_decoding() -> Programs:
    """Autoregressive top-k sampling from one attention layer with a key-value cache."""

    def decode(params: Any, cache: Array, token: Array, key: Array, steps: int, k: int) -> Array:
        table, qkv = params
        length = cache.shape[2]

        def step(state: Any, inputs: Any) -> Any:
            cache, token = state
            position, noise = inputs
            x = rms_norm(table[token])
            q, *entry = jnp.split(x @ qkv, 3, axis=-1)
            cache = cache.at[:, :, position].set(jnp.stack(entry))
            scores = jnp.einsum("bd,btd->bt", q, cache[0]) * q.shape[-1] ** -0.5
            weights = jax.nn.softmax(jnp.where(jnp.arange(length) <= position, scores, -1e9))
            x = x + jnp.einsum("bt,btd->bd", weights, cache[1])
            logits, best = lax.top_k(x.astype(jnp.float32) @ table.T, k)
            token = best[jnp.arange(len(best)), jnp.argmax(logits + noise, axis=-1)]
            return (cache, token), token

        inputs = jnp.arange(length - steps, length), random.gumbel(key, (steps, len(token), k))
        return lax.scan(step, (cache, token), inputs)[1]

    for n, t, d, words, steps, k, real in [
        (1, 64, 16, 64, 60, 4, f32),
        (1, 512, 128, 4096, 8, 40, f32),
        (16, 64, 32, 256, 16, 8, f32),
        (64, 128, 64, 1024, 1, 16, f32),
        (2, 128, 64, 512, 4, 1, bf16),
    ]:
        params = real(words, d), real(d, 3 * d)
        yield program(f"n{n}_d{d}", decode, params, real(2, n, t, d), i32(n), KEY, steps=steps, k=k)


FAMILIES: list[Family] = [
    attention,
    transformer_block,
    rnn,
    gru,
    lstm,
    state_space_model,
    token_decoding,
]
