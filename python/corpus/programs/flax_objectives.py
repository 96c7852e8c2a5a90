"""Generative models, reinforcement learning and sequence losses, in Flax and Optax."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax, random

from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.numerics import (
    trajectory,
)
from xla_ml.corpus.programs.recipes import (
    in_mode,
    linen,
    seeded,
    training,
    variants,
)
from xla_ml.corpus.programs.shapes import KEY, f32, f64, i32


@variants((4096, 2, 4, "forward", f32), (256, 16, 4, "forward", f64), (128, 4, 2, "adam", f32))
def normalising_flow(n: int, d: int, layers: int, mode: str, real: Any) -> Call:
    """The negative log likelihood of affine coupling layers."""
    from flax import linen as nn

    def body(x: Array) -> Array:
        log_determinant: Any = 0.0
        for _ in range(layers):
            kept, moved = jnp.split(x, 2, -1)
            shift, scale = jnp.split(nn.Dense(d)(nn.relu(nn.Dense(32)(kept))), 2, -1)
            x = jnp.concatenate([moved * jnp.exp(jnp.tanh(scale)) + shift, kept], -1)
            log_determinant += jnp.tanh(scale).sum(-1)
        return -jnp.mean(jax.scipy.stats.norm.logpdf(x).sum(-1) + log_determinant)

    return training(mode, *linen(body, real(n, d)), real(n, d))


@variants((256, 2, 50, "ancestral"), (1, 16, 200, "ancestral"), (32, 256, 20, "implicit"))
def diffusion_sampler(n: int, d: int, steps: int, kind: str) -> Call:
    """The reverse process of a denoising diffusion model."""
    from flax import linen as nn

    def denoiser(x: Array, t: Array) -> Array:
        angles = t * jnp.exp(-jnp.arange(8.0))
        time = nn.Dense(64)(jnp.concatenate([jnp.sin(angles), jnp.cos(angles)]))
        return nn.Dense(d)(nn.swish(nn.Dense(64)(nn.swish(nn.Dense(64)(x) + time))))

    apply, params = linen(denoiser, f32(n, d), i32())

    def sample(params: Any, x: Array, key: Array) -> Array:
        beta = jnp.linspace(1e-3, 2 / steps, steps)
        kept = jnp.cumprod(1 - beta)

        def step(x: Array, t: Array) -> Any:
            noise = apply(params, x, t)
            if kind == "implicit":
                clean = (x - jnp.sqrt(1 - kept[t]) * noise) / jnp.sqrt(kept[t])
                return jnp.sqrt(kept[t - 1]) * clean + jnp.sqrt(1 - kept[t - 1]) * noise, None
            mean = (x - beta[t] / jnp.sqrt(1 - kept[t]) * noise) / jnp.sqrt(1 - beta[t])
            return mean + jnp.sqrt(beta[t]) * random.normal(random.fold_in(key, t), x.shape), None

        return lax.scan(step, x, jnp.arange(1, steps), reverse=True)[0]

    return sample, params, f32(n, d), KEY


@variants((64, 784, 128, "sgd"), (512, 2, 64, "adam"), (32, 32, 32, "rmsprop"))
def adversarial_network(n: int, d: int, width: int, mode: str) -> Call:
    """A step of a Wasserstein critic, with a gradient penalty."""
    from flax import linen as nn

    def tower(outputs: int) -> Any:
        return lambda x: nn.Dense(outputs)(nn.leaky_relu(nn.Dense(width)(x)))

    generate, generator = linen(tower(d), f32(n, 16))
    judge, critic = linen(tower(1), f32(n, d))

    def loss(critic: Any, generator: Any, data: Array, latent: Array, mix: Array) -> Array:
        fake = jnp.tanh(generate(generator, latent))
        between = fake + jnp.abs(mix) * (data - fake)
        slopes = jax.vmap(jax.grad(lambda x: judge(critic, x)[0]))(between)
        penalty = (jnp.linalg.norm(slopes, axis=-1) - 1) ** 2
        return judge(critic, fake).mean() - judge(critic, data).mean() + 10 * penalty.mean()

    return training(mode, loss, critic, generator, f32(n, d), f32(n, 16), f32(n, 1))


@variants((128, 4, 4, "adam"), (32, 64, 17, "sgd"), (1024, 8, 8, "forward"))
def policy_gradient(t: int, envs: int, d: int, mode: str) -> Call:
    """PPO's clipped objective with generalised advantage estimation, in Flax NNX."""
    from flax import nnx

    def network() -> Any:
        rngs = nnx.Rngs(0)
        first, second = nnx.Linear(d, 64, rngs=rngs), nnx.Linear(64, 64, rngs=rngs)
        return nnx.Sequential(first, nnx.tanh, second, nnx.tanh, nnx.Linear(64, 9, rngs=rngs))

    graph, params = nnx.split(nnx.eval_shape(network))

    def loss(params: Any, seen: Array, actions: Array, past: Array, done: Array) -> Array:
        rewards, values, old_log_p = past
        errors = rewards + 0.99 * ~done * jnp.roll(values, -1, 0) - values
        backwards = errors[::-1], done[::-1]
        gains = trajectory(lambda a, x: x[0] + 0.94 * ~x[1] * a, jnp.zeros(envs), backwards)[::-1]
        output = nnx.merge(graph, params)(seen)
        log_p = nnx.log_softmax(output[..., :8])
        ratio = jnp.exp(jnp.take_along_axis(log_p, actions[..., None], -1)[..., 0] + 2 - old_log_p)
        scaled = (gains - gains.mean()) / (gains.std() + 1e-8)
        actor = -jnp.minimum(ratio * scaled, jnp.clip(ratio, 0.8, 1.2) * scaled).mean()
        critic = jnp.mean((output[..., 8] - gains - values) ** 2)
        return actor + 0.5 * critic + 0.01 * jnp.sum(jnp.exp(log_p) * log_p, -1).mean()

    done = seeded().rand(t, envs) < 0.02
    return training(mode, loss, params, f32(t, envs, d), i32(t, envs), f32(3, t, envs), done)


@variants((16, 200, 30, "forward"), (1, 500, 80, "forward"), (8, 64, 12, "grad"))
def temporal_classification(n: int, t: int, labels: int, mode: str) -> Call:
    """Optax's connectionist temporal classification loss, over padded sequences."""
    import optax

    rng = seeded()
    frame_padding, label_padding = (
        1.0 * (np.arange(size) > rng.uniform(0.7, 1, (n, 1)) * size) for size in (t, labels)
    )
    text = rng.randint(1, 32, (n, labels))
    return in_mode(mode, optax.ctc_loss), f32(n, t, 32), frame_padding, text, label_padding


FAMILIES: list[Family] = [
    normalising_flow,
    diffusion_sampler,
    adversarial_network,
    policy_gradient,
    temporal_classification,
]
