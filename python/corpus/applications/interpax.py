"""Interpax: splines and interpolation."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, smooth_image, variants
from xla_ml.corpus.programs.shapes import f64


@variants(())
def volume_registration_gradient() -> Call:
    """The gradient of two volumes' mismatch with respect to an affine map, by tricubic sampling."""
    import interpax

    def mismatch(affine: Any, moving: Any, fixed: Any) -> Any:
        axis, inner = jnp.linspace(-1, 1, len(moving)), jnp.linspace(-0.8, 0.8, len(fixed))
        points = jnp.stack(jnp.meshgrid(inner, inner, inner, indexing="ij")).reshape(3, -1)
        warped = interpax.interp3d(
            *(affine[:, :3] @ points + affine[:, 3:]), axis, axis, axis, moving, extrap=True
        )
        return jnp.mean((warped - fixed.ravel()) ** 2)

    volume = smooth_image(40, 40, 40).astype(np.float32)
    affine = np.eye(3, 4, dtype=np.float32) + drawn(seeded(), 3, 4, scale=0.02)
    return jax.value_and_grad(mismatch), affine, volume, volume[4:-4, 4:-4, 4:-4].copy()


@variants((f64,))
def spectrum_resampling(real: Any) -> Call:
    """Redshifted spectra on a common rest-frame grid by cubic splines, with their slopes."""
    import interpax

    def resample(wavelengths: Any, flux: Any, redshift: Any, grid: Any) -> Any:
        spline = interpax.CubicSpline(wavelengths / (1 + redshift), flux, check=False)
        return spline(grid), spline(grid, nu=1)

    wavelengths, redshifts = np.geomspace(3800, 9200, 2000), seeded().uniform(0, 0.3, 64)
    return (
        jax.vmap(resample, (None, 0, 0, None)),
        wavelengths,
        smooth_image(64, 2000),
        redshifts,
        np.linspace(3900, 7000, 3000),
    )


APPLICATIONS: list[Family] = [volume_registration_gradient, spectrum_resampling]
