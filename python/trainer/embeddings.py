"""Learns a vector for each opcode, type and kind of operand, from unlabelled modules.

As in IR2Vec, this is TransE: where a relation holds, its vector leads from the head's to near the
tail's. The compiler counts the relations, and passes the vectors along the data flow.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import gin
import numpy as np
import tensorflow as tf

from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Module
from xla_ml.progress import say, track

EMBEDDINGS_VERSION = 1
# The compiler's kEmbeddingSize.
SIZE = 16

Triple = tuple[str, str, str]


def count_relations(modules: Sequence[Module], farm: Farm) -> Counter[Triple]:
    """In how many modules each holds, so that a large module does not decide."""
    counts: Counter[Triple] = Counter()
    for found in track(
        farm.map(Worker.relations, [m.path for m in modules]), "Reading", len(modules)
    ):
        if isinstance(found, CompilerError):
            say(f"Skipping {found}")
        else:
            counts.update(found.keys())
    if not counts:
        raise CompilerError("no module could be read")
    return counts


@gin.configurable
@dataclass(frozen=True)
class TransE:
    steps: int = 600
    learning_rate: float = 0.03
    # Of the softmax over tails, on minus their squared distances.
    sharpness: float = 4.0
    seed: int = 0

    def fit(self, counts: Mapping[Triple, int]) -> dict[str, Any]:
        """Returns the contents of an embeddings file."""
        names = sorted({name for head, _, tail in counts for name in (head, tail)})
        relations = sorted({relation for _, relation, _ in counts})
        heads, links, tails = np.array(
            [(names.index(h), relations.index(r), names.index(t)) for h, r, t in sorted(counts)]
        ).T
        # The root lets rare opcodes be learned too.
        weights = np.sqrt([counts[triple] for triple in sorted(counts)], dtype=np.float32)
        random = np.random.default_rng(self.seed)
        entities, moves = (
            tf.Variable(0.3 * random.standard_normal((len(own), SIZE), np.float32))
            for own in (names, relations)
        )
        optimizer = tf.keras.optimizers.Adam(self.learning_rate, jit_compile=False)

        @tf.function
        def step() -> None:
            with tf.GradientTape() as tape:
                vectors = tf.math.l2_normalize(entities, 1)
                reached = tf.gather(vectors, heads) + tf.gather(moves, links)
                # All tails have one length, so this orders them as their distances do.
                logits = 2 * self.sharpness * tf.matmul(reached, vectors, transpose_b=True)
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(tails, logits)
                loss = tf.reduce_sum(weights * losses) / weights.sum()
            optimizer.minimize(loss, [entities, moves], tape)

        for _ in range(self.steps):
            step()
        vectors = tf.math.l2_normalize(entities, 1).numpy().astype(float).round(4).tolist()
        return {"version": EMBEDDINGS_VERSION, "vectors": dict(zip(names, vectors, strict=True))}
