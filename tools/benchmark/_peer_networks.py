"""Gradients of networks, each written for JAX and for PyTorch."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from _peer_work import Work, normal
from jax import Array, lax


def _in_torch(loss: Callable[..., Any], count: int, arrays: list[np.ndarray]) -> dict[str, Any]:
    """The gradient for the first `count` arrays."""
    tensors = [torch.tensor(a, requires_grad=i < count) for i, a in enumerate(arrays)]

    def gradient_of(function: Callable[..., Any]) -> Callable[[], Any]:
        return lambda: torch.autograd.grad(function(*tensors), tensors[:count])

    return {"PyTorch": gradient_of(loss), "torch.compile": gradient_of(torch.compile(loss))}


def lstm_gradient() -> Work:
    steps, batch, inputs, width = 100, 16, 64, 128

    def loss(from_input: Array, from_state: Array, series: Array) -> Array:
        def step(state: tuple[Array, Array], x: Array) -> tuple[tuple[Array, Array], Array]:
            gates = jnp.split(x @ from_input.T + state[0] @ from_state.T, 4, -1)
            lets_in, keeps, shows = (jax.nn.sigmoid(gates[i]) for i in (0, 1, 3))
            cell = keeps * state[1] + lets_in * jnp.tanh(gates[2])
            hidden = shows * jnp.tanh(cell)
            return (hidden, cell), hidden

        start = jnp.zeros((batch, width))
        return jnp.square(lax.scan(step, (start, start), series)[1]).mean()

    def torch_loss(from_input: Any, from_state: Any, series: Any) -> Any:
        start = [torch.zeros(1, batch, width)] * 2
        weights = [from_input, from_state]
        return (
            torch.lstm(series, start, weights, False, 1, 0.0, True, False, False)[0].square().mean()
        )

    arrays = [
        0.1 * normal(4 * width, inputs),
        0.1 * normal(4 * width, width),
        normal(steps, batch, inputs),
    ]
    # torch.compile leaves a recurrent layer to the same library.
    peers = {"PyTorch": _in_torch(torch_loss, 2, arrays)["PyTorch"]}
    return Work(jax.grad(loss, (0, 1)), arrays, peers)


def convolutional_gradient() -> Work:
    def loss(first: Array, second: Array, images: Array) -> Array:
        for kernel in (first, second):
            images = jnp.tanh(lax.conv(images, kernel, (1, 1), "SAME"))
        return jnp.square(images).mean()

    def torch_loss(first: Any, second: Any, images: Any) -> Any:
        for kernel in (first, second):
            images = torch.conv2d(images, kernel, padding=1).tanh()
        return images.square().mean()

    arrays = [0.1 * normal(32, 3, 3, 3), 0.1 * normal(32, 32, 3, 3), normal(16, 3, 32, 32)]
    return Work(jax.grad(loss, (0, 1)), arrays, _in_torch(torch_loss, 2, arrays))
