"""Nonlinear problems solved by Optimistix."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


@variants((1, f64), (256, f64))
def peak_fit(spectra: int, real: Any) -> Call:
    """Fits a Gaussian peak and a baseline to each spectrum, by Levenberg-Marquardt."""
    import optimistix as optx

    dtype = real().dtype

    def residual(p: Any, data: Any) -> Any:
        x, y = data
        return p[0] * jnp.exp(-(((x - p[1]) / p[2]) ** 2)) + p[3] + p[4] * x - y

    def fit(start: Any, x: Any, y: Any) -> Any:
        return optx.least_squares(
            residual, optx.LevenbergMarquardt(1e-6, 1e-6), start, (x, y)
        ).value

    x = np.linspace(-3, 3, 400, dtype=dtype)
    y = 2 * np.exp(-((x - 0.2 * normal(0, spectra, 1)) ** 2)) + 0.05 * normal(1, spectra, 400)
    return jax.vmap(fit, (None, None, 0)), np.array([1.5, 0, 1.2, 0, 0], dtype), x, y


@variants((f64,))
def bratu(real: Any) -> Call:
    """Solves Bratu's boundary-value problem by Newton's method, and differentiates the root."""
    import optimistix as optx

    dtype = real().dtype

    def residual(u: Any, rates: Any) -> Any:
        return jnp.diff(jnp.pad(u, 1), 2) + rates * jnp.exp(u) / 401**2

    def heat(rates: Any, start: Any) -> Any:
        return optx.root_find(residual, optx.Newton(1e-9, 1e-9), start, rates).value.mean()

    return jax.value_and_grad(heat), 2 + 0.2 * normal(0, 400, dtype=dtype), np.zeros(400, dtype)


@variants(())
def scaling_bfgs() -> Call:
    """Lays out points in the plane to match their distances, by up to 60 steps of BFGS."""
    import optimistix as optx

    def stress(points: Any, distances: Any) -> Any:
        squares = jnp.sum((points[:, None] - points) ** 2, -1)
        return jnp.mean((jnp.sqrt(squares + 1e-6) - distances) ** 2)

    def embed(start: Any, distances: Any) -> Any:
        solver = optx.BFGS(1e-5, 1e-5)
        return optx.minimise(stress, solver, start, distances, max_steps=60, throw=False).value

    cloud = normal(0, 200, 5)
    return embed, normal(1, 200, 2), np.linalg.norm(cloud[:, None] - cloud, axis=-1)


APPLICATIONS: list[Family] = [peak_fit, bratu, scaling_bfgs]
