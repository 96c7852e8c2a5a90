"""Models and statistics of time series."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random
from jax.nn import logsumexp

from xla_ml.corpus.program import Family
from xla_ml.corpus.programs.numerics import (
    Programs,
    indices,
    trajectory,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64, i32, program, u32


def kalman_filter() -> Programs:
    """The log likelihood of a linear Gaussian model with scalar observations."""

    def run(params: Any, ys: Array) -> Array:
        raw, h = params
        eye = jnp.eye(len(h))
        a = 0.5 * eye + 0.45 * raw / jnp.linalg.norm(raw)

        def step(state: Any, y: Array) -> Any:
            mean, cov = a @ state[0], a @ state[1] @ a.T + 0.1 * eye
            error, variance = y - h @ mean, h @ cov @ h + 0.5
            gain = cov @ h / variance
            state = mean + gain * error, cov - variance * jnp.outer(gain, gain)
            return state, -0.5 * (error**2 / variance + jnp.log(variance))

        return lax.scan(step, (jnp.zeros_like(h), eye), ys)[1].mean()

    for d, t, real, batch, grad in [
        (2, 1000, f64, 0, False),
        (48, 100, f32, 0, False),
        (4, 50, f32, 128, False),
        (3, 300, f32, 0, True),
        (12, 100, f64, 0, True),
    ]:
        yield program(f"d{d}_t{t}", run, (real(d, d), real(d)), real(t), batch=batch, grad=grad)


def hidden_markov_model() -> Programs:
    """The forward algorithm and Viterbi decoding, in log space."""

    def forward(params: Any, symbols: Array) -> Array:
        moves, emissions = map(jax.nn.log_softmax, params)

        def step(alpha: Array, symbol: Array) -> Any:
            return logsumexp(alpha[:, None] + moves, axis=0) + emissions[:, symbol], None

        return logsumexp(lax.scan(step, moves[0], symbols)[0]) / len(symbols)

    def viterbi(params: Any, symbols: Array) -> Any:
        moves, emissions = map(jax.nn.log_softmax, params)

        def step(best: Array, symbol: Array) -> Any:
            scores = best[:, None] + moves
            best = scores.max(0) + emissions[:, symbol]
            return best - best.max(), scores.argmax(0)

        best, parents = lax.scan(step, moves[0], symbols)
        return lax.scan(lambda s, row: (row[s], s), best.argmax(), parents, reverse=True)[1]

    for run, k, t, real, batch, grad in [
        (forward, 3, 2000, f64, 0, False),
        (forward, 8, 100, f32, 64, False),
        (forward, 16, 200, f32, 0, True),
        (viterbi, 5, 1000, f32, 0, False),
        (viterbi, 128, 50, f32, 0, False),
    ]:
        yield program(
            f"{run.__name__}_k{k}", run, (real(k, k), real(k, 8)), i32(t), batch=batch, grad=grad
        )


def garch() -> Programs:
    """The negative log likelihood of GARCH(1, 1)."""

    def run(raw: Array, returns: Array) -> Array:
        omega, alpha, beta = jax.nn.softmax(raw)
        variance = trajectory(
            lambda v, r: omega + alpha * r**2 + beta * v, returns.var(0), returns[:-1]
        )
        return 0.5 * jnp.mean(jnp.log(variance) + returns[1:] ** 2 / variance)

    for shape, real, batch, grad in [
        ((10000,), f32, 0, False),
        ((2500,), f64, 0, True),
        ((250, 2000), f32, 0, False),
        ((1000, 8), f32, 0, True),
        ((500,), f32, 128, True),
    ]:
        yield program(f"t{shape[0]}", run, real(3), real(*shape), batch=batch, grad=grad)


def option_pricing() -> Programs:
    """Monte Carlo prices of an Asian option under local volatility, and their Greeks."""

    def price(market: Array, key: Array, paths: int, steps: int, predrawn: bool) -> Array:
        spot, rate, level = 1 + 0.1 * market[0], 0.03 * market[1], 0.3 + 0.1 * market[2]

        def step(s: Array, source: Array) -> Array:
            z = source if predrawn else random.normal(source, (paths,))
            sigma = level * lax.rsqrt(0.5 + 0.5 * s)
            return s * jnp.exp((rate - sigma**2 / 2) / steps + sigma * z / steps**0.5)

        sources = random.normal(key, (steps, paths)) if predrawn else random.split(key, steps)
        average = trajectory(step, jnp.full(paths, spot), sources).mean(0)
        return jnp.exp(-rate) * jnp.maximum(average - 0.9, 0).mean()

    for paths, steps, predrawn, real, grad in [
        (32, 252, False, f32, False),
        (20000, 12, False, f32, False),
        (1000, 100, True, f64, False),
        (4000, 24, True, f32, True),
        (128, 100, True, f32, True),
    ]:
        yield program(
            "asian", price, real(3), KEY, paths=paths, steps=steps, predrawn=predrawn, grad=grad
        )


def cumulative_statistics() -> Programs:
    """Rolling means, rolling volatility and the deepest drawdown of return series."""

    def run(returns: Array, window: int) -> Any:
        def rolling(x: Array) -> Array:
            total = jnp.cumsum(x, axis=0)
            return (total[window:] - total[:-window]) / window

        wealth = jnp.cumprod(1 + 0.01 * returns, axis=0)
        mean = rolling(returns)
        volatility = jnp.sqrt(jnp.maximum(rolling(returns**2) - mean**2, 1e-8))
        return mean, volatility, jnp.max(1 - wealth / lax.cummax(wealth, axis=0), axis=0)

    for shape, window, real, batch in [
        ((4000,), 20, f32, 0),
        ((100000,), 500, f64, 0),
        ((250, 500), 20, f32, 0),
        ((5000, 4), 60, f32, 0),
        ((1000,), 30, f32, 64),
    ]:
        yield program(f"t{shape[0]}", run, real(*shape), window=window, batch=batch)


def hawkes_process() -> Programs:
    """The log likelihood of a self-exciting point process with exponential decay."""

    def run(params: Any, gaps: Array, marks: Array) -> Array:
        base, excitation, decay = map(jax.nn.softplus, params)

        def step(excess: Array, event: Any) -> Any:
            gap, mark = event
            remaining = excess * jnp.exp(-decay * gap)
            expected = jnp.sum(base * gap + (excess - remaining) / decay)
            return remaining + excitation[mark], jnp.log((base + remaining)[mark]) - expected

        return lax.scan(step, jnp.zeros_like(base), (jnp.abs(gaps), indices(marks, len(base))))[
            1
        ].mean()

    for k, t, real, batch, grad in [
        (1, 5000, f64, 0, False),
        (256, 1000, f32, 0, False),
        (4, 200, f32, 64, False),
        (2, 1000, f32, 0, True),
        (32, 500, f32, 0, True),
    ]:
        params = real(k), real(k, k), real(k)
        yield program(f"k{k}_t{t}", run, params, real(t), u32(t), batch=batch, grad=grad)


FAMILIES: list[Family] = [
    kalman_filter,
    hidden_markov_model,
    garch,
    option_pricing,
    cumulative_statistics,
    hawkes_process,
]
