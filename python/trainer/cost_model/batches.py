"""Examples as tensors. A batch is the union of its programs' graphs."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from xla_ml.compiler.messages import CompilerInfo
from xla_ml.trainer.cost_model.examples import Example


@dataclass(frozen=True)
class Inputs:
    """What a model reads: features with the range of their log1p, and amounts."""

    ranges: dict[str, tuple[float, float]]
    amounts: tuple[str, ...]

    @classmethod
    def of(cls, examples: Sequence[Example], info: CompilerInfo) -> Self:
        graphs = [graph for example in examples for graph in example.graphs if len(graph.features)]
        lows = np.log1p(np.min([graph.features.min(0) for graph in graphs], 0)).tolist()
        highs = np.log1p(np.max([graph.features.max(0) for graph in graphs], 0)).tolist()
        ranges = zip(info.kernel_features, lows, highs, strict=True)
        # A feature that never varied in training could only mislead on another machine.
        return cls(
            {name: (low, high) for name, low, high in ranges if low < high}, info.kernel_amounts
        )


class Batch(NamedTuple):
    # These have a row for each node. Features run from 0 to 1.
    features: np.ndarray
    amounts: np.ndarray
    programs: np.ndarray
    # Rows of a producer and its consumer.
    edges: np.ndarray
    # For each program, as measured.
    log_nanos: np.ndarray
    # Rows of two programs of one example, and how much each row counts.
    pairs: np.ndarray
    pair_weights: np.ndarray


def make_batch(examples: Sequence[Example], inputs: Inputs, info: CompilerInfo) -> Batch:
    graphs = [graph for example in examples for graph in example.graphs]
    sizes = [len(graph.features) for graph in graphs]
    firsts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    features = np.concatenate([graph.features for graph in graphs])
    features = features[:, [info.kernel_features.index(name) for name in inputs.ranges]]
    low, high = np.array([*inputs.ranges.values()], np.float32).reshape(-1, 2).T
    amounts = np.concatenate([graph.amounts for graph in graphs])
    pairs, weights, first = [], [], 0
    for example in examples:
        count = len(example.graphs)
        own = list(itertools.combinations(range(first, first + count), 2))
        pairs += own
        # A module with many plans counts for more, but not in proportion.
        weights += [math.sqrt(count) / len(own)] * len(own)
        first += count
    return Batch(
        np.clip((np.log1p(features) - low) / (high - low), 0, 1),
        amounts[:, [info.kernel_amounts.index(name) for name in inputs.amounts]],
        np.repeat(np.arange(len(graphs), dtype=np.int32), sizes),
        np.concatenate([graph.edges + at for graph, at in zip(graphs, firsts, strict=True)]),
        np.concatenate(
            [math.log(1e9 * e.stock_secs) - e.log_speedups for e in examples], dtype=np.float32
        ),
        np.array(pairs, np.int32),
        np.array(weights, np.float32),
    )
