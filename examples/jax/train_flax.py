"""Trains a small recurrent classifier with Flax and Optax: python train_flax.py [STEPS]"""

import json
import sys
import time

import jax
import optax
from flax import nnx


class Classifier(nnx.Module):
    def __init__(self, rngs: nnx.Rngs) -> None:
        self.recurrent = nnx.RNN(nnx.GRUCell(4, 32, rngs=rngs))
        self.norm = nnx.LayerNorm(32, rngs=rngs)
        self.head = nnx.Linear(32, 2, rngs=rngs)

    def __call__(self, sequences: jax.Array) -> jax.Array:
        return self.head(self.norm(self.recurrent(sequences)[:, -1]))


@nnx.jit
def train_step(model: Classifier, optimizer: nnx.Optimizer, key: jax.Array) -> jax.Array:
    sequences = jax.random.normal(key, (32, 64, 4))
    labels = (sequences[..., 0].sum(1) > 0).astype(int)

    def loss_of(model: Classifier) -> jax.Array:
        return optax.softmax_cross_entropy_with_integer_labels(model(sequences), labels).mean()

    loss, gradients = nnx.value_and_grad(loss_of)(model)
    optimizer.update(model, gradients)
    return loss


def main(steps: int = 300) -> None:
    model = Classifier(nnx.Rngs(0))
    optimizer = nnx.Optimizer(model, optax.adam(1e-3), wrt=nnx.Param)
    first, *keys = jax.random.split(jax.random.key(1), steps + 1)
    losses = [float(train_step(model, optimizer, first))]
    start = time.perf_counter()
    losses += [float(train_step(model, optimizer, key)) for key in keys]
    print(json.dumps({"result": [losses[0], losses[-1]], "secs": time.perf_counter() - start}))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
