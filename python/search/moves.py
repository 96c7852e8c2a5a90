"""The steps of a search that overrules a policy, with how much of the program each is about."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from xla_ml.compiler.messages import Prediction, Steering
from xla_ml.compiler.plans import action_of
from xla_ml.measure.objective import Objective
from xla_ml.search.strategies import GRID

# A site with a smaller share of the cost changes only along with those like it.
_LEAST_SHARE = 0.02
# What a whole-module action is taken to be about.
_PROMISING_SHARE = 0.2
_OTHER_SHARE = 0.01


def moves_from(
    prediction: Prediction,
    objective: Objective,
    module_actions: Collection[str],
    promising: Collection[str],
) -> dict[Steering, float]:
    """Each move, with its share of the cost, the largest first."""
    moves: dict[Steering, float] = defaultdict(float)
    for site in prediction.sites:
        share = max(site.time_share, site.memory_share if objective.memory else 0)
        steps = frozenset(f"{choice}@{site.number}" for choice in site.choices)
        for step in sorted(steps):
            action, is_taken = frozenset([action_of(step)]), step in prediction.plan
            here = Steering(avoided=steps) if is_taken else _only(step, steps)
            moves[Steering(avoided=action) if is_taken else Steering(preferred=action)] += share
            if share >= _LEAST_SHARE:
                moves[here] = share
    for step in prediction.plan:
        moves.setdefault(Steering(avoided=frozenset([action_of(step)])), _PROMISING_SHARE)
    for pins in [*GRID, *((action,) for action in module_actions)]:
        if pins and {*pins} <= {*module_actions} and not {*pins} <= {*prediction.plan}:
            is_promising = pins in GRID or pins[0] in promising
            moves[Steering(pins)] = _PROMISING_SHARE / len(pins) if is_promising else _OTHER_SHARE
    return dict(sorted(moves.items(), key=lambda move: -move[1]))


def _only(step: str, steps: frozenset[str]) -> Steering:
    return Steering(preferred=frozenset([step]), avoided=steps - {step})


def after(
    steering: Steering, move: Steering, setting_keys: Mapping[str, str], kept: Collection[str]
) -> Steering:
    """The move replaces whatever it contradicts, but for the pins that are `kept`."""
    named = move.preferred | move.avoided
    rivals = {setting_keys[action] or action for action in move.pinned}

    def remaining(steps: frozenset[str]) -> frozenset[str]:
        return frozenset(step for step in steps if not {step, action_of(step)} & named)

    pinned = [
        action
        for action in steering.pinned
        if action in kept or not (action in named or (setting_keys[action] or action) in rivals)
    ]
    return Steering(
        tuple(dict.fromkeys([*pinned, *move.pinned])),
        remaining(steering.preferred) | move.preferred,
        remaining(steering.avoided) | move.avoided,
    )


def parts_of(steering: Steering) -> list[str]:
    """A name for each way in which it overrules the policy."""
    preferred = (f"+{step}" for step in steering.preferred)
    return [*steering.pinned, *sorted(preferred), *sorted(f"-{step}" for step in steering.avoided)]


def spread_of(move: Steering, share: float) -> float:
    """For each of a move's parts, so that together they have the root of its share.

    A pin may change anything.
    """
    return math.sqrt((1 if move.pinned else min(share, 1)) / len(parts_of(move)))
