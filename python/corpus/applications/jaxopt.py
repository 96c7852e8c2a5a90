"""Convex problems solved by JAXopt."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f32, f64


@variants((500, f64), (10000, f32))
def logistic_lbfgs(rows: int, real: Any) -> Call:
    """Multinomial logistic regression by L-BFGS with a line search."""
    import jaxopt

    dtype = real().dtype

    def fit(start: Any, x: Any, labels: Any) -> Any:
        solver = jaxopt.LBFGS(jaxopt.objective.l2_multiclass_logreg, maxiter=30)
        return solver.run(start, 1e-2, (x, labels)).params

    x = normal(0, rows, 128, dtype=dtype)
    labels = (x @ normal(1, 128, 10) + 4 * normal(2, rows, 10)).argmax(1).astype(np.int32)
    return fit, np.zeros((128, 10), dtype), x, labels


@variants(())
def lasso_tuning() -> Call:
    """The gradient of a lasso's held-out error in its penalty, by implicit differentiation."""
    import jaxopt

    def error(log_penalty: Any, x: Any, y: Any) -> Any:
        solver = jaxopt.ProximalGradient(
            jaxopt.objective.least_squares, jaxopt.prox.prox_lasso, maxiter=200
        )
        fit = solver.run(jnp.zeros(500), jnp.exp(log_penalty), (x[:800], y[:800])).params
        return jnp.mean((x[800:] @ fit - y[800:]) ** 2)

    x = normal(0, 1000, 500)
    return (
        jax.value_and_grad(error),
        np.array(-2, np.float32),
        x,
        x[:, :20].sum(1) + normal(1, 1000),
    )


APPLICATIONS: list[Family] = [logistic_lbfgs, lasso_tuning]
