"""Ways to search. Each tries plans until it has no more, or its Candidates raise OutOfBudget."""

import itertools
import math
import random
from collections.abc import Callable, Iterable

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.plans import FIXED_PLAN
from xla_ml.search.candidates import Candidates

# How to reduce and which loops to compile whole decide most of the gain on the training split,
# and the choices interact, so the guided search tries them as a grid.
_REDUCTIONS = ((), ("no-library-reduce",), ("no-library-reduce", "skip=tree_reduction_rewriter"))
_LOOPS = ((), ("small-loops=64KiB",), ("small-loops=1MiB",))
GRID = [reductions + loops for reductions, loops in itertools.product(_REDUCTIONS, _LOOPS)]
# A dot in the library keeps its loop from becoming one kernel.
GRID += [(*_REDUCTIONS[1], "no-library-dot", *loops) for loops in _LOOPS]

# An action that lost this much is not tried again on other plans.
_HOPELESS_GAIN = -1.0
_BEAM_WIDTH = 3
_LONGEST_RANDOM_PLAN = 5
# Random plans in a row that build nothing new, after which there is little left to find.
_MOST_REPEATS = 200


def guided(candidates: Candidates, guesses: Iterable[Plan] = (), passes: float = math.inf) -> None:
    """Tries `guesses` and the grid, then climbs from each plan so far, the best first.

    Climbing from a plan that gained nothing alone is what finds actions that gain only together.
    """
    for plan in itertools.chain(guesses, [FIXED_PLAN], GRID):
        candidates.worth(candidates.extend((), plan))
    promising = [action for action in candidates.promising if action in candidates.actions]
    gains = dict.fromkeys([*promising, *candidates.actions], 0.0)
    climbed = set()
    while passes and (starts := [plan for plan in candidates.ranked() if plan not in climbed]):
        passes -= 1
        climbed.add(starts[0])
        climbed.add(_climb(candidates, starts[0], gains))
        helpful = tuple(action for action, gain in gains.items() if gain > 0)
        candidates.worth(candidates.extend(candidates.ranked()[0], helpful))


def _climb(candidates: Candidates, plan: Plan, gains: dict[str, float]) -> Plan:
    """Tries each action once, keeps those that gain, and notes in `gains` what each did."""
    start = plan
    for action in sorted(gains, key=gains.__getitem__, reverse=True):
        if action in plan or gains[action] < _HOPELESS_GAIN:
            continue
        longer = candidates.extend(plan, (action,))
        if candidates.program(longer) != candidates.program(plan):
            gains[action] = candidates.worth(longer) - candidates.worth(plan)
            plan = max(plan, longer, key=candidates.worth)
    if plan == start:
        return plan
    return max([plan, *candidates.without_each(plan)], key=candidates.worth)


def beam(candidates: Candidates, _: Iterable[Plan] = (), width: int = _BEAM_WIDTH) -> None:
    """Adds every action to each of the `width` best plans, for as long as one gains."""
    plans = [candidates.extend((), ())]
    while True:
        longer = {}
        for plan, action in itertools.product(plans, candidates.actions):
            child = candidates.extend(plan, (action,))
            if candidates.program(child) != candidates.program(plan):
                candidates.worth(child)
                longer[candidates.program(child)] = child
        best = sorted(longer.values(), key=candidates.worth, reverse=True)[:width]
        if not best or candidates.worth(best[0]) <= candidates.worth(plans[0]):
            return
        plans = best


def greedy(candidates: Candidates, _: Iterable[Plan] = ()) -> None:
    beam(candidates, width=1)


def at_random(candidates: Candidates, _: Iterable[Plan] = ()) -> None:
    draw = random.Random(0)
    repeats = 0
    while candidates.actions and repeats < _MOST_REPEATS:
        before = candidates.programs_tried
        length = draw.randint(1, min(_LONGEST_RANDOM_PLAN, len(candidates.actions)))
        candidates.worth(candidates.extend((), tuple(draw.sample(candidates.actions, length))))
        repeats = repeats + 1 if candidates.programs_tried == before else 0


STRATEGIES: dict[str, Callable[[Candidates, Iterable[Plan]], None]] = {
    "guided": guided,
    "random": at_random,
    "greedy": greedy,
    "beam": beam,
}
