"""Models in plain JAX, trained with Optax's optimisers and losses."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, images, normal, random_key, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


@variants(())
def two_towers() -> Call:
    """A step of Adam on a retrieval model, with the rest of the batch as negatives."""
    import optax

    def loss(params: Any, histories: Any, items: Any) -> Any:
        users = jnp.tanh(params["history"][histories].mean(1) @ params["mix"])
        logits = users @ params["item"][items].T
        return optax.softmax_cross_entropy_with_integer_labels(logits, jnp.arange(1024)).mean()

    shapes = {"history": (30000, 64), "item": (30000, 64), "mix": (64, 64)}
    params = {name: normal(i, *shape) / 8 for i, (name, shape) in enumerate(shapes.items())}
    return train_step(
        loss, optax.adam(1e-3), params, classes(0, 30000, 1024, 20), classes(1, 30000, 1024)
    )


@variants(())
def private_sgd() -> Call:
    """A differentially private step on a perceptron, which clips each example's gradient."""
    import optax

    def loss(layers: Any, x: Any, label: Any) -> Any:
        for w, b in layers[:-1]:
            x = jax.nn.relu(x @ w + b)
        return optax.softmax_cross_entropy_with_integer_labels(
            x @ layers[-1][0] + layers[-1][1], label
        )

    def step(layers: Any, key: Any, x: Any, labels: Any) -> Any:
        optimiser = optax.contrib.dpsgd(0.1, 1.0, 1.1, jax.random.wrap_key_data(key))
        grads = jax.vmap(jax.grad(loss), (None, 0, 0))(layers, x, labels)
        return optax.apply_updates(layers, optimiser.update(grads, optimiser.init(layers))[0])

    sizes = [(784, 512), (512, 128), (128, 10)]
    layers = [(normal(m, m, n) / m**0.5, np.zeros(n, np.float32)) for m, n in sizes]
    return step, layers, random_key(), images(256, 28, 1).reshape(256, -1), classes(1, 10, 256)


@variants(())
def speech_ctc() -> Call:
    """A step of LAMB on a convolutional acoustic model with the CTC loss."""
    import optax

    def loss(kernels: Any, x: Any, padding: Any, labels: Any) -> Any:
        for kernel in kernels:
            x = jax.lax.conv_general_dilated(
                jax.nn.gelu(x), kernel, (1,), "SAME", dimension_numbers=("NWC", "WIO", "NWC")
            )
        return optax.ctc_loss(x, padding, labels, jnp.zeros(labels.shape)).mean()

    kernels = [normal(n, 5, m, n) / (5 * m) ** 0.5 for m, n in [(80, 128), (128, 128), (128, 32)]]
    padding = (np.arange(200) >= 150 + classes(0, 50, 8, 1)).astype(np.float32)
    data = normal(1, 8, 200, 80), padding, 1 + classes(2, 31, 8, 40)
    return train_step(loss, optax.lamb(1e-3), kernels, *data)


APPLICATIONS: list[Family] = [two_towers, private_sgd, speech_ctc]
