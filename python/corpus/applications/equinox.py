"""Models written as Equinox modules."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, random_key, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import seeded, variants


def _fit(make: Any, loss: Any, *data: Any) -> Call:
    import equinox as eqx
    import optax

    model = eqx.filter_jit(make)(random_key())
    params, static = eqx.partition(model, eqx.is_array)

    def objective(params: Any, *data: Any) -> Any:
        return loss(eqx.combine(params, static), *data)

    return train_step(objective, optax.adam(1e-3), params, *data)


@variants(())
def gru_classifier() -> Call:
    """A training step of a GRU that classifies sequences, with a check on its input."""
    import equinox as eqx
    import optax

    def make(key: Any) -> Any:
        first, second = jax.random.split(key)
        return eqx.nn.GRUCell(6, 64, key=first), eqx.nn.Linear(64, 5, key=second)

    def loss(model: Any, xs: Any, labels: Any) -> Any:
        cell, head = model
        xs = eqx.error_if(xs, ~jnp.isfinite(xs).all(), "the input must be finite")

        def classify(sequence: Any) -> Any:
            return head(jax.lax.scan(lambda h, x: (cell(x, h), None), jnp.zeros(64), sequence)[0])

        logits = jax.vmap(classify)(xs)
        return optax.softmax_cross_entropy_with_integer_labels(logits, labels).mean()

    return _fit(make, loss, normal(0, 32, 128, 6), classes(1, 5, 32))


@variants(())
def state_space() -> Call:
    """A training step of a complex diagonal state-space layer, evaluated by a parallel scan."""
    import equinox as eqx

    class Layer(eqx.Module):
        decay: Any
        phase: Any
        into: Any
        out: Any
        norm: Any
        gate: Any

        def __init__(self, key: Any) -> None:
            keys = jax.random.split(key, 3)
            self.decay, self.phase = jnp.linspace(-5.0, -1.0, 64), jnp.linspace(0.0, 3.0, 64)
            self.into = eqx.nn.Linear(96, 128, key=keys[0])
            self.out = eqx.nn.Linear(128, 96, key=keys[1])
            self.norm, self.gate = eqx.nn.LayerNorm(96), eqx.nn.Linear(96, 192, key=keys[2])

        def __call__(self, x: Any) -> Any:
            pole = jnp.exp(-jnp.exp(self.decay) + 1j * self.phase)
            drive = jax.lax.complex(*jnp.split(jax.vmap(self.into)(jax.vmap(self.norm)(x)), 2, -1))
            _, h = jax.lax.associative_scan(
                lambda a, b: (a[0] * b[0], b[0] * a[1] + b[1]),
                (jnp.broadcast_to(pole, drive.shape), drive * jnp.sqrt(1 - abs(pole) ** 2)),
            )
            y = jax.nn.gelu(jax.vmap(self.out)(jnp.concatenate([h.real, h.imag], -1)))
            return x + jax.nn.glu(jax.vmap(self.gate)(y))

    def loss(model: Any, x: Any) -> Any:
        return jnp.mean((jax.vmap(model)(x[:, :-1]) - x[:, 1:]) ** 2)

    return _fit(Layer, loss, normal(0, 8, 513, 96).cumsum(1) / 16)


@variants((256,), (4096,))
def pinn(points: int) -> Call:
    """A training step of a network that solves Burgers' equation by its residual."""
    import equinox as eqx

    def loss(net: Any, ts: Any, xs: Any) -> Any:
        def u(t: Any, x: Any) -> Any:
            return t * (1 - x**2) * net(jnp.stack([t, x])) - jnp.sin(jnp.pi * x)

        def residual(t: Any, x: Any) -> Any:
            u_x = jax.grad(u, 1)
            return jax.grad(u)(t, x) + u(t, x) * u_x(t, x) - 0.01 * jax.grad(u_x, 1)(t, x)

        return jnp.mean(jax.vmap(residual)(ts, xs) ** 2)

    ts, xs = seeded().rand(2, points).astype(np.float32)
    return _fit(lambda key: eqx.nn.MLP(2, "scalar", 64, 3, jnp.tanh, key=key), loss, ts, 2 * xs - 1)


APPLICATIONS: list[Family] = [gru_classifier, state_space, pinn]
