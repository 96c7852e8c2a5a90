"""Optimisers from Optax and JAX, and problems that people write their own for."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax, random

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.layers import dense_shapes
from xla_ml.corpus.programs.numerics import (
    iterate,
    trajectory,
)
from xla_ml.corpus.programs.recipes import (
    optimiser_state,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import KEY, bf16, f32, f64


@variants((10, 1, "bfgs", f64), (4, 64, "bfgs", f64), (1000, 1, "lbfgs", f32))
def quasi_newton(d: int, starts: int, kind: str, real: Any) -> Call:
    """BFGS and L-BFGS with line searches, on a chain of quartic wells."""
    import optax
    from jax.scipy.optimize import minimize

    def energy(x: Array) -> Array:
        return jnp.sum(5 * jnp.diff(x) ** 2) + jnp.sum((x - 1) ** 2 + 0.25 * x**4)

    def bfgs(x: Array) -> Array:
        return minimize(energy, x, method="BFGS", options={"maxiter": 100}).x

    def lbfgs(x: Array) -> Array:
        optimiser = optax.lbfgs()

        def step(carry: Any) -> Any:
            x, state = carry
            value, grad = optax.value_and_grad_from_state(energy)(x, state=state)
            move, state = optimiser.update(grad, state, x, value=value, grad=grad, value_fn=energy)
            return x + move, state

        return iterate(step, (x, optimiser.init(x)), 12)[0]

    solve, x = bfgs if kind == "bfgs" else lbfgs, seeded().randn(starts, d)
    return (jax.vmap(solve), x) if starts > 1 else (solve, x[0])


@variants((16, 8, 200, "natural"), (256, 100, 10, "natural"), (128, 10, 30, "elite"))
def evolution_strategy(population: int, d: int, steps: int, kind: str) -> Call:
    """Natural evolution strategies and the cross-entropy method, on Ackley's function."""

    def cost(x: Array) -> Array:
        ripple = jnp.exp(jnp.mean(jnp.cos(2 * jnp.pi * x)))
        return -20 * jnp.exp(-0.2 * jnp.sqrt(jnp.mean(x**2))) - ripple

    def step(state: Any, key: Array) -> Any:
        mean, scale = state
        noise = random.normal(key, (population, d))
        costs = jax.vmap(cost)(mean + scale * noise)
        if kind == "elite":
            best = noise[jnp.argsort(costs)[: population // 8]]
            return (mean + scale * best.mean(0), scale * (0.5 + 0.5 * best.std(0))), costs.min()
        weights = (costs.mean() - costs) / (costs.std() + 1e-3) / population
        growth = jnp.exp(0.02 * weights @ (noise**2 - 1))
        return (mean + 0.1 * scale * (weights @ noise), scale * growth), costs.min()

    def search(mean: Array, key: Array) -> Any:
        return lax.scan(step, (mean, jnp.full(d, 0.3)), random.split(key, steps))

    return search, f32(d), KEY


@variants(
    (513, 200, 8, "divergence", f32), (300, 300, 20, "squares", f32), (30, 20, 3, "squares", f64)
)
def nonnegative_factorisation(m: int, n: int, rank: int, kind: str, real: Any) -> Call:
    """Multiplicative updates, under squared error or the Kullback-Leibler divergence."""

    def update(v: Array, w: Array, h: Array) -> Array:
        if kind == "divergence":
            return h * (w.T @ (v / (w @ h + 1e-9))) / w.sum(0)[:, None]
        return h * (w.T @ v) / (w.T @ w @ h + 1e-9)

    def factorise(v: Array, w: Array, h: Array) -> Any:
        def step(factors: Any) -> Any:
            w, h = factors
            h = update(v, w, h)
            return update(v.T, h.T, w.T).T, h

        return iterate(step, (w, h), 20)

    rng = seeded()
    return factorise, rng.gamma(1, 1, (m, n)), rng.rand(m, rank), rng.rand(rank, n)


@variants((2, 32, "adamw", f32), (3, 512, "lamb", f32), (6, 128, "lion", bf16))
def optimiser_update(layers: int, width: int, kind: str, real: Any) -> Call:
    """An Optax update alone, with clipping, a schedule and a moving average of the weights."""
    import optax

    schedule = optax.warmup_cosine_decay_schedule(1e-5, 1e-3, 4, 1000)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), getattr(optax, kind)(schedule))

    def update(params: Any, average: Any, state: Any, grads: Any) -> Any:
        updates, state = optimiser.update(grads, state, params)
        params = optax.apply_updates(params, updates)
        return params, optax.incremental_update(params, average, 0.01), state

    params = dense_shapes(real, *[width] * (layers + 1))
    return update, params, params, optimiser_state(optimiser, params), params


@variants((50, 500, 1), (200, 5000, 1), (30, 200, 64))
def knapsack(items: int, capacity: int, n: int) -> Call:
    """The table of the 0/1 knapsack problem, an item at a time."""

    def solve(weights: Array, values: Array) -> Array:
        room = jnp.arange(capacity + 1)

        def step(best: Array, item: Any) -> Array:
            weight, value = item
            return jnp.where(
                room >= weight, jnp.maximum(best, jnp.roll(best, weight) + value), best
            )

        return trajectory(step, jnp.zeros_like(room), (weights, values))

    rng = seeded()
    data = rng.randint(1, capacity // 8, (n, items)), rng.randint(1, 100, (n, items))
    return (jax.vmap(solve), *data) if n > 1 else (solve, data[0][0], data[1][0])


FAMILIES: list[Family] = [
    quasi_newton,
    evolution_strategy,
    nonnegative_factorisation,
    optimiser_update,
    knapsack,
]
