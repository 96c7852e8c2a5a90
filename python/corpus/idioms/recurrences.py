"""Long loops over a small state: filters, recurrent networks, samplers and solvers."""

from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import Sketch, size


def matrix_recursion(draw: Random) -> Sketch:
    """Carries a covariance, a chain's probabilities or a complex state along a series."""
    states, length = size(draw, 2, 48), size(draw, 30, 20_000)
    series = size(draw, 2, 256) if draw.random() < 0.4 else 1
    kind = draw.choice(["covariance", "covariance", "logarithms", "probabilities", "waves"])
    keeps_all = draw.random() < 0.5

    def step(state: Array, matrix: Array, seen: Array) -> Array:
        if kind == "covariance":
            spread = matrix @ state @ matrix.T / states**2 + jnp.eye(states, dtype=seen.dtype)
            gain = spread @ seen
            return spread - jnp.outer(gain, gain) / (1 + seen @ gain)
        if kind == "logarithms":
            return jax.nn.log_softmax(jax.nn.logsumexp(state[:, None] + matrix, 0) + seen)
        if kind == "waves":
            turned = (matrix + 1j * matrix.T) @ state * jnp.exp(1j * seen) + 1
            return turned / (1 + jnp.linalg.norm(turned))
        weights = state @ jnp.abs(matrix) * jnp.exp(seen)
        return weights / weights.sum()

    def run(matrix: Array, data: Array) -> object:
        def advance(state: Array, seen: Array) -> tuple[Array, Array]:
            state = step(state, matrix, seen)
            return state, jnp.real(state if keeps_all else state.sum())

        start = jnp.eye(states, dtype=data.dtype) if kind == "covariance" else jnp.exp(data[0])
        return lax.scan(advance, start * (1j if kind == "waves" else 1), data)[1]

    def program(matrix: Array, data: Array) -> object:
        return jax.vmap(run, (None, 0))(matrix, data) if series > 1 else run(matrix, data[0])

    work = states**2 * (2 + 0.2 * states if kind == "covariance" else 2)
    return Sketch(
        program, [(states, states), (series, length, states)], length * (400 + series * work)
    )


def recurrent_cell(draw: Random) -> Sketch:
    """One gate is a plain cell, two a minimal gated one, and four an LSTM."""
    batch, width, inputs = size(draw, 1, 128), size(draw, 4, 256), size(draw, 1, 64)
    length, gates = size(draw, 16, 1000), draw.choice([1, 2, 4])
    is_joined = draw.random() < 0.5

    def program(weights: Array, series: Array) -> Array:
        def step(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
            hidden, cell = state
            if is_joined:
                mixed = jnp.concatenate([hidden, x], -1) @ weights
            else:
                mixed = hidden @ weights[:width] + x @ weights[width:]
            first, *rest = jnp.split(mixed / width, gates, -1)
            news, opened = jnp.tanh(first), [jax.nn.sigmoid(gate) for gate in rest]
            if gates == 4:
                cell = opened[0] * cell + opened[1] * news
                news = opened[2] * jnp.tanh(cell)
            hidden = opened[0] * hidden + (1 - opened[0]) * news if gates == 2 else news
            return (hidden, cell), hidden

        start = jnp.zeros((batch, width), series.dtype)
        return lax.scan(step, (start, start), series)[1]

    cost = length * (500 + batch * gates * width * (2 + 0.06 * (width + inputs)))
    return Sketch(program, [(width + inputs, gates * width), (length, batch, inputs)], cost)


def trained_sequence(draw: Random) -> Sketch:
    """The gradient of a recurrent network or a neural differential equation."""
    batch, width, inputs = size(draw, 1, 128), size(draw, 8, 256), size(draw, 2, 128)
    length, gates, by_rows = size(draw, 8, 400), draw.choice([1, 3, 4]), draw.random() < 0.5
    reads_out = draw.random() < 0.5

    def layer(x: Array, weights: Array) -> Array:
        return x @ (weights.T if by_rows else weights) / x.shape[-1]

    def loss(weights: tuple[Array, ...], series: Array) -> Array:
        def step(hidden: Array, x: Array) -> tuple[Array, Array]:
            news, *rest = jnp.split(layer(x, weights[0]) + layer(hidden, weights[1]), gates, -1)
            news = jnp.tanh(news)
            for gate in map(jax.nn.sigmoid, rest):
                news = gate * news + (1 - gate) * hidden
            return news, layer(news, weights[2]) if reads_out else news

        start = jnp.zeros((*series.shape[1:-1], width), series.dtype)
        return jnp.mean(lax.scan(step, start, series)[1] ** 2)

    def program(series: Array, *weights: Array) -> object:
        return jax.grad(loss)(weights, lax.stop_gradient(series if batch > 1 else series[:, 0]))

    layers = (inputs, gates * width), (width, gates * width), (width, inputs)
    cost = length * (5000 + (batch + 4) * gates * width * (3 + 0.1 * (width + inputs)))
    shapes = [(length, batch, inputs), *(shape[:: -1 if by_rows else 1] for shape in layers)]
    return Sketch(program, shapes, cost / 2)


def ensemble(draw: Random) -> Sketch:
    """Members of a few components, stepped by Runge and Kutta, or by noise that may be refused."""
    members, parts, steps = size(draw, 1, 4096), draw.randint(2, 6), size(draw, 10, 2000)
    stages, is_random = draw.choice([1, 2, 4]), draw.random() < 0.5
    bend = draw.choice([jnp.tanh, jnp.sin, lambda x: x / (1 + x * x), lambda x: x])
    keeps_all = draw.random() < 0.4

    def rate(x: Array) -> Array:
        return jnp.stack([bend(x[i - 1]) * (0.5 - x[i - 2] ** 2) - x[i] for i in range(parts)])

    def step(x: Array, key: Array) -> tuple[Array, Array | None]:
        moved = x
        for _ in range(stages):
            moved = x + 0.01 * rate(moved)
        if is_random:
            push, toss = jax.random.split(key)
            moved += 0.05 * jax.random.normal(push, x.shape, x.dtype)
            accepts = jnp.log(jax.random.uniform(toss, dtype=x.dtype)) < x @ x - moved @ moved
            moved = jnp.where(accepts, moved, x)
        return moved, moved if keeps_all else None

    def run(x: Array, key: Array) -> object:
        return lax.scan(step, x, jax.random.split(key, steps))

    def program(start: Array) -> object:
        return jax.vmap(run)(start, jax.random.split(jax.random.key(0), members))

    cost = steps * (stages * parts * (30 + 3 * members) + is_random * (2000 + 60 * members))
    return Sketch(program, [(members, parts)], cost)
