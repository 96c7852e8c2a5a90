"""Differential equations solved by Diffrax, with its error checks left in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal, random_key, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants(())
def neural_ode() -> Call:
    """A training step of a neural ODE, back-propagating through an adaptive solver."""
    import diffrax as dfx
    import equinox as eqx
    import optax

    net = eqx.filter_jit(lambda key: eqx.nn.MLP(2, 2, 64, 2, jax.nn.softplus, key=key))(
        random_key()
    )
    params, static = eqx.partition(net, eqx.is_array)

    def loss(params: Any, ts: Any, paths: Any) -> Any:
        term = dfx.ODETerm(lambda t, y, args: eqx.combine(params, static)(y))

        def solve(start: Any) -> Any:
            return dfx.diffeqsolve(
                term,
                dfx.Tsit5(),
                ts[0],
                ts[-1],
                0.1,
                start,
                saveat=dfx.SaveAt(ts=ts),
                stepsize_controller=dfx.PIDController(1e-3, 1e-6),
            ).ys

        return jnp.mean((jax.vmap(solve)(paths[:, 0]) - paths) ** 2)

    ts = np.linspace(0, 10, 50, dtype=np.float32)
    angles = ts + normal(0, 32, 1)
    paths = np.stack([np.cos(angles), np.sin(angles)], -1)
    return train_step(loss, optax.adabelief(3e-3), params, ts, paths)


@variants((f64,))
def brusselator(real: Any) -> Call:
    """A stiff reaction-diffusion system, by an implicit Runge-Kutta method."""
    import diffrax as dfx

    dtype = real().dtype

    def field(t: Any, y: Any, diffusion: Any) -> Any:
        u, v = y
        padded = jnp.pad(y, ((0, 0), (1, 1)), mode="edge")
        reaction = jnp.stack([1 + u * u * v - 4 * u, 3 * u - u * u * v])
        return reaction + diffusion * jnp.diff(padded, 2) * 40**2

    def solve(start: Any, diffusion: Any) -> Any:
        return dfx.diffeqsolve(
            dfx.ODETerm(field),
            dfx.Kvaerno5(),
            0.0,
            10.0,
            1e-3,
            start,
            diffusion,
            saveat=dfx.SaveAt(ts=jnp.linspace(0, 10, 21)),
            stepsize_controller=dfx.PIDController(1e-7, 1e-7),
        ).ys

    start = np.stack([1 + np.sin(np.linspace(0, 2 * np.pi, 40)), np.full(40, 3.0)])
    return solve, start.astype(dtype), np.array(0.02, dtype)


@variants(())
def heston() -> Call:
    """Prices of Asian options under stochastic volatility, by Monte Carlo."""
    import diffrax as dfx

    def drift(t: Any, y: Any, args: Any) -> Any:
        return jnp.stack([0.03 - y[1] / 2, 2 * (0.04 - y[1])])

    def noise(t: Any, y: Any, args: Any) -> Any:
        return jnp.sqrt(jnp.maximum(y[1], 0)) * jnp.array([[1.0, 0.0], [-0.21, 0.21]])

    def price(key: Any, start: Any, strikes: Any) -> Any:
        def average(key: Any) -> Any:
            motion = dfx.VirtualBrownianTree(0.0, 1.0, 2**-8, (2,), key)
            terms = dfx.MultiTerm(dfx.ODETerm(drift), dfx.ControlTerm(noise, motion))
            months = dfx.SaveAt(ts=jnp.linspace(0, 1, 13))
            path = dfx.diffeqsolve(terms, dfx.Euler(), 0.0, 1.0, 1 / 64, start, saveat=months).ys
            return jnp.exp(path[:, 0]).mean()

        means = jax.vmap(average)(jax.random.split(key, 512))
        return jnp.maximum(means[:, None] - strikes, 0).mean(0) * jnp.exp(-0.03)

    return (
        price,
        random_key(),
        np.array([0, 0.04], np.float32),
        np.linspace(0.8, 1.2, 9, dtype=np.float32),
    )


@variants((16, f64), (1024, f32))
def lorenz_ensemble(members: int, real: Any) -> Call:
    """The mean and spread of an ensemble forecast of the Lorenz 96 system."""
    import diffrax as dfx

    dtype = real().dtype

    def field(t: Any, y: Any, args: Any) -> Any:
        return (jnp.roll(y, -1) - jnp.roll(y, 2)) * jnp.roll(y, 1) - y + 8

    def solve(start: Any) -> Any:
        return dfx.diffeqsolve(
            dfx.ODETerm(field),
            dfx.Dopri5(),
            0.0,
            1.0,
            None,
            start,
            saveat=dfx.SaveAt(ts=jnp.linspace(0, 1, 11)),
            stepsize_controller=dfx.PIDController(1e-5, 1e-5),
        ).ys

    def forecast(starts: Any) -> Any:
        paths = jax.vmap(solve)(starts)
        return paths.mean(0), paths.std(0)

    return forecast, 3 * normal(0, 40, dtype=dtype) + 0.1 * normal(1, members, 40, dtype=dtype)


APPLICATIONS: list[Family] = [neural_ode, brusselator, heston, lorenz_ensemble]
