"""Flax networks on images, signals, fields and point clouds."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    unit,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    linen,
    training,
    variants,
)
from xla_ml.corpus.programs.shapes import bf16, f32, i32, pred


@variants((1, 64, 16, "forward", f32), (4, 32, 16, "forward", bf16), (2, 16, 8, "sgd", f32))
def unet(n: int, size: int, width: int, mode: str, real: Any) -> Call:
    """A one-level U-Net that segments images."""
    import optax
    from flax import linen as nn

    dtype = real().dtype

    def block(x: Array, features: int) -> Array:
        return nn.silu(nn.GroupNorm(4, dtype=dtype)(nn.Conv(features, (3, 3), dtype=dtype)(x)))

    def body(x: Array) -> Array:
        skip = block(x, width)
        low = block(nn.avg_pool(skip, (2, 2), (2, 2)), 2 * width)
        up = nn.ConvTranspose(width, (2, 2), (2, 2), dtype=dtype)(low)
        return nn.Conv(1, (1, 1), dtype=dtype)(block(jnp.concatenate([skip, up], -1), width))

    def loss(params: Any, x: Array, mask: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(apply(params, x)[..., 0], mask).mean()

    images = real(n, size, size, 3)
    apply, params = linen(body, images)
    if mode == "forward":
        return apply, params, images
    return training(mode, loss, params, images, pred(n, size, size))


@variants((1, 4096, 32, 6, "forward"), (1, 128, 16, 4, "forward"), (4, 256, 16, 2, "grad"))
def wavenet(n: int, t: int, width: int, layers: int, mode: str) -> Call:
    """Gated, dilated causal convolutions with skip connections."""
    from flax import linen as nn

    def body(audio: Array) -> Array:
        x, skips = nn.Dense(width)(audio), 0.0
        for layer in range(layers):
            both = nn.Conv(2 * width, (2,), kernel_dilation=2**layer, padding="CAUSAL")(x)
            gated = jnp.tanh(both[..., :width]) * nn.sigmoid(both[..., width:])
            x, skips = x + nn.Dense(width)(gated), skips + gated
        return nn.Dense(2)(nn.relu(skips))

    apply, params = linen(body, f32(n, t, 1))
    return in_mode(mode, apply), params, f32(n, t, 1)


@variants((8, 1, 256, 32, "forward"), (1, 2, 64, 16, "forward"), (4, 2, 16, 8, "grad"))
def fourier_operator(n: int, rank: int, size: int, width: int, mode: str) -> Call:
    """A Fourier neural operator, which mixes the channels of the lowest modes."""
    from flax import linen as nn

    axes, low = tuple(range(1, rank + 1)), (slice(None), *[slice(6)] * rank)

    class Spectral(nn.Module):
        @nn.compact
        def __call__(self, x: Array) -> Array:
            parts = self.param("mix", nn.initializers.normal(), (2, *[6] * rank, width, width))
            spectrum = jnp.fft.rfftn(x, axes=axes)[low]
            mixed = jnp.einsum("b...i,...io->b...o", spectrum, lax.complex(*parts))
            return jnp.fft.irfftn(mixed, (size,) * rank, axes)

    def body(field: Array) -> Array:
        x = nn.Dense(width)(field)
        for _ in range(2):
            x = nn.gelu(Spectral()(x) + nn.Dense(width)(x))
        return nn.Dense(1)(x)

    field = f32(n, *[size] * rank, 2)
    apply, params = linen(body, field)
    return in_mode(mode, apply), params, field


@variants((1024, 64, 64, "forward"), (64, 16, 32, "forward"), (128, 32, 32, "grad"))
def radiance_field(rays: int, samples: int, width: int, mode: str) -> Call:
    """Volume rendering of a network over positional encodings."""
    from flax import linen as nn

    def body(origins: Array, directions: Array) -> Array:
        depths = jnp.linspace(0.1, 2.0, samples)
        points = origins[:, None] + depths[:, None] * unit(directions)[:, None]
        angles = (points[..., None] * 2.0 ** jnp.arange(4)).reshape(rays, samples, -1)
        x = jnp.concatenate([points, jnp.sin(angles), jnp.cos(angles)], -1)
        raw = nn.Dense(4)(nn.relu(nn.Dense(width)(nn.relu(nn.Dense(width)(x)))))
        alpha = 1 - jnp.exp(-nn.softplus(raw[..., 3]) * 2 / samples)
        weights = alpha * jnp.cumprod(1 - alpha + 1e-7, -1)
        return jnp.sum(weights[..., None] * nn.sigmoid(raw[..., :3]), -2)

    apply, params = linen(body, f32(rays, 3), f32(rays, 3))
    return in_mode(mode, apply), params, f32(rays, 3), f32(rays, 3)


@variants((8, 1024, 64, "forward", f32), (1, 512, 64, "forward", bf16), (16, 128, 32, "adam", f32))
def point_net(n: int, points: int, width: int, mode: str, real: Any) -> Call:
    """A point-cloud classifier with a learned alignment and max pooling."""
    import optax
    from flax import linen as nn

    def dense(features: int, x: Array) -> Array:
        return nn.Dense(features, dtype=real().dtype)(x)

    def body(cloud: Array) -> Array:
        turn = dense(9, nn.relu(dense(width, cloud)).max(1)).reshape(n, 3, 3)
        x = nn.relu(dense(width, cloud + cloud @ turn))
        return dense(10, nn.relu(dense(2 * width, x)).max(1))

    def loss(params: Any, cloud: Array, labels: Array) -> Array:
        return optax.softmax_cross_entropy_with_integer_labels(apply(params, cloud), labels).mean()

    apply, params = linen(body, real(n, points, 3))
    return training(mode, loss, params, real(n, points, 3), i32(n))


FAMILIES: list[Family] = [unet, wavenet, fourier_operator, radiance_field, point_net]
