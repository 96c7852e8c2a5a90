"""tinygp: Gaussian processes with quasiseparable kernels, for long time series."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants((f64,))
def stellar_variability_gradient(real: Any) -> Call:
    """The gradient of a light curve's likelihood under an oscillator and a Matérn kernel."""
    from tinygp import GaussianProcess
    from tinygp.kernels import quasisep

    def loss(logs: Any, times: Any, flux: Any, errors: Any) -> Any:
        omega, quality, sigma, scale, amplitude, jitter = jnp.exp(logs)
        kernel = quasisep.SHO(omega, quality, sigma) + quasisep.Matern32(scale, amplitude)
        return -GaussianProcess(kernel, times, diag=errors**2 + jitter).log_probability(flux)

    random, count = seeded(), 20000
    times, errors = np.sort(random.uniform(0, 90, count)), random.uniform(0.1, 0.2, count)
    flux = np.sin(2 * times) + 0.3 * np.cos(0.3 * times) + errors * random.randn(count)
    return jax.value_and_grad(loss), np.log([2.0, 5.0, 1.0, 8.0, 0.5, 1e-3]), times, flux, errors


@variants((f64,))
def light_curve_interpolation(real: Any) -> Call:
    """The posterior means of many irregular light curves on a regular grid of times."""
    from tinygp import GaussianProcess
    from tinygp.kernels import quasisep

    def interpolate(scale: Any, times: Any, flux: Any, grid: Any) -> Any:
        process = GaussianProcess(quasisep.Matern52(scale), times, diag=0.01, mean=flux.mean())
        return process.predict(flux, grid), process.log_probability(flux)

    random, shape = seeded(), (64, 500)
    times, scales = np.sort(random.uniform(0, 1000, shape)), random.uniform(20, 60, shape[0])
    flux = np.sin(times / scales[:, None]) + 0.1 * random.randn(*shape)
    return jax.vmap(interpolate, (0, 0, 0, None)), scales, times, flux, np.linspace(0, 1000, 400)


APPLICATIONS: list[Family] = [stellar_variability_gradient, light_curve_interpolation]
