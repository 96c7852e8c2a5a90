"""Finance, control and robotics."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    iterate,
    trajectory,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import f32, f64


@variants((1, 500, "forward", f64), (256, 100, "forward", f32), (16, 64, "grad", f32))
def binomial_lattice(n: int, steps: int, mode: str, real: Any) -> Call:
    """American puts by backward induction on a Cox-Ross-Rubinstein tree."""

    def price(volatility: Array, strike: Array) -> Array:
        jump, growth = volatility / steps**0.5, jnp.exp(0.03 / steps)
        up = (growth - jnp.exp(-jump)) / (2 * jnp.sinh(jump))

        def payoff(time: Any) -> Array:
            return jnp.maximum(strike - jnp.exp(jump * (2 * jnp.arange(steps + 1) - time)), 0)

        def step(done: Array, values: Array) -> Array:
            held = (up * jnp.roll(values, -1) + (1 - up) * values) / growth
            return jnp.maximum(held, payoff(steps - 1 - done))

        return lax.fori_loop(0, steps, step, payoff(steps))[0]

    rng = seeded()
    return in_mode(mode, jax.vmap(price)), rng.uniform(0.1, 0.5, n), rng.uniform(0.8, 1.2, n)


@variants((5000, 60, "prices", f64), (200, 40, "durations", f64), (100, 20, "scenarios", f32))
def yield_curve(bonds: int, coupons: int, kind: str, real: Any) -> Call:
    """Bond prices on an interpolated curve, their key-rate durations, or scenario values."""

    def prices(rates: Array, maturity: Array, coupon: Array) -> Array:
        times = maturity[:, None] - 0.5 * jnp.arange(coupons)
        zero = jnp.interp(times, jnp.linspace(0, 1, 12) ** 2 * 30, rates)
        flows = jnp.where(times > 0, coupon[:, None] / 2, 0).at[:, 0].add(1)
        return jnp.sum(flows * jnp.exp(-zero * times), 1)

    rng = seeded()
    book = rng.uniform(0.5, coupons / 2, bonds), rng.uniform(0.01, 0.07, bonds)
    curves = 0.03 + 0.002 * rng.randn(250, 12).cumsum(1)
    if kind == "scenarios":
        return jax.vmap(prices, (0, None, None)), curves, *book
    return jax.jacfwd(prices) if kind == "durations" else prices, curves[0], *book


@variants((20, 200, "variance", f64), (300, 50, "variance", f32), (50, 40, "shortfall", f32))
def portfolio_optimisation(assets: int, steps: int, risk: str, real: Any) -> Call:
    """Projected gradient descent over long-only weights, on variance or expected shortfall."""
    import optax

    def optimise(returns: Array) -> Array:
        mean, covariance = returns.mean(0), jnp.cov(returns.T)

        def cost(w: Array) -> Array:
            if risk == "variance":
                return w @ covariance @ w - mean @ w
            return 2 * jax.nn.softplus(-10 * (returns @ w + 1)).mean() - mean @ w

        def step(w: Array) -> Array:
            return optax.projections.projection_simplex(w - 0.5 / assets * jax.grad(cost)(w))

        return iterate(step, jnp.full(assets, 1 / assets), steps)

    rng = seeded()
    return optimise, 0.05 + rng.randn(750, assets) + 0.5 * rng.randn(750, 1)


@variants((4, 200, 1, "forward", f64), (6, 50, 64, "forward", f32), (24, 30, 1, "grad", f32))
def quadratic_regulator(d: int, horizon: int, n: int, mode: str, real: Any) -> Call:
    """A backward Riccati recursion for one input, and the trajectory under its gains."""

    def control(a: Array, b: Array, q: Array, x: Array) -> Array:
        def backward(p: Array, _: None) -> Any:
            gain = (b @ p @ a) / (1 + b @ p @ b)
            closed = a - jnp.outer(b, gain)
            return q + jnp.outer(gain, gain) + closed.T @ p @ closed, gain

        gains = lax.scan(backward, q, length=horizon, reverse=True)[1]
        return trajectory(lambda x, gain: a @ x - b * (gain @ x), x, gains)

    rng = seeded()
    noise, root = rng.randn(2, n, d, d) / d**0.5
    a = 0.97 * np.eye(d) + 0.1 * (noise - noise.mT)
    system = a, rng.randn(n, d), root @ root.mT + np.eye(d), rng.randn(n, d)
    if n > 1:
        return jax.vmap(control), *system
    return in_mode(mode, control), *(part[0] for part in system)


@variants((6, 1, 100, f64), (7, 256, 10, f32), (30, 1, 20, f32))
def inverse_kinematics(joints: int, n: int, steps: int, real: Any) -> Call:
    """Moves the tip of an arm, given by Denavit-Hartenberg parameters, towards a target."""

    def tip(angles: Array, links: Array) -> Array:
        def joint(pose: Array, link: Any) -> Any:
            angle, (length, offset, twist) = link
            c, s, ct, st = jnp.cos(angle), jnp.sin(angle), jnp.cos(twist), jnp.sin(twist)
            rows = [[c, -s * ct, s * st, length * c], [s, c * ct, -c * st, length * s]]
            return pose @ jnp.array([*rows, [0, st, ct, offset], [0, 0, 0, 1]]), None

        return lax.scan(joint, jnp.eye(4), (angles, links))[0][:3, 3]

    def reach(angles: Array, target: Array, links: Array) -> Array:
        slope = jax.grad(lambda angles: jnp.sum((tip(angles, links) - target) ** 2))
        return iterate(lambda angles: angles - 0.5 / joints**3 * slope(angles), angles, steps)

    if n > 1:
        return jax.vmap(reach, (0, 0, None)), real(n, joints), real(n, 3), real(joints, 3)
    return reach, real(joints), real(3), real(joints, 3)


FAMILIES: list[Family] = [
    binomial_lattice,
    yield_curve,
    portfolio_optimisation,
    quadratic_regulator,
    inverse_kinematics,
]
