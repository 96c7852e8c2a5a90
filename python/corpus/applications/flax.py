"""Neural networks in Flax, for training and for inference."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, images, initial_weights, normal, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants
from xla_ml.corpus.programs.shapes import bf16, f32


@variants(("train", 16, 32), ("infer", 1, 224))
def resnet(mode: str, batch: int, size: int) -> Call:
    """A residual network with batch normalisation, classifying images."""
    import optax
    from flax import linen as nn

    train = mode == "train"

    class ResNet(nn.Module):
        @nn.compact
        def __call__(self, x: Any) -> Any:
            def conv(x: Any, width: int, window: int, stride: int = 1) -> Any:
                x = nn.Conv(width, (window, window), stride, use_bias=False)(x)
                return nn.BatchNorm(use_running_average=not train)(x)

            widths: tuple[int, ...]
            if size > 64:
                x = nn.max_pool(nn.relu(conv(x, 64, 7, 2)), (3, 3), (2, 2), "SAME")
                widths = (64, 64, 128, 128, 256, 256, 512, 512)
            else:
                x, widths = nn.relu(conv(x, 16, 3)), (16, 16, 32, 32, 64, 64)
            for width in widths:
                stride = width // x.shape[-1]
                y = conv(nn.relu(conv(x, width, 3, stride)), width, 3)
                x = nn.relu(y + (x if stride == 1 else conv(x, width, 1, stride)))
            return nn.Dense(100)(x.mean((1, 2)))

    model, x = ResNet(), images(batch, size)
    weights = initial_weights(model.init, x)
    if not train:
        return model.apply, weights, x
    optimiser = optax.sgd(0.1, momentum=0.9, nesterov=True)

    def step(params: Any, stats: Any, state: Any, x: Any, y: Any) -> Any:
        def loss(params: Any) -> Any:
            variables = {"params": params, "batch_stats": stats}
            logits, new = model.apply(variables, x, mutable="batch_stats")
            return optax.softmax_cross_entropy_with_integer_labels(logits, y).mean(), new

        (value, new), grads = jax.value_and_grad(loss, has_aux=True)(params)
        updates, state = optimiser.update(grads, state)
        return value, optax.apply_updates(params, updates), new, state

    params = weights["params"]
    state = jax.jit(optimiser.init)(params)
    return step, params, weights["batch_stats"], state, x, classes(1, 100, batch)


def _block(x: Any, heads: int, mask: Any, dtype: Any) -> Any:
    from flax import linen as nn

    x += nn.MultiHeadDotProductAttention(heads, dtype=dtype)(
        nn.LayerNorm(dtype=dtype)(x), mask=mask
    )
    hidden = nn.gelu(nn.Dense(4 * x.shape[-1], dtype=dtype)(nn.LayerNorm(dtype=dtype)(x)))
    return x + nn.Dense(x.shape[-1], dtype=dtype)(hidden)


@variants((512, f32), (64, bf16))
def gpt(length: int, real: Any) -> Call:
    """A step of AdamW, with clipping, on a causal language model with tied embeddings."""
    import optax
    from flax import linen as nn

    dtype = real().dtype

    class Decoder(nn.Module):
        @nn.compact
        def __call__(self, tokens: Any) -> Any:
            embed = nn.Embed(4096, 192, dtype=dtype)
            x = embed(tokens) + nn.Embed(length, 192, dtype=dtype)(jnp.arange(length))
            for _ in range(3):
                x = _block(x, 6, nn.make_causal_mask(tokens), dtype)
            return embed.attend(nn.LayerNorm(dtype=dtype)(x)).astype(np.float32)

    model, tokens = Decoder(), classes(0, 4096, 4, length + 1)

    def loss(params: Any, tokens: Any) -> Any:
        logits = model.apply(params, tokens[:, :-1])
        return optax.softmax_cross_entropy_with_integer_labels(logits, tokens[:, 1:]).mean()

    optimiser = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(3e-4))
    return train_step(loss, optimiser, initial_weights(model.init, tokens[:, 1:]), tokens)


@variants((1, f32), (4, bf16))
def vit(batch: int, real: Any) -> Call:
    """The five likeliest classes of each image, by a vision transformer."""
    from flax import linen as nn

    dtype = real().dtype

    class Encoder(nn.Module):
        @nn.compact
        def __call__(self, x: Any) -> Any:
            x = nn.Conv(192, (16, 16), 16, dtype=dtype)(x).reshape(batch, -1, 192)
            token = self.param("token", nn.initializers.zeros, (1, 1, 192))
            x = jnp.concatenate([jnp.tile(token, (batch, 1, 1)).astype(dtype), x], 1)
            x += self.param("position", nn.initializers.normal(), x.shape[1:]).astype(dtype)
            for _ in range(6):
                x = _block(x, 3, None, dtype)
            return jax.lax.top_k(nn.softmax(nn.Dense(1000)(nn.LayerNorm()(x[:, 0]))), 5)

    model, x = Encoder(), images(batch, 224)
    return model.apply, initial_weights(model.init, x), x


@variants(())
def lstm_tagger() -> Call:
    """A step of Adam on a bidirectional LSTM that tags padded sentences."""
    import optax
    from flax import linen as nn

    class Tagger(nn.Module):
        @nn.compact
        def __call__(self, tokens: Any, lengths: Any) -> Any:
            both = nn.Bidirectional(*(nn.RNN(nn.OptimizedLSTMCell(128)) for _ in range(2)))
            return nn.Dense(17)(both(nn.Embed(10000, 100)(tokens), seq_lengths=lengths))

    model, tokens, lengths = Tagger(), classes(0, 10000, 32, 64), 16 + classes(1, 49, 32)

    def loss(params: Any, tokens: Any, lengths: Any, tags: Any) -> Any:
        logits = model.apply(params, tokens, lengths)
        errors = optax.softmax_cross_entropy_with_integer_labels(logits, tags)
        return errors.mean(where=jnp.arange(64) < lengths[:, None])

    params = initial_weights(model.init, tokens, lengths)
    return train_step(loss, optax.adam(1e-3), params, tokens, lengths, classes(2, 17, 32, 64))


@variants(())
def unet() -> Call:
    """Four steps of diffusion sampling, with a U-Net that predicts the noise."""
    from flax import linen as nn

    class UNet(nn.Module):
        @nn.compact
        def __call__(self, x: Any, level: Any) -> Any:
            angles = level * jnp.geomspace(1.0, 1000.0, 32)
            time = nn.silu(nn.Dense(128)(jnp.concatenate([jnp.sin(angles), jnp.cos(angles)])))

            def block(x: Any, width: int) -> Any:
                x = nn.silu(nn.GroupNorm(8)(nn.Conv(width, (3, 3))(x))) + nn.Dense(width)(time)
                return x + nn.silu(nn.GroupNorm(8)(nn.Conv(width, (3, 3))(x)))

            skips = []
            for width in (32, 64):
                skips.append(block(x, width))
                x = nn.avg_pool(skips[-1], (2, 2), (2, 2))
            x = block(x, 128)
            for skip in reversed(skips):
                x = nn.ConvTranspose(skip.shape[-1], (2, 2), (2, 2))(x)
                x = block(jnp.concatenate([x, skip], -1), skip.shape[-1])
            return nn.Conv(3, (1, 1))(x)

    model, x = UNet(), normal(0, 2, 64, 64, 3)

    def sample(params: Any, x: Any, levels: Any) -> Any:
        def denoise(x: Any, pair: Any) -> Any:
            return x + (pair[1] - pair[0]) * model.apply(params, x, pair[0]), None

        return jax.lax.scan(denoise, x, (levels[:-1], levels[1:]))[0]

    return sample, initial_weights(model.init, x, 1.0), x, np.linspace(1, 0, 5, dtype=np.float32)


APPLICATIONS: list[Family] = [resnet, gpt, vit, lstm_tagger, unet]
