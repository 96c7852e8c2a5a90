"""Ordinary and stochastic differential equations, solved by Diffrax and odeint."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.layers import dense_shapes, feed_forward
from xla_ml.corpus.programs.recipes import (
    import_diffrax,
    in_mode,
    seeded,
    variants,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64, u32


@variants((64, 2, 32, "forward"), (1, 16, 128, "forward"), (16, 4, 16, "grad"))
def neural_ode(n: int, d: int, width: int, mode: str) -> Call:
    """A network as a vector field, with gradients by the adjoint method."""
    from jax.experimental.ode import odeint

    def field(y: Array, t: Array, params: Any) -> Array:
        return feed_forward(params, y, jnp.tanh) - 0.1 * y

    def solve(params: Any, y: Array) -> Array:
        return odeint(field, y, jnp.linspace(0, 4, 10), params, rtol=1e-4, atol=1e-5, mxstep=200)

    rng = seeded()
    params = jax.tree.map(
        lambda leaf: rng.randn(*leaf.shape) / leaf.shape[0] ** 0.5, dense_shapes(f32, d, width, d)
    )
    return in_mode(mode, solve), params, rng.randn(n, d)


@variants((6, 1, "Tsit5", f64), (100, 1, "Dopri5", f32), (8, 128, "Bosh3", f32))
def chemical_kinetics(species: int, n: int, solver: str, real: Any) -> Call:
    """Mass-action kinetics of a network of reactions A + B -> C + D, with adaptive steps."""
    diffrax, rng = import_diffrax(), seeded()

    def solve(rates: Array, start: Array, partners: Array) -> Array:
        def field(t: Array, c: Array, _: None) -> Array:
            flux = rates * c[partners[:2]].prod(0)
            return jnp.zeros_like(c).at[partners[:2]].add(-flux).at[partners[2:]].add(flux)

        return diffrax.diffeqsolve(
            diffrax.ODETerm(field),
            getattr(diffrax, solver)(),
            *(0.0, 10.0, 0.01, start),
            saveat=diffrax.SaveAt(ts=jnp.linspace(0, 10, 20)),
            stepsize_controller=diffrax.PIDController(1e-5, 1e-7),
            throw=False,
        ).ys

    rates, start = rng.lognormal(-1, 0.5, (n, 3 * species)), rng.rand(species)
    partners = rng.randint(0, species, (4, 3 * species))
    if n == 1:
        return solve, rates[0], start, partners
    return jax.vmap(solve, (0, None, None)), rates, start, partners


@variants((1, 500, "Euler"), (256, 100, "Euler"), (16, 100, "Heun"))
def stochastic_populations(paths: int, steps: int, solver: str) -> Call:
    """Predators and prey in a noisy environment, as a stochastic differential equation."""
    diffrax = import_diffrax()
    import lineax

    def drift(t: Array, y: Array, _: None) -> Array:
        return y * jnp.stack([1 - 0.2 * y[0] - y[1], y[0] - 1])

    def solve(start: Array, key: Array) -> Array:
        noise = diffrax.UnsafeBrownianPath((2,), key)
        shocks = diffrax.ControlTerm(lambda t, y, _: lineax.DiagonalLinearOperator(0.1 * y), noise)
        terms = diffrax.MultiTerm(diffrax.ODETerm(drift), shocks)
        method, adjoint = getattr(diffrax, solver)(), diffrax.ForwardMode()
        return diffrax.diffeqsolve(
            terms, method, 0.0, 5.0, 5 / steps, start, adjoint=adjoint, throw=False
        ).ys

    starts = seeded().uniform(0.5, 1.5, (paths, 2))
    return (jax.vmap(solve), starts, u32(paths, 2)) if paths > 1 else (solve, starts[0], KEY)


FAMILIES: list[Family] = [neural_ode, chemical_kinetics, stochastic_populations]
