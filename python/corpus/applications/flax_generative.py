"""Generative models in Flax: text, audio, pictures and scenes."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import (
    classes,
    images,
    initial_weights,
    normal,
    random_key,
    train_step,
)
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


@variants((1,), (8,))
def text_sampling(batch: int) -> Call:
    """Samples tokens one by one, with rotary positions and a cache of keys and values."""
    from flax import linen as nn

    width, heads, layers, length = 128, 4, 3, 48

    def rotate(x: Any, place: Any) -> Any:
        a, b = jnp.split(x, 2, -1)
        angles = place / 10000 ** jnp.linspace(0, 1, a.shape[-1])
        cos, sin = jnp.cos(angles), jnp.sin(angles)
        return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)

    class Decoder(nn.Module):
        @nn.compact
        def __call__(self, token: Any, place: Any, cache: Any) -> Any:
            table = nn.Embed(2000, width)
            x, kept = table(token), []
            for keys, values in cache:
                h = nn.RMSNorm()(x)
                q, k, v = (nn.DenseGeneral((heads, width // heads))(h) for _ in range(3))
                keys, values = keys.at[:, place].set(rotate(k, place)), values.at[:, place].set(v)
                seen = jnp.arange(length) <= place
                mixed = nn.dot_product_attention(rotate(q, place)[:, None], keys, values, mask=seen)
                x += nn.Dense(width)(mixed.reshape(batch, width))
                h = nn.RMSNorm()(x)
                x += nn.Dense(width)(nn.silu(nn.Dense(3 * width)(h)) * nn.Dense(3 * width)(h))
                kept.append((keys, values))
            return table.attend(nn.RMSNorm()(x)), kept

    def empty() -> Any:
        return [(jnp.zeros((batch, length, heads, width // heads)),) * 2] * layers

    def sample(weights: Any, first: Any, key: Any) -> Any:
        def step(state: Any, place: Any) -> Any:
            logits, cache = Decoder().apply(weights, state[0], place, state[1])
            likeliest, tokens = jax.lax.top_k(logits, 20)
            chosen = jax.random.categorical(jax.random.fold_in(key, place), likeliest)
            token = tokens[jnp.arange(batch), chosen]
            return (token, cache), token

        return jax.lax.scan(step, (first, empty()), jnp.arange(length))[1]

    first = classes(0, 2000, batch)
    return sample, initial_weights(Decoder().init, first, 0, empty()), first, random_key()


@variants((128,))
def autoencoder(batch: int) -> Call:
    """A training step of a variational autoencoder."""
    import optax
    from flax import linen as nn

    class Model(nn.Module):
        @nn.compact
        def __call__(self, x: Any, key: Any) -> Any:
            mean, spread = jnp.split(nn.Dense(40)(nn.relu(nn.Dense(500)(x))), 2, -1)
            code = mean + jnp.exp(spread / 2) * jax.random.normal(key, mean.shape)
            logits = nn.Dense(784)(nn.relu(nn.Dense(500)(code)))
            surprise = (jnp.exp(spread) + mean**2 - 1 - spread).sum(-1) / 2
            return jnp.mean(optax.sigmoid_binary_cross_entropy(logits, x).sum(-1) + surprise)

    data = images(batch, 28, 1).reshape(batch, -1), random_key()
    return train_step(Model().apply, optax.adam(1e-3), initial_weights(Model().init, *data), *data)


@variants((256,))
def radiance_field(rays: int) -> Call:
    """A training step of a scene that is rendered by samples along rays."""
    import optax
    from flax import linen as nn

    class Scene(nn.Module):
        @nn.compact
        def __call__(self, origins: Any, directions: Any, wanted: Any) -> Any:
            points = origins[:, None] + jnp.linspace(2, 6, 48)[:, None] * directions[:, None]
            angles = (points[..., None] * 2.0 ** jnp.arange(6)).reshape(rays, 48, -1)
            x = jnp.concatenate([points, jnp.sin(angles), jnp.cos(angles)], -1)
            for _ in range(3):
                x = nn.relu(nn.Dense(64)(x))
            opacity = 1 - jnp.exp(-nn.softplus(nn.Dense(1)(x)) / 12)
            reach = jnp.cumprod(jnp.pad(1 - opacity, ((0, 0), (1, 0), (0, 0)), "edge"), 1)[:, :-1]
            colours = (reach * opacity * nn.sigmoid(nn.Dense(3)(x))).sum(1)
            return jnp.mean((colours - wanted) ** 2)

    data = [*normal(0, 3, rays, 3)]
    return train_step(Scene().apply, optax.adam(1e-3), initial_weights(Scene().init, *data), *data)


@variants((512,))
def expert_mixture(tokens: int) -> Call:
    """A training step of a layer that sends each token to two of eight experts."""
    import optax
    from flax import linen as nn

    class Layer(nn.Module):
        @nn.compact
        def __call__(self, x: Any) -> Any:
            odds = nn.softmax(nn.Dense(8)(nn.LayerNorm()(x)))
            shares, experts = jax.lax.top_k(odds, 2)
            sent = jax.nn.one_hot(experts, 8)
            seats = (jnp.cumsum(sent.reshape(-1, 8), 0).reshape(sent.shape) * sent).sum(-1) - 1
            seats = seats.astype(int)
            inputs = jnp.zeros((8, tokens // 3, 96)).at[experts, seats].add(x[:, None])
            hidden = nn.gelu(nn.Einsum((8, 96, 192), "esd,edh->esh", use_bias=False)(inputs))
            outputs = nn.Einsum((8, 192, 96), "esh,ehd->esd", use_bias=False)(hidden)
            back = outputs.at[experts, seats].get(mode="fill", fill_value=0)
            balance = odds.mean(0) @ sent.mean((0, 1))
            return jnp.mean((x + (shares[..., None] * back).sum(1)) ** 2) + balance

    x = normal(0, tokens, 96)
    return train_step(Layer().apply, optax.adamw(1e-3), initial_weights(Layer().init, x), x)


@variants((2,))
def raw_audio(clips: int) -> Call:
    """A training step of gated, dilated convolutions that predict the next sample."""
    import optax
    from flax import linen as nn

    class Model(nn.Module):
        @nn.compact
        def __call__(self, samples: Any) -> Any:
            x, skipped = nn.Embed(64, 32)(samples[:, :-1]), 0
            for level in range(6):
                wide = nn.Conv(64, (2,), kernel_dilation=2**level, padding="CAUSAL")(x)
                gated = jnp.tanh(wide[..., :32]) * nn.sigmoid(wide[..., 32:])
                x, skipped = x + nn.Conv(32, (1,))(gated), skipped + nn.Conv(32, (1,))(gated)
            logits = nn.Conv(64, (1,))(nn.relu(skipped))
            return optax.softmax_cross_entropy_with_integer_labels(logits, samples[:, 1:]).mean()

    x = classes(0, 64, clips, 2049)
    return train_step(Model().apply, optax.adam(1e-3), initial_weights(Model().init, x), x)


@variants((16,))
def adversarial_pictures(batch: int) -> Call:
    """A training step of a generator with transposed convolutions, through its critic."""
    import optax
    from flax import linen as nn

    class Pair(nn.Module):
        @nn.compact
        def __call__(self, code: Any) -> Any:
            x = nn.Dense(4 * 4 * 64)(code).reshape(batch, 4, 4, 64)
            for channels in (32, 16, 3):
                x = nn.ConvTranspose(channels, (4, 4), (2, 2))(nn.relu(nn.GroupNorm(8)(x)))
            x = jnp.tanh(x)
            for channels in (16, 32, 64):
                x = nn.leaky_relu(nn.Conv(channels, (4, 4), (2, 2))(x), 0.2)
            return nn.softplus(-nn.Dense(1)(x.reshape(batch, -1))).mean()

    code = normal(0, batch, 64)
    return train_step(Pair().apply, optax.adam(2e-4), initial_weights(Pair().init, code), code)


@variants((500,))
def diffusion_sampling(points: int) -> Call:
    """Draws points in the plane by many small steps of a network that removes noise."""
    from flax import linen as nn

    class Denoiser(nn.Module):
        @nn.compact
        def __call__(self, x: Any, time: Any) -> Any:
            angles = time * np.geomspace(1, 1000, 16, dtype=np.float32)
            clock = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)])
            x = nn.Dense(64)(x)
            for _ in range(3):
                x += nn.Dense(64)(nn.gelu(nn.LayerNorm()(x) + nn.Dense(64)(clock)))
            return nn.Dense(2)(x)

    def sample(weights: Any, x: Any, key: Any) -> Any:
        def step(turn: Any, x: Any) -> Any:
            time = 1 - turn / 50
            noise = jax.random.normal(jax.random.fold_in(key, turn), x.shape)
            return x - 0.02 * Denoiser().apply(weights, x, time) + 0.1 * jnp.sqrt(time) * noise

        return jax.lax.fori_loop(0, 50, step, x)

    x = normal(0, points, 2)
    return sample, initial_weights(Denoiser().init, x, 0.0), x, random_key()


APPLICATIONS: list[Family] = [
    text_sampling,
    autoencoder,
    radiance_field,
    expert_mixture,
    raw_audio,
    adversarial_pictures,
    diffusion_sampling,
]
