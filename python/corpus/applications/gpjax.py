"""Gaussian processes in GPJax."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal, random_key
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


def _data(rows: int, dtype: Any) -> tuple[Any, Any]:
    x = normal(0, rows, 4, dtype=dtype)
    return x, np.sin(x).sum(1, keepdims=True) + 0.2 * normal(1, rows, 1)


def _model(kernel: Any) -> Any:
    import gpjax as gpx

    return gpx.gps.Prior(kernel, gpx.mean_functions.Constant()) * gpx.likelihoods.Gaussian()


def _fit(model: Any, objective: Any, x: Any, y: Any, **settings: Any) -> Call:
    import equinox as eqx
    import gpjax as gpx
    import optax

    params, static = eqx.partition(model, eqx.is_array)

    def fit(params: Any, x: Any, y: Any, key: Any) -> Any:
        fitted = gpx.fit(
            model=eqx.combine(params, static),
            objective=lambda model, data: -objective(model, data),
            train_data=gpx.Dataset(x, y),
            optim=optax.adam(0.01),
            key=key,
            verbose=False,
            **settings,
        )
        return eqx.filter(fitted, eqx.is_array)

    return fit, params, x, y, random_key()


@variants((100, f64), (600, f64))
def regression(rows: int, real: Any) -> Call:
    """Three steps of Adam on the marginal likelihood of an exact Gaussian process."""
    import gpjax as gpx

    dtype = real().dtype
    model = _model(gpx.kernels.Matern52(lengthscale=jnp.ones(4)))
    return _fit(model, gpx.objectives.conjugate_mll, *_data(rows, dtype), num_iters=3)


@variants((f64,))
def sparse_variational(real: Any) -> Call:
    """Ten steps on minibatches of a variational Gaussian process with inducing points."""
    import gpjax as gpx

    dtype = real().dtype
    x, y = _data(20000, dtype)
    family = gpx.variational_families.VariationalGaussian(
        _model(gpx.kernels.RBF()), jnp.asarray(x[:96])
    )
    return _fit(family, gpx.objectives.elbo, x, y, num_iters=10, batch_size=256)


@variants((f64,))
def acquisition(real: Any) -> Call:
    """The expected improvement at candidate points, as in Bayesian optimisation."""
    import gpjax as gpx
    from jax.scipy.stats import norm

    dtype = real().dtype
    model = _model(gpx.kernels.Matern32())

    def improvement(x: Any, y: Any, candidates: Any) -> Any:
        belief = model.condition(gpx.Dataset(x, y))(candidates)
        spread = jnp.sqrt(belief.variance)
        z = (belief.mean - y.max()) / spread
        return spread * (z * norm.cdf(z) + norm.pdf(z))

    return improvement, *_data(400, dtype), normal(2, 1000, 4, dtype=dtype)


APPLICATIONS: list[Family] = [regression, sparse_variational, acquisition]
