"""Graph networks in Jraph."""

from itertools import pairwise
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from xla_ml.corpus.applications.inputs import classes, normal, train_step
from xla_ml.corpus.program import Call, Family
from xla_ml.corpus.programs.recipes import variants


def _layers(*sizes: int, seed: int = 0) -> list[Any]:
    return [
        (normal(seed + i, m, n) / m**0.5, np.zeros(n, np.float32))
        for i, (m, n) in enumerate(pairwise(sizes))
    ]


def _perceptron(layers: Any) -> Any:
    def apply(x: Any) -> Any:
        for w, b in layers[:-1]:
            x = jax.nn.relu(x @ w + b)
        return x @ layers[-1][0] + layers[-1][1]

    return apply


def _graphs(count: int, nodes: int, edges: int, features: int) -> Any:
    import jraph

    first = np.arange(count, dtype=np.int32).repeat(edges) * nodes
    senders, receivers = first + classes(0, nodes, 2, count * edges)
    return jraph.GraphsTuple(
        nodes=normal(1, count * nodes, features),
        edges=None,
        senders=senders,
        receivers=receivers,
        globals=None,
        n_node=np.full(count, nodes, np.int32),
        n_edge=np.full(count, edges, np.int32),
    )


@variants((2708,), (50000,))
def gcn(nodes: int) -> Call:
    """A training step of a graph convolutional network that classifies the nodes of one graph."""
    import jraph
    import optax

    def loss(layers: Any, graph: Any, labels: Any, known: Any) -> Any:
        for layer in layers:
            out = jraph.GraphConvolution(_perceptron([layer]), add_self_edges=True)(graph)
            graph = out._replace(nodes=jax.nn.relu(out.nodes))
        return optax.softmax_cross_entropy_with_integer_labels(out.nodes, labels).mean(where=known)

    data = _graphs(1, nodes, 6 * nodes, 128), classes(2, 7, nodes), classes(3, 5, nodes) == 0
    return train_step(loss, optax.adam(0.01), _layers(128, 64, 64, 7), *data)


@variants(())
def message_passing() -> Call:
    """A training step of a graph network that predicts a property of each molecule in a batch."""
    import jraph
    import optax

    def loss(params: Any, graph: Any, targets: Any) -> Any:
        for block in params:
            updates = (jraph.concatenated_args(_perceptron(layers)) for layers in block)
            graph = jraph.GraphNetwork(
                *updates,
                aggregate_nodes_for_globals_fn=jraph.segment_mean,
                aggregate_edges_for_globals_fn=jraph.segment_mean,
            )(graph)
        return optax.huber_loss(graph.globals[:, 0], targets).mean()

    graph = _graphs(64, 24, 52, 32)._replace(
        edges=normal(2, 64 * 52, 32), globals=normal(3, 64, 32)
    )
    params = [
        [_layers(32 * n, 64, 32, seed=6 * i + 2 * j) for j, n in enumerate((4, 4, 3))]
        for i in range(3)
    ]
    return train_step(loss, optax.adam(1e-3), params, graph, normal(4, 64))


@variants(())
def attention() -> Call:
    """The class probabilities of nodes, by two layers of graph attention."""
    import jraph

    def predict(params: Any, graph: Any) -> Any:
        for query, score in params:

            def logit(sender: Any, receiver: Any, edge: Any, score: Any = score) -> Any:
                return jax.nn.leaky_relu(_perceptron(score)(jnp.concatenate([sender, receiver], 1)))

            graph = jraph.GAT(_perceptron(query), logit, jax.nn.elu)(graph)
        return jax.nn.softmax(graph.nodes)

    params = [(_layers(64, n), _layers(2 * n, 1, seed=1)) for n in (64, 16)]
    return predict, params, _graphs(1, 10000, 100000, 64)


APPLICATIONS: list[Family] = [gcn, message_passing, attention]
