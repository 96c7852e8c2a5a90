"""Seeded data, weights and training steps that the applications share."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from xla_ml.corpus.program import Call


def random_key(seed: int = 0) -> np.ndarray:
    """The same words as `jax.random.PRNGKey(seed)`."""
    return np.array([0, seed], np.uint32)


def normal(seed: int, *shape: int, dtype: Any = np.float32) -> np.ndarray:
    return np.random.RandomState(seed).randn(*shape).astype(dtype)


def drawn(random: np.random.RandomState, *shape: int, scale: float = 1.0) -> np.ndarray:
    """As `normal`, from a stream that goes on."""
    return (scale * random.randn(*shape)).astype(np.float32)


def classes(seed: int, count: int, *shape: int) -> np.ndarray:
    return np.random.RandomState(seed).randint(count, size=shape).astype(np.int32)


def images(batch: int, size: int, channels: int = 3) -> np.ndarray:
    """Smooth pictures, with the channels last and values from 0 to 1."""
    walk = normal(0, batch, size, size, channels).cumsum(1).cumsum(2)
    return (walk - walk.min()) / np.ptp(walk)


def initial_weights(init: Callable[..., Any], *inputs: Any) -> Any:
    """Weights shaped like those of `init(key, *inputs)`, made without compiling it."""
    random = np.random.RandomState(0)

    def fill(path: Any, leaf: Any) -> np.ndarray:
        name = jax.tree_util.keystr(path, simple=True, separator="/").split("/")
        if "scale" in name or "var" in name:
            return np.ones(leaf.shape, leaf.dtype)
        spread = np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.02
        return (spread * random.randn(*leaf.shape)).astype(leaf.dtype)

    return jax.tree.map_with_path(fill, jax.eval_shape(init, random_key(), *inputs))


def train_step(loss: Callable[..., Any], optimiser: Any, params: Any, *data: Any) -> Call:
    """The first step on `loss` by an Optax optimiser whose state starts at zero."""
    import optax

    def step(params: Any, state: Any, *data: Any) -> Any:
        value, grads = jax.value_and_grad(loss)(params, *data)
        updates, state = optimiser.update(grads, state, params)
        return value, optax.apply_updates(params, updates), state

    shapes = jax.eval_shape(optimiser.init, params)
    return step, params, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes), *data
