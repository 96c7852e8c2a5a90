"""Haiku: vision and recommendation models."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import initial_weights, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, smooth_image, variants
from xla_ml.corpus.programs.shapes import bf16


def _images(batch: int, size: int) -> np.ndarray:
    pixels = 4 * smooth_image(batch, 3, size, size) - 2
    return np.ascontiguousarray(pixels.transpose(0, 2, 3, 1), np.float32)


@variants(())
def mobilenet_inference() -> Call:
    """The five likeliest classes of a few images, by MobileNet V1 with batch norms folded in."""
    import haiku as hk

    @hk.without_apply_rng
    @hk.transform
    def classify(images: Any) -> Any:
        logits = hk.nets.MobileNetV1(num_classes=1000, use_bn=False)(images, is_training=False)
        return jax.lax.top_k(jax.nn.softmax(logits), 5)

    images = _images(2, 224)
    return classify.apply, initial_weights(classify.init, images), images


@variants(())
def convnext_training() -> Call:
    """An AdamW step of a small ConvNeXt, with stochastic depth and label smoothing."""
    import haiku as hk
    import optax

    def norm(x: Any) -> Any:
        return hk.LayerNorm(-1, create_scale=True, create_offset=True)(x)

    class Block(hk.Module):
        def __call__(self, x: Any) -> Any:
            width = x.shape[-1]
            y = norm(hk.DepthwiseConv2D(1, 7)(x))
            y = hk.Linear(width)(jax.nn.gelu(hk.Linear(4 * width)(y)))
            y *= hk.get_parameter("gamma", [width], init=hk.initializers.Constant(0.1))
            return x + hk.dropout(hk.next_rng_key(), 0.1, y, broadcast_dims=(1, 2, 3))

    @hk.transform
    def model(x: Any) -> Any:
        for stride, width, depth in (4, 48, 1), (2, 96, 2), (2, 192, 1):
            x = norm(hk.Conv2D(width, stride, stride)(x))
            for _ in range(depth):
                x = Block()(x)
        return hk.Linear(100)(norm(x.mean((1, 2))))

    def loss(params: Any, key: Any, images: Any, labels: Any) -> Any:
        targets = optax.smooth_labels(jax.nn.one_hot(labels, 100), 0.1)
        return optax.softmax_cross_entropy(model.apply(params, key, images), targets).mean()

    images, labels = _images(8, 64), seeded().randint(100, size=8).astype(np.int32)
    params = initial_weights(model.init, images)
    return train_step(loss, optax.adamw(1e-3), params, jax.random.PRNGKey(1), images, labels)


@variants((bf16,))
def mixer_training(real: Any) -> Call:
    """An AdamW step of an MLP-Mixer in mixed precision, on CIFAR-sized images."""
    import haiku as hk
    import optax

    def norm(x: Any) -> Any:
        layer = hk.LayerNorm(-1, create_scale=True, create_offset=True)
        return layer(x.astype(jnp.float32)).astype(x.dtype)

    def mlp(x: Any, width: int) -> Any:
        return hk.nets.MLP([width, x.shape[-1]], activation=jax.nn.gelu)(x)

    @hk.without_apply_rng
    @hk.transform
    def model(images: Any) -> Any:
        x = hk.Conv2D(128, 4, 4)(images.astype(real().dtype)).reshape(len(images), -1, 128)
        for _ in range(4):
            x += mlp(norm(x).mT, 64).mT
            x += mlp(norm(x), 512)
        return hk.Linear(10)(norm(x).mean(1)).astype(jnp.float32)

    def loss(params: Any, images: Any, labels: Any) -> Any:
        logits = model.apply(jax.tree.map(lambda p: p.astype(real().dtype), params), images)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    images, labels = _images(64, 32), seeded().randint(10, size=64).astype(np.int32)
    params = jax.tree.map(lambda p: p.astype(np.float32), initial_weights(model.init, images))
    return train_step(loss, optax.adamw(1e-3), params, images, labels)


@variants(())
def recommender_training() -> Call:
    """An Adam step of a click model with embedding tables and pairwise interactions (DLRM)."""
    import haiku as hk
    import optax

    vocabularies, batch = (50000, 20000, 10000, 5000, 1000, 300, 50, 24), 2048

    @hk.without_apply_rng
    @hk.transform
    def model(counts: Any, ids: Any) -> Any:
        dense = hk.nets.MLP([256, 64, 32], activate_final=True)(jnp.log1p(counts))
        embedded = [hk.Embed(size, 32)(ids[:, i]) for i, size in enumerate(vocabularies)]
        features = jnp.stack([dense, *embedded], 1)
        rows, columns = np.triu_indices(features.shape[1], 1)
        pairs = jnp.einsum("bid,bjd->bij", features, features)[:, rows, columns]
        return hk.nets.MLP([512, 256, 1])(jnp.concatenate([dense, pairs], -1))[:, 0]

    def loss(params: Any, counts: Any, ids: Any, clicks: Any) -> Any:
        return optax.sigmoid_binary_cross_entropy(model.apply(params, counts, ids), clicks).mean()

    random = seeded()
    counts = random.poisson(3, (batch, 13)).astype(np.float32)
    ids = (random.rand(batch, len(vocabularies)) ** 3 * vocabularies).astype(np.int32)
    clicks = (random.rand(batch) < 0.2).astype(np.float32)
    return train_step(
        loss, optax.adam(1e-3), initial_weights(model.init, counts, ids), counts, ids, clicks
    )


@variants(())
def vq_vae_training() -> Call:
    """An Adam step of a convolutional VQ-VAE with 512 codes."""
    import haiku as hk
    import optax

    def residual(x: Any) -> Any:
        for _ in range(2):
            x += hk.Conv2D(x.shape[-1], 1)(jax.nn.relu(hk.Conv2D(32, 3)(jax.nn.relu(x))))
        return jax.nn.relu(x)

    @hk.without_apply_rng
    @hk.transform
    def loss(images: Any) -> Any:
        x = jax.nn.relu(hk.Conv2D(32, 4, 2)(images))
        x = hk.Conv2D(64, 1)(residual(hk.Conv2D(64, 4, 2)(x)))
        codes = hk.nets.VectorQuantizer(64, 512, commitment_cost=0.25)(x, is_training=True)
        x = residual(hk.Conv2D(64, 3)(codes["quantize"]))
        x = hk.Conv2DTranspose(3, 4, 2)(jax.nn.relu(hk.Conv2DTranspose(32, 4, 2)(x)))
        return jnp.mean((x - images) ** 2) + codes["loss"]

    images = _images(32, 32)
    return train_step(loss.apply, optax.adam(1e-3), initial_weights(loss.init, images), images)


APPLICATIONS: list[Family] = [
    mobilenet_inference,
    convnext_training,
    mixer_training,
    recommender_training,
    vq_vae_training,
]
