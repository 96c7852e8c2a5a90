"""Linear systems solved by Lineax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import images, normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants((64, f32), (256, f64))
def diffusion_cg(size: int, real: Any) -> Call:
    """An implicit step of the heat equation, by matrix-free conjugate gradients."""
    import lineax as lx

    dtype = real().dtype

    def solve(heat: Any, conductivity: Any) -> Any:
        def apply(u: Any) -> Any:
            fluxes = [conductivity * (jnp.roll(u, -1, axis) - u) for axis in (0, 1)]
            return u - sum(flux - jnp.roll(flux, 1, axis) for axis, flux in enumerate(fluxes))

        shape = jax.eval_shape(lambda: heat)
        operator = lx.FunctionLinearOperator(apply, shape, lx.positive_semidefinite_tag)
        return lx.linear_solve(operator, heat, lx.CG(1e-4, 1e-4)).value

    return (
        solve,
        normal(0, size, size, dtype=dtype),
        5 + 40 * images(1, size, 1)[0, ..., 0].astype(dtype),
    )


@variants((f64,))
def newton_gmres(real: Any) -> Call:
    """A Newton step for steady convection and reaction, by GMRES on the Jacobian."""
    import lineax as lx

    dtype = real().dtype

    def residual(u: Any, source: Any) -> Any:
        p = jnp.pad(u, 1)
        laplacian = p[2:, 1:-1] + p[:-2, 1:-1] + p[1:-1, 2:] + p[1:-1, :-2] - 4 * u
        return 0.5 * (u - p[:-2, 1:-1]) - laplacian + 0.1 * jnp.sinh(u) - source

    def step(u: Any, source: Any) -> Any:
        jacobian = lx.linearise(lx.JacobianLinearOperator(residual, u, source))
        return u - lx.linear_solve(jacobian, residual(u, source), lx.GMRES(1e-8, 1e-8)).value

    return step, 0.1 * normal(0, 96, 96, dtype=dtype), normal(1, 96, 96, dtype=dtype)


@variants(())
def least_squares() -> Call:
    """The gradient of a held-out error through a batch of weighted least-squares fits."""
    import lineax as lx

    def error(weights: Any, x: Any, y: Any) -> Any:
        operator = lx.MatrixLinearOperator(weights[:, None] * x[:200])
        fit = lx.linear_solve(operator, weights * y[:200], lx.QR()).value
        return jnp.mean((x[200:] @ fit - y[200:]) ** 2)

    x = normal(0, 64, 256, 24)
    y = x @ normal(1, 24) + normal(2, 64, 256)
    return jax.vmap(jax.value_and_grad(error)), np.ones((64, 200), np.float32), x, y


APPLICATIONS: list[Family] = [diffusion_cg, newton_gmres, least_squares]
