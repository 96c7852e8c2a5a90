"""Reads MLGO's training log.

    log     := header NL { context | record }
    context := {"context": NAME} NL
    record  := {"observation": N} NL  features  NL  [ {"outcome": N} NL  score  NL ]

The header is JSON, and lists the features. They are packed in its order with no padding, and
can hold any byte. Ours also names the actions.
"""

import io
import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from xla_ml.errors import XlaMlError
from xla_ml.files import check_version

LOG_VERSION = 1
ACTION = "action"
MASK = "action_mask"
TAKEN = "actions_taken"
LOGITS = "CategoricalProjectionNetwork_logits"
REWARD = "reward"
# The number of the site that a step is about, plus 1; 0 for the whole module.
SITE = "site"

_TYPES = {"float": np.float32, "int64_t": np.int64}


@dataclass(frozen=True)
class Trace:
    """One episode. Each column has the shape [steps, elements]."""

    actions: tuple[str, ...]
    columns: dict[str, np.ndarray]

    def __len__(self) -> int:
        return len(self.columns[ACTION])

    def with_reward(self, reward: float) -> "Trace":
        rewards = np.zeros((len(self), 1), np.float32)
        rewards[-1] = reward
        return Trace(self.actions, {**self.columns, REWARD: rewards})

    def allowed_actions(self) -> tuple[str, ...]:
        """The actions taken that were not masked, without `stop`."""
        actions = self.columns[ACTION][:, 0]
        sites = self.columns[SITE][:, 0] if SITE in self.columns else np.zeros(len(self))
        return tuple(
            self.actions[action] + (f"@{site - 1:.0f}" if site else "")
            for action, mask, site in zip(actions, self.columns[MASK], sites, strict=True)
            if action and mask[action]
        )


def read_log(path: Path) -> list[Trace]:
    """Returns one trace for each context."""
    stream = io.BytesIO(path.read_bytes())
    try:
        header = json.loads(stream.readline())
        check_version(path, header.get("version"), LOG_VERSION)
        specs = {"observation": header["features"], "outcome": [header.get("score")]}
        layouts = {event: _layout(group) for event, group in specs.items() if group != [None]}
        contexts: list[dict[str, bytes]] = []
        while line := stream.readline():
            (event,) = json.loads(line)
            if event == "context":
                contexts.append(dict.fromkeys(layouts, b""))
                continue
            record = stream.read(layouts[event].itemsize + 1)
            if len(record) <= layouts[event].itemsize:
                raise ValueError("its last record is cut short")
            contexts[-1][event] += record[:-1]
        return [_trace(header["actions"], layouts, context) for context in contexts]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise XlaMlError(f"{path} is not a whole training log ({error}); log it again") from None


def _layout(specs: list[dict[str, Any]]) -> np.dtype:
    return np.dtype([(s["name"], _TYPES[s["type"]], (math.prod(s["shape"]),)) for s in specs])


def _trace(actions: list[str], layouts: dict[str, np.dtype], packed: dict[str, bytes]) -> Trace:
    columns = {}
    for event, layout in layouts.items():
        records = np.frombuffer(packed[event], layout)
        columns.update({name: records[name] for name in layout.names or ()})
    if len({len(column) for column in columns.values()}) > 1:
        raise ValueError("an observation has no outcome")
    return Trace(tuple(actions), columns)
