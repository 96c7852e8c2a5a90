"""jaxlie: rigid transforms in robotics and vision."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants
from xla_ml.corpus.programs.shapes import f64


@variants((f64,))
def pose_graph_optimisation(real: Any) -> Call:
    """Gauss-Newton steps on a loop of poses in space, with odometry and loop closures."""
    from jaxlie import SE3, manifold

    count = 100

    def residual(deltas: Any, first: Any, second: Any, measured: Any) -> Any:
        relative = manifold.rplus(first, deltas[0]).inverse() @ manifold.rplus(second, deltas[1])
        return manifold.rminus(SE3.exp(measured), relative)

    def solve(guess: Any, edges: Any, measured: Any) -> Any:
        def step(poses: Any, _: None) -> Any:
            ends = [SE3(poses.wxyz_xyz[index]) for index in edges.T]
            inputs = jnp.zeros((len(edges), 2, 6)), *ends, measured
            errors, slopes = jax.vmap(residual)(*inputs), jax.vmap(jax.jacfwd(residual))(*inputs)
            blocks = jnp.einsum("erai,erbj->eabij", slopes, slopes)
            hessian = (
                jnp.zeros((count, count, 6, 6)).at[edges[:, :, None], edges[:, None]].add(blocks)
            )
            # A prior holds the first pose in place.
            hessian = hessian.at[0, 0].add(1e3 * jnp.eye(6)).swapaxes(1, 2).reshape(6 * count, -1)
            gradient = (
                jnp.zeros((count, 6)).at[edges].add(jnp.einsum("erai,er->eai", slopes, errors))
            )
            delta = jax.scipy.linalg.solve(hessian, -gradient.ravel(), assume_a="pos")
            return jax.vmap(manifold.rplus)(poses, delta.reshape(count, 6)), jnp.sum(errors**2)

        poses, costs = jax.lax.scan(step, SE3.exp(guess), length=5)
        return poses.as_matrix(), costs

    random, twist = seeded(), np.array([30.0, 0, 0, 0, 0, 2 * np.pi]) / count
    edges = np.array([(i, (i + gap) % count) for gap in (1, 5) for i in range(count)], np.int32)
    measured = np.repeat([1, 5], count)[:, None] * twist + 0.01 * random.randn(2 * count, 6)
    return solve, np.arange(count)[:, None] * twist + 0.02 * random.randn(count, 6), edges, measured


@variants(())
def bundle_adjustment_gradient() -> Call:
    """The gradient of a robust reprojection error with respect to cameras and landmarks."""
    from jaxlie import SE3

    def error(scene: Any, cameras: Any, landmarks: Any, pixels: Any) -> Any:
        poses = SE3(SE3.exp(scene["twists"]).wxyz_xyz[cameras])
        local = poses @ scene["points"][landmarks]
        return jnp.log1p(
            jnp.sum((500 * local[:, :2] / local[:, 2:] - pixels) ** 2, -1) / 100
        ).mean()

    random, count = seeded(), 100000
    points = drawn(random, 10000, 3) + np.array([0, 0, 10], np.float32)
    cameras, landmarks = (random.randint(n, size=count).astype(np.int32) for n in (50, len(points)))
    pixels = 500 * points[landmarks, :2] / points[landmarks, 2:] + drawn(random, count, 2)
    scene = {"twists": drawn(random, 50, 6, scale=0.02), "points": points}
    return jax.value_and_grad(error), scene, cameras, landmarks, pixels


@variants(())
def inverse_kinematics() -> Call:
    """Joint angles that bring a six-axis arm to many target poses, by damped least squares."""
    from jaxlie import SE3

    def hand(screws: Any, angles: Any) -> Any:
        joints = SE3.exp(screws * angles[:, None])
        return jax.lax.scan(lambda pose, joint: (pose @ joint, None), SE3.identity(), joints)[0]

    def solve(screws: Any, start: Any, twist: Any) -> Any:
        target = hand(screws, start) @ SE3.exp(twist)

        def error(angles: Any) -> Any:
            return (target.inverse() @ hand(screws, angles)).log()

        def step(angles: Any, _: None) -> Any:
            slopes, value = jax.jacfwd(error)(angles), error(angles)
            damped = slopes.T @ slopes + 0.05 * jnp.eye(6)
            return angles - jnp.linalg.solve(damped, slopes.T @ value), value @ value

        return jax.lax.scan(step, start, length=10)

    axes = np.eye(3)[[2, 1, 1, 2, 1, 2]]
    origins = np.outer([0, 0.3, 0.7, 0.9, 1.1, 1.2], [0, 0, 1])
    screws = np.hstack([np.cross(origins, axes), axes]).astype(np.float32)
    start = np.array([0.1, 0.5, 1.0, 0.3, 0.8, 0.2], np.float32)
    return jax.vmap(solve, (None, None, 0)), screws, start, drawn(seeded(), 256, 6, scale=0.05)


APPLICATIONS: list[Family] = [
    pose_graph_optimisation,
    bundle_adjustment_gradient,
    inverse_kinematics,
]
