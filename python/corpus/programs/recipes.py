"""Families whose programs are built only when they are chosen, and what they are built from.

Such a function imports Flax, TensorFlow and the like itself, so that listing it stays quick.
"""

import inspect
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from xla_ml.corpus.program import Call, Family, Recipe
from xla_ml.corpus.programs.shapes import KEY, bf16, f32, f64, fit_gradient

_TYPE_LABELS = {f32: "", f64: "f64", bf16: "bf16"}


def variants(*rows: tuple[Any, ...], tensorflow: bool = False) -> Callable[[Any], Family]:
    """Makes a family of a function that returns a `Call`, with a variant for each row of settings.

    A variant is named after its settings: `n=8, mode="grad", real=f64` gives "n8_grad_f64".
    """

    def decorate(build: Callable[..., Call]) -> Family:
        def family() -> Iterator[Recipe]:
            for row in rows:
                settings = zip(inspect.signature(build).parameters, row, strict=True)
                name = "_".join(filter(None, (_label(*setting) for setting in settings)))
                yield Recipe(name, partial(build, *row), f64 in row, tensorflow)

        family.__name__, family.__doc__ = build.__name__, build.__doc__
        return family

    return decorate


def _label(name: str, value: Any) -> str:
    return f"{name}{value}" if isinstance(value, int) else _TYPE_LABELS.get(value, value)


def seeded() -> np.random.RandomState:
    """The source of real arguments. Unlike Generator's, its stream is the same in every NumPy."""
    return np.random.RandomState(0)


def smooth_image(*shape: int) -> np.ndarray:
    """Values from 0 to 1 that vary slowly along the last two axes."""
    walk = seeded().randn(*shape).cumsum(-1).cumsum(-2)
    return (walk - walk.min()) / np.ptp(walk)


def in_mode(mode: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, or for "grad" the gradient of a fit with respect to its first argument."""
    return fit_gradient(function) if mode == "grad" else function


def linen(body: Callable[..., Any], *inputs: Any) -> tuple[Callable[..., Any], Any]:
    """Returns `apply`, and the parameters' shapes, of the Flax module whose call is `body`."""
    from flax import linen as nn

    class Model(nn.Module):
        @nn.compact
        def __call__(self, *arrays: Any) -> Any:
            return body(*arrays)

    model = Model()
    return model.apply, jax.eval_shape(model.init, KEY, *inputs)


def training(mode: str, loss: Callable[..., Any], params: Any, *data: Any) -> Call:
    """The loss (mode "forward"), or one step on it by the Optax optimiser that `mode` names."""
    if mode == "forward":
        return loss, params, *data
    import optax

    optimiser = getattr(optax, mode)(1e-3)

    def step(params: Any, state: Any, *data: Any) -> Any:
        value, grads = jax.value_and_grad(loss)(params, *data)
        updates, state = optimiser.update(grads, state, params)
        return value, optax.apply_updates(params, updates), state

    return step, params, optimiser_state(optimiser, params), *data


def optimiser_state(optimiser: Any, params: Any) -> Any:
    """The state's shapes, with real second moments, since those must be positive."""

    def fill(path: Any, leaf: Any) -> Any:
        is_moment = jax.tree_util.GetAttrKey("nu") in path
        return np.full(leaf.shape, 0.01, leaf.dtype) if is_moment else leaf

    return jax.tree.map_with_path(fill, jax.eval_shape(optimiser.init, params))


def import_diffrax() -> Any:
    # By default Equinox reports errors through callbacks, which run only inside JAX.
    os.environ["EQX_ON_ERROR"] = "nan"
    import diffrax

    return diffrax


def import_keras() -> Any:
    """Keras 3, seeded so that the next model gets the same weights in every run."""
    import keras

    keras.utils.set_random_seed(0)
    return keras


def keras_step(mode: str, model: Any, loss: Callable[..., Any]) -> Callable[..., Any]:
    """One step on `loss` by the Keras optimiser that `mode` names."""
    import keras
    import tensorflow as tf

    optimiser = keras.optimizers.get(mode)
    optimiser.build(model.trainable_variables)

    def step(*data: Any) -> Any:
        with tf.GradientTape() as tape:
            value = tf.reduce_mean(loss(*data))
        optimiser.apply(tape.gradient(value, model.trainable_variables), model.trainable_variables)
        return value

    return step
