"""Quadax: adaptive quadrature."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants((f64,))
def fermi_gas_density(real: Any) -> Call:
    """A Fermi gas's density and compressibility over chemical potentials, by improper integrals."""
    from quadax import quadgk

    def occupied(energy: Any, potential: Any, temperature: Any) -> Any:
        return jnp.sqrt(energy) * jax.nn.sigmoid((potential - energy) / temperature)

    def density(potential: Any, temperature: Any) -> Any:
        return quadgk(occupied, [0.0, jnp.inf], (potential, temperature), epsabs=1e-9, epsrel=1e-9)[
            0
        ]

    def state(potential: Any, temperature: Any) -> Any:
        return jax.jvp(lambda x: density(x, temperature), (potential,), (1.0,))

    return jax.vmap(state), np.linspace(-2, 8, 64), seeded().uniform(0.2, 2, 64)


@variants((f64,))
def lens_diffraction(real: Any) -> Call:
    """The complex field near the focus of an aberrated cylindrical lens, by Fresnel's integral."""
    from quadax import quadcc

    def field(aberration: Any, positions: Any, defocus: Any) -> Any:
        def wave(x: Any) -> Any:
            phase = defocus * x**2 + jnp.polyval(aberration, x) - positions * x
            return jnp.exp(1j * phase - x**2)

        return quadcc(wave, [-1.0, 1.0], epsabs=1e-8, epsrel=1e-8)[0]

    aberration = np.array([6.0, 2.0, 0.0, 0.0, 0.0])
    return (
        jax.vmap(field, (None, None, 0)),
        aberration,
        np.linspace(-60, 60, 128),
        np.linspace(-40, 40, 16),
    )


APPLICATIONS: list[Family] = [fermi_gas_density, lens_diffraction]
