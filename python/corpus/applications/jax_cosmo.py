"""jax-cosmo: cosmological likelihoods and forecasts."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64

# Omega_c, sigma8, Omega_b, h, n_s and w0.
_FIDUCIAL = (0.2589, 0.8159, 0.0486, 0.6774, 0.9667, -1.0)


def _cosmology(values: Any) -> Any:
    import jax_cosmo as jc

    names = "Omega_c", "sigma8", "Omega_b", "h", "n_s", "w0"
    return jc.Cosmology(**dict(zip(names, values, strict=True)), Omega_k=0.0, wa=0.0)


@variants((f64,))
def lensing_spectra(real: Any) -> Call:
    """The angular power spectra of cosmic shear in four redshift bins, and their covariance."""
    import jax_cosmo as jc

    def spectra(values: Any, multipoles: Any) -> Any:
        bins = [
            jc.redshift.smail_nz(2.0, 1.5, z, gals_per_arcmin2=5.0) for z in (0.3, 0.5, 0.7, 0.9)
        ]
        probes = [jc.probes.WeakLensing(bins)]
        return jc.angular_cl.gaussian_cl_covariance_and_mean(
            _cosmology(values), multipoles, probes, sparse=True
        )

    return spectra, np.array(_FIDUCIAL), np.logspace(1, 3.3, 50)


@variants((f64,))
def clustering_fisher_matrix(real: Any) -> Call:
    """A galaxy survey's Fisher matrix and forecast errors, from the linear power spectrum."""
    import jax_cosmo as jc

    def forecast(values: Any, k: Any, modes: Any) -> Any:
        def log_power(values: Any) -> Any:
            a = 1 / (1 + jnp.linspace(0.2, 1.8, len(modes)))
            cosmology = _cosmology(values)
            transfer = jc.transfer.Eisenstein_Hu(cosmology, k)
            growth = jc.background.growth_factor(cosmology, a)[:, None]
            # A fixed normalisation saves the integral that defines sigma8.
            power = 5e6 * (cosmology.sigma8 * growth * transfer) ** 2 * k**cosmology.n_s
            return jnp.log(1.5**2 * power + 1e3)

        slopes = jax.jacfwd(log_power)(values)
        fisher = jnp.einsum("zki,zk,zkj->ij", slopes, modes / 2, slopes)
        return fisher, jnp.sqrt(jnp.diag(jnp.linalg.inv(fisher)))

    k = np.linspace(0.01, 0.25, 200)
    modes = np.linspace(1e9, 8e9, 9)[:, None] * k**2 * (k[1] - k[0]) / (2 * np.pi**2)
    return forecast, np.array(_FIDUCIAL), k, modes


@variants(())
def supernova_likelihood_gradient() -> Call:
    """The gradient of the likelihood of supernova distance moduli with correlated errors."""
    import jax_cosmo as jc

    def log_likelihood(values: Any, z: Any, moduli: Any, covariance: Any) -> Any:
        cosmology = _cosmology(values)
        distance = jc.background.transverse_comoving_distance(cosmology, jc.utils.z2a(z))
        predicted = 5 * jnp.log10((1 + z) * distance / cosmology.h) + 25
        return jax.scipy.stats.multivariate_normal.logpdf(moduli, predicted, covariance)

    random = seeded()
    z = np.sort(random.uniform(0.02, 1.4, 1048))
    moduli = 5 * np.log10(4430 * z * (1 + z) / (1 + 0.28 * z)) + 25 + 0.15 * random.randn(len(z))
    covariance = 0.02 * np.eye(len(z)) + 0.002 * np.exp(-np.abs(z[:, None] - z) / 0.2)
    arguments = (np.array(x, np.float32) for x in (_FIDUCIAL, z, moduli, covariance))
    return jax.value_and_grad(log_likelihood), *arguments


APPLICATIONS: list[Family] = [
    lensing_spectra,
    clustering_fisher_matrix,
    supernova_likelihood_gradient,
]
