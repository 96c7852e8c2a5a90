"""Optimal transport in OTT."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import images, normal
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import f64


@variants((128,), (1024,), (3072,))
def sinkhorn(points: int) -> Call:
    """Moves one cloud of points onto another, by the entropic transport plan."""
    from ott.geometry import pointcloud
    from ott.solvers import linear

    def transport(x: Any, y: Any) -> Any:
        out = linear.solve(pointcloud.PointCloud(x, y), max_iterations=200)
        return out.reg_ot_cost, points * out.matrix @ y

    return transport, normal(0, points, 16), 1 + 0.7 * normal(1, points, 16)


@variants(())
def divergence_gradient() -> Call:
    """The gradient of the Sinkhorn divergence in the positions of the points."""
    from ott.geometry import pointcloud
    from ott.tools.sinkhorn_divergence import sinkhorn_divergence

    def divergence(x: Any, y: Any) -> Any:
        return sinkhorn_divergence(pointcloud.PointCloud, x, y, epsilon=0.3)[0]

    return jax.value_and_grad(divergence), normal(0, 400, 2), 1 + 0.5 * normal(1, 500, 2)


@variants((200, f64))
def gromov_wasserstein(points: int, real: Any) -> Call:
    """Matches a spiral in the plane with a rolled sheet in space."""
    from ott.geometry.geometry import Geometry
    from ott.problems.quadratic.quadratic_problem import QuadraticProblem
    from ott.solvers.linear.sinkhorn import Sinkhorn
    from ott.solvers.quadratic.gromov_wasserstein import GromovWasserstein

    dtype = real().dtype

    def match(x: Any, y: Any) -> Any:
        costs = [jnp.sum((z[:, None] - z) ** 2, -1) for z in (x, y)]
        problem = QuadraticProblem(*(Geometry(cost / cost.max()) for cost in costs))
        out = GromovWasserstein(Sinkhorn(), epsilon=0.01, max_iterations=10)(problem)
        return out.reg_gw_cost, out.matrix

    t = np.linspace(1, 10, points, dtype=dtype)
    spiral = np.stack([t * np.cos(t), t * np.sin(t)], 1)
    return match, spiral, np.concatenate([spiral[::-1], normal(0, points, 1)], 1)


@variants(())
def barycentre() -> Call:
    """The Wasserstein barycentre of pictures on a grid."""
    from ott.geometry.grid import Grid
    from ott.problems.linear.barycenter_problem import FixedBarycenterProblem
    from ott.solvers.linear.discrete_barycenter import FixedBarycenter

    def average(histograms: Any) -> Any:
        problem = FixedBarycenterProblem(Grid(grid_size=(40, 40), epsilon=3e-3), histograms)
        return FixedBarycenter(max_iterations=100)(problem).histogram

    mass = images(6, 40, 1).reshape(6, -1) ** 4 + 1e-4
    return average, mass / mass.sum(1, keepdims=True)


APPLICATIONS: list[Family] = [sinkhorn, divergence_gradient, gromov_wasserstein, barycentre]
