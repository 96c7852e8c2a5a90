"""Solves a predator and prey model from many starts, in Diffrax: python solve_diffrax.py [RUNS]"""

import json
import sys
import time

import diffrax
import jax
import jax.numpy as jnp

jax.config.update("jax_enable_x64", True)


def lotka_volterra(t: jax.Array, y: jax.Array, rates: jax.Array) -> jax.Array:
    prey, predators = y
    return jnp.stack([prey * (rates[0] - rates[1] * predators), predators * (prey - rates[2])])


@jax.jit
@jax.vmap
def solve(start: jax.Array) -> jax.Array:
    return diffrax.diffeqsolve(
        diffrax.ODETerm(lotka_volterra),
        diffrax.Tsit5(),
        t0=0,
        t1=40,
        dt0=0.1,
        y0=start,
        args=jnp.array([1.5, 1.0, 3.0]),
        saveat=diffrax.SaveAt(ts=jnp.linspace(0, 40, 100)),
        stepsize_controller=diffrax.PIDController(rtol=1e-8, atol=1e-8),
    ).ys


def main(runs: int = 50) -> None:
    starts = jax.random.uniform(jax.random.key(0), (32, 2), minval=0.5, maxval=3)
    paths = solve(starts).block_until_ready()
    start = time.perf_counter()
    for _ in range(runs):
        paths = solve(starts).block_until_ready()
    secs = time.perf_counter() - start
    print(json.dumps({"result": paths.mean((0, 1)).tolist(), "secs": secs}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
