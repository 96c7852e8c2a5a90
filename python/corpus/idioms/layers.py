"""Layers of networks, and the filters of signal processing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import jax
import jax.numpy as jnp
from jax import Array, lax

from xla_ml.corpus.idioms.sketch import ACTIVATIONS, Sketch, pick, size


@dataclass(frozen=True)
class _Convolution:
    window: tuple[int, ...]
    inputs: int
    outputs: int
    groups: int
    stride: int
    spacing: int
    is_transposed: bool
    channels_last: bool

    @property
    def kernel(self) -> tuple[int, ...]:
        return *self.window, self.inputs // self.groups, self.outputs

    def cost_ns(self, places: float) -> float:
        each = 0.05 if self.outputs // self.groups >= 8 else 0.4
        return places * self.growth * (each * math.prod(self.kernel) + 2 * self.outputs)

    @property
    def growth(self) -> float:
        return float(self.stride ** (len(self.window) * (1 if self.is_transposed else -1)))

    def __call__(self, x: Array, kernel: Array) -> Array:
        rank = len(self.window)
        space = "HW"[:rank]
        layout = f"N{space}C" if self.channels_last else f"NC{space}"
        steps = (1, self.stride) if self.is_transposed else (self.stride, 1)
        return lax.conv_general_dilated(
            x,
            kernel,
            (steps[0],) * rank,
            [((n - 1) * self.spacing // 2, n * self.spacing // 2) for n in self.window],
            (steps[1],) * rank,
            (self.spacing,) * rank,
            (layout, f"{space}IO", layout),
            self.groups,
        )


def convolutions(draw: Random) -> Sketch:
    """A few layers of a convolutional network."""
    rank, channels_last = pick(draw, {1: 1, 2: 4}), draw.random() < 0.7
    space = (size(draw, 7, 128) if rank == 2 else size(draw, 32, 4096),) * rank
    batch, first = draw.choice([1, 1, 4, 8, 16, 32, 64]), draw.choice([1, 3, 4, 8, 16, 32, 64, 96])
    stack, channels, places, cost = [], first, float(batch * math.prod(space)), 0.0
    for _ in range(draw.randint(1, 3)):
        kind = pick(draw, {"dense": 4, "depthwise": 3, "pointwise": 3, "grouped": 0.5})
        outputs = channels if kind in ("depthwise", "grouped") else size(draw, 2, 128)
        groups = {"depthwise": channels, "grouped": math.gcd(channels, 4)}.get(kind, 1)
        window = (1 if kind == "pointwise" else draw.choice([2, 3, 3, 3, 4, 5, 7]),) * rank
        stride, spacing = pick(draw, {1: 6, 2: 3, 4: 0.5}), pick(draw, {1: 9, 2: 1})
        layer = _Convolution(
            window, channels, outputs, groups, stride, spacing, draw.random() < 0.15, channels_last
        )
        stack.append(layer)
        cost += layer.cost_ns(places)
        channels, places = outputs, places * layer.growth
    activation, normalise = draw.choice(ACTIVATIONS), _normalisation(draw, rank, channels_last)

    def network(x: Array, *kernels: Array) -> Array:
        for layer, kernel in zip(stack, kernels, strict=True):
            x = activation(normalise(layer(x, kernel)))
        return x

    image = (batch, *space, first) if channels_last else (batch, first, *space)
    return Sketch(network, [image, *(layer.kernel for layer in stack)], cost)


def _normalisation(draw: Random, rank: int, channels_last: bool) -> Callable[[Array], Array]:
    """None, or over the batch, the channels or each image."""
    space = tuple(range(2 - channels_last, 2 - channels_last + rank))
    axes = draw.choice([None, None, (0, *space), (-1 if channels_last else 1,), space])
    return lambda x: x if axes is None else jax.nn.standardize(x, axes, epsilon=0.1)


def filter_bank(draw: Random) -> Sketch:
    """Filters signals or images that have few channels, once or again and again."""
    rank, channels = draw.choice([1, 2]), draw.choice([1, 1, 1, 2, 3])
    space = (size(draw, 16, 512) if rank == 2 else size(draw, 64, 65536),) * rank
    window = [size(draw, 2, 15 if rank == 2 else 128)] * rank
    if draw.random() < 0.3 and rank == 2:
        window[draw.randrange(rank)] = 1
    passes, batch = draw.choice([1, 1, 1, 20]), size(draw, 1, 64)
    outputs = channels if passes > 1 else channels * draw.choice([1, 1, 2, 4])
    groups = draw.choice([1, channels]) if outputs == channels else 1
    stride = 1 if passes > 1 else draw.choice([1, 2])
    layer = _Convolution(
        tuple(window), channels, outputs, groups, stride, 1, draw.random() < 0.2, False
    )

    def apply(x: Array, kernel: Array) -> Array:
        if passes == 1:
            return layer(x, kernel)
        return lax.fori_loop(0, passes, lambda _, x: x + 0.01 * jnp.tanh(layer(x, kernel)), x)

    cost = passes * layer.cost_ns(batch * math.prod(space))
    return Sketch(apply, [(batch, channels, *space), layer.kernel], cost)


def training_steps(draw: Random) -> Sketch:
    """Several steps of gradient descent on such a network, in one loop."""
    network, steps = convolutions(draw), draw.choice([2, 4, 16])

    def program(x: Array, *kernels: Array) -> object:
        def step(_: Array, now: tuple[Array, ...]) -> tuple[Array, ...]:
            slopes = jax.grad(lambda w: jnp.mean(network.function(x, *w) ** 2))(now)
            return tuple(w - 0.01 * jnp.tanh(slope) for w, slope in zip(now, slopes, strict=True))

        return lax.fori_loop(0, steps, step, lax.stop_gradient(kernels))

    return Sketch(program, network.shapes, 8 * steps * network.cost_ns)


def kernel_gradients(draw: Random) -> Sketch:
    network = convolutions(draw)

    def program(x: Array, *kernels: Array) -> object:
        return jax.grad(lambda w: jnp.mean(network.function(x, *w) ** 2))(
            lax.stop_gradient(kernels)
        )

    return Sketch(program, network.shapes, 3 * network.cost_ns)


def long_filter(draw: Random) -> Sketch:
    """Correlates one channel with a large kernel, or overlaps and adds frames."""
    rank, batch = draw.choice([1, 2]), draw.choice([1, 1, size(draw, 2, 32)])
    overlaps = rank == 1 and draw.random() < 0.4
    stride, inputs = (size(draw, 4, 256), size(draw, 2, 256)) if overlaps else (1, 1)
    taps = (
        stride * draw.choice([2, 4]) if overlaps else size(draw, *[(48, 2048), (7, 41)][rank - 1])
    )
    space = (size(draw, 32, 65536 // stride if rank == 1 else 512),) * rank
    layer = _Convolution((taps,) * rank, inputs, 1, 1, stride, 1, overlaps, False)
    cost = layer.cost_ns(batch * math.prod(space)) / stride
    return Sketch(layer, [(batch, inputs, *space), layer.kernel], cost)


def attention(draw: Random) -> Sketch:
    batch, length, heads = size(draw, 1, 32), size(draw, 8, 512), draw.choice([1, 2, 4, 8])
    depth, is_causal = draw.choice([4, 8, 16, 32, 64]), draw.random() < 0.5
    width = heads * depth

    def block(x: Array, projections: Array, output: Array) -> Array:
        parts = jax.nn.standardize(x, epsilon=0.1) @ projections
        query, key, value = jnp.unstack(parts.reshape(batch, length, 3, heads, depth), axis=2)
        mixed = jax.nn.dot_product_attention(query, key, value, is_causal=is_causal)
        return x + mixed.reshape(x.shape) @ output

    cost = batch * length * (0.2 * width**2 + heads * length * (3 + 0.1 * depth))
    return Sketch(block, [(batch, length, width), (width, 3 * width), (width, width)], cost)


IN_BF16 = convolutions, attention
