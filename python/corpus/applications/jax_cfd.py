"""Incompressible flow in JAX-CFD."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


def _vortices(size: int, dtype: Any) -> tuple[Any, Any]:
    """Velocities without divergence on a periodic, staggered grid."""
    x, y = 2 * np.pi * np.indices((size, size)) / size
    stream = sum(
        np.sin(k * x + a) * np.cos((5 - k) * y + b) / 8
        for k, (a, b) in enumerate(normal(0, 4, 2), 1)
    )
    u, v = (
        ((stream - np.roll(stream, 1, axis)) * size / (2 * np.pi)).astype(dtype) for axis in (1, 0)
    )
    return u, -v


def _finite_volumes(size: int, steps: int) -> Any:
    from jax_cfd import base as cfd

    grid = cfd.grids.Grid((size, size), domain=((0, 2 * np.pi),) * 2)
    walls = cfd.boundaries.periodic_boundary_conditions(2)

    def simulate(velocity: Any) -> Any:
        step = cfd.equations.semi_implicit_navier_stokes(1.0, 1e-3, 1 / size, grid)
        fields = tuple(
            cfd.grids.GridVariable(cfd.grids.GridArray(u, face, grid), walls)
            for u, face in zip(velocity, grid.cell_faces, strict=True)
        )
        return tuple(u.data for u in cfd.funcutils.repeated(step, steps)(fields))

    return simulate


@variants((64,), (256,))
def decaying_turbulence(size: int) -> Call:
    """Twenty steps of the Navier-Stokes equations, by finite volumes and pressure projection."""
    return _finite_volumes(size, 20), _vortices(size, np.float32)


@variants(())
def assimilation() -> Call:
    """The gradient of a mismatch with coarse observations in the initial flow."""
    simulate = _finite_volumes(128, 16)

    def mismatch(velocity: Any, seen: Any) -> Any:
        return jnp.mean((jnp.stack(simulate(velocity))[:, ::4, ::4] - seen) ** 2)

    return (
        jax.value_and_grad(mismatch),
        _vortices(128, np.float32),
        np.stack(_vortices(32, np.float32)),
    )


@variants((f64,))
def spectral_kolmogorov(real: Any) -> Call:
    """Forced turbulence by a pseudo-spectral method, with implicit-explicit time steps."""
    from jax_cfd import base as cfd
    from jax_cfd import spectral

    dtype = real().dtype
    grid = cfd.grids.Grid((128, 128), domain=((0, 2 * np.pi),) * 2)

    def simulate(vorticity: Any) -> Any:
        equation = spectral.equations.ForcedNavierStokes2D(1e-3, grid, smooth=True)
        step = spectral.time_stepping.crank_nicolson_rk4(equation, 5e-3)
        return jnp.fft.irfftn(cfd.funcutils.repeated(step, 10)(jnp.fft.rfftn(vorticity)))

    return simulate, 4 * _vortices(128, dtype)[0]


APPLICATIONS: list[Family] = [decaying_turbulence, assimilation, spectral_kolmogorov]
