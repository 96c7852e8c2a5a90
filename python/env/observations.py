"""Turns the compiler's observations into Gymnasium's spaces and values."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from xla_ml.compiler.messages import Spaces

MOST_FEATURE = 1e30
_MOST_COUNT = np.iinfo(np.int64).max - 1


class Anything(spaces.Space[Any]):
    """Any value of one Python type. Gymnasium's own Text needs an alphabet and a longest length."""

    def __init__(self, kind: type) -> None:
        super().__init__()
        self.kind = kind

    def contains(self, x: Any) -> bool:
        return isinstance(x, self.kind)

    def sample(self, mask: Any = None, probability: Any = None) -> Any:
        return self.kind()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Anything) and other.kind is self.kind

    def __repr__(self) -> str:
        return f"Anything({self.kind.__name__})"


@dataclass(frozen=True)
class ObservationSpace:
    name: str
    description: str
    is_deterministic: bool
    is_platform_dependent: bool
    space: spaces.Space[Any]
    decode: Callable[[Any], Any]


def observation_spaces(described: Spaces, actions: Sequence[int]) -> dict[str, ObservationSpace]:
    """`described` is the compiler's `spaces`. Per-action values are cut down to `actions`."""
    features, chosen = described.features, np.array(actions)

    def floats(text: str) -> np.ndarray:
        return np.frombuffer(base64.b64decode(text), np.float32).copy()

    def by_name(text: str) -> dict[str, np.ndarray]:
        return dict(zip(features, map(np.asarray, floats(text)), strict=True))

    def box(dtype: Any, *shape: int) -> spaces.Box:
        return spaces.Box(0, _MOST_COUNT if dtype == np.int64 else MOST_FEATURE, shape, dtype)

    def numbers(dtype: Any) -> Callable[[Any], np.ndarray]:
        return lambda value: np.asarray(value, dtype)

    types: dict[str, tuple[spaces.Space[Any], Callable[[Any], Any]]] = {
        "features": (box(np.float32, len(features)), floats),
        "named_features": (spaces.Dict(dict.fromkeys(features, box(np.float32))), by_name),
        "mask": (
            spaces.MultiBinary(len(chosen)),
            lambda text: np.frombuffer(base64.b64decode(text), np.int8)[chosen],
        ),
        "per_action": (box(np.float32, len(chosen)), lambda text: floats(text)[chosen]),
        "per_opcode": (box(np.int64, len(described.opcodes)), numbers(np.int64)),
        "embedding": (
            spaces.Box(-MOST_FEATURE, MOST_FEATURE, (described.embedding_size,), np.float32),
            numbers(np.float32),
        ),
        "graph": (spaces.Graph(box(np.int64, 5), spaces.Discrete(1)), _graph),
        "sites": (
            Anything(list),
            lambda sites: [{**site, "features": floats(site["features"])} for site in sites],
        ),
        "record": (Anything(dict), dict),
        "text": (Anything(str), str),
        "count": (box(np.int64), numbers(np.int64)),
        "number": (box(np.float64), numbers(np.float64)),
    }
    return {
        entry.name: ObservationSpace(
            entry.name,
            entry.description,
            entry.is_deterministic,
            entry.is_platform_dependent,
            *types[entry.type],
        )
        for entry in described.observations
        if entry.type in types
    }


def _graph(value: dict[str, Any]) -> spaces.GraphInstance:
    links = np.array(value["graph_edge_links"], np.int32).reshape(-1, 2)
    nodes = np.array(value["graph_nodes"], np.int64)
    return spaces.GraphInstance(nodes, np.zeros(len(links), np.int64), links)
