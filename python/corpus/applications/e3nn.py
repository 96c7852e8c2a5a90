"""e3nn-jax: networks that are equivariant to rotations."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import drawn, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, smooth_image, variants


def _neighbours(points: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The senders and receivers of edges from each point's nearest others, in a batch of clouds."""
    clouds, size, _ = points.shape
    distances = np.linalg.norm(points[:, :, None] - points[:, None], axis=-1)
    senders = distances.argsort(-1)[..., 1 : count + 1] + size * np.arange(clouds)[:, None, None]
    return senders.ravel().astype(np.int32), np.arange(clouds * size, dtype=np.int32).repeat(count)


def _unit_weights(init: Any, *inputs: Any) -> Any:
    """e3nn's layers scale their weights themselves."""
    random, shapes = seeded(), jax.eval_shape(init, jax.random.PRNGKey(0), *inputs)
    return jax.tree.map(lambda leaf: drawn(random, *leaf.shape), shapes)


@variants(())
def point_cloud_training() -> Call:
    """An Adam step of a tensor field network that classifies point clouds."""
    import e3nn_jax as e3nn
    import optax
    from flax import linen as nn

    clouds, size, neighbours = 16, 64, 12

    class Model(nn.Module):
        @nn.compact
        def __call__(self, points: Any, senders: Any, receivers: Any) -> Any:
            edges = e3nn.IrrepsArray("1o", points[receivers] - points[senders])
            harmonics = e3nn.spherical_harmonics([0, 1, 2], edges, normalize=True)
            radial = e3nn.bessel(e3nn.norm(edges).array[:, 0], 8, 4.0)
            x = e3nn.IrrepsArray("0e", jnp.ones((len(points), 1)))
            for irreps in "48x0e + 16x1o + 8x2e", "48x0e + 16x1o + 8x2e", "32x0e":
                messages = e3nn.tensor_product(
                    x[senders], harmonics, filter_ir_out=e3nn.Irreps(irreps)
                )
                widths = 32, messages.irreps.num_irreps
                messages *= e3nn.flax.MultiLayerPerceptron(
                    widths, jax.nn.silu, output_activation=False
                )(radial)
                x = e3nn.scatter_sum(messages, dst=receivers, output_size=len(points))
                x = e3nn.gate(e3nn.flax.Linear(irreps)(x / neighbours**0.5))
            return e3nn.flax.Linear("4x0e")(x).array.reshape(clouds, size, -1).mean(1)

    def loss(params: Any, labels: Any, *graph: Any) -> Any:
        logits = Model().apply(params, *graph)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    labels = np.arange(clouds, dtype=np.int32) % 4
    points = drawn(seeded(), clouds, size, 3)
    points[..., 0] *= 0.5 + 0.25 * labels[:, None]
    graph = points.reshape(-1, 3), *_neighbours(points, neighbours)
    return train_step(loss, optax.adam(1e-3), _unit_weights(Model().init, *graph), labels, *graph)


@variants(())
def spherical_network_inference() -> Call:
    """Features of signals on the sphere, by harmonic layers with activations on a grid."""
    import e3nn_jax as e3nn

    irreps, grid = e3nn.s2_irreps(11), (24, 47)

    def features(weights: Any, values: Any) -> Any:
        signal = e3nn.SphericalSignal(values, "gausslegendre")
        for weight in weights:
            x = e3nn.from_s2grid(signal, irreps)
            mixed = [
                jnp.einsum("bcum,cd->bdum", *pair) for pair in zip(x.chunks, weight, strict=True)
            ]
            x = e3nn.from_chunks(irreps, mixed, mixed[0].shape[:2])
            signal = e3nn.to_s2grid(x, *grid, quadrature="gausslegendre").apply(jax.nn.gelu)
        return signal.integrate().array

    random = seeded()
    weights = [
        drawn(random, len(irreps), i, o, scale=i**-0.5) for i, o in ((4, 32), (32, 64), (64, 64))
    ]
    return features, weights, smooth_image(32, 4, *grid).astype(np.float32)


APPLICATIONS: list[Family] = [point_cloud_training, spherical_network_inference]
