"""Searches a corpus for the plans that a policy is to clone.

A measurement takes about half a second, so a module can try only some of the actions. Each
module climbs from stock XLA, one move at a time, and tries first the moves that gained most on
the modules before it, or that have seldom been tried. Plans that won twice become moves too,
since some actions gain only together.
"""

import math
import random
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xla_ml.compiler.measurement import FIXED_PLAN, Plan
from xla_ml.corpus.manifest import Module
from xla_ml.errors import CompilerError
from xla_ml.files import read_json, write_json
from xla_ml.progress import say, track
from xla_ml.search.scorer import Scorer

PLANS_VERSION = 1

# An action has to gain this much, in log speed-up, to earn a place: less may be noise.
_LEAST_GAIN = 0.06
# What an untried move is hoped to gain.
_OPTIMISM = 0.15
_FIRST_MOVES = (FIXED_PLAN, ("no-library-reduce", "skip=tree_reduction_rewriter"))


def search_corpus(
    modules: Sequence[Module], scorer: Scorer, path: Path, budget_secs: float
) -> dict[str, Plan]:
    """Returns each module's best plan. `path` keeps them as they come, so a rerun resumes."""
    results = read_json(path, PLANS_VERSION)["modules"] if path.exists() else {}
    # Shuffled, so that no one family sets the order of the moves.
    waiting = [module for module in modules if module.name not in results]
    random.Random(0).shuffle(waiting)
    for module in track(waiting, "Searching for plans"):
        moves = _ranked_moves(list(scorer.worker.info.setting_keys)[1:], list(results.values()))
        try:
            results[module.name] = _climb(module, moves, scorer, budget_secs)
        except CompilerError as error:
            say(f"Skipping {module.name}: {error}")
            continue
        write_json(path, {"version": PLANS_VERSION, "modules": results})
    return {m.name: tuple(results[m.name]["plan"]) for m in modules if m.name in results}


def _ranked_moves(actions: list[str], results: list[dict[str, Any]]) -> list[Plan]:
    gains = defaultdict(list)
    for result in results:
        for move, gain in result["gains"].items():
            gains[tuple(move.split(","))].append(min(max(gain - _LEAST_GAIN / 2, 0), 1))
    wins = Counter(tuple(sorted(result["plan"])) for result in results)
    winners = [plan for plan, count in wins.items() if count > 1 and len(plan) > 1]
    moves = {frozenset(move): move for move in [*winners, *_FIRST_MOVES]}

    def promise(move: Plan) -> float:
        tries = len(gains[move]) + 1
        return sum(gains[move]) / tries + _OPTIMISM / math.sqrt(tries)

    singles = [(action,) for action in actions]
    others = [move for move in [*moves.values(), *singles] if move not in _FIRST_MOVES]
    return [*_FIRST_MOVES, *sorted(others, key=promise, reverse=True)]


def _climb(module: Module, moves: list[Plan], scorer: Scorer, budget_secs: float) -> dict[str, Any]:
    deadline = time.monotonic() + budget_secs
    keys = scorer.worker.info.setting_keys

    def allowed(plan: Plan) -> Plan:
        return scorer.worker.replay(module.path, plan).allowed_actions()

    def worth(plan: Plan) -> float:
        score = scorer.score(module, plan)
        # Halfway to the low end of the interval, since the best of many is lucky.
        return math.log(score.speedup * score.sure_speedup) / 2 - _LEAST_GAIN * len(plan)

    def pruned(plan: Plan) -> Plan:
        shorter = [allowed(plan[:i] + plan[i + 1 :]) for i in range(len(plan))]
        best = max([*shorter, plan], key=worth)
        return plan if best == plan else pruned(best)

    if failure := scorer.score(module, ()).failure:
        raise CompilerError(failure)
    best: Plan = ()
    gains = {}
    for move in moves:
        if move not in _FIRST_MOVES and time.monotonic() > deadline:
            break
        replaced = {keys[action] or action for action in move}
        kept = tuple(action for action in best if (keys[action] or action) not in replaced)
        try:
            plan = allowed(kept + move)
        except CompilerError:
            continue
        if set(plan) <= set(best):
            continue
        speedups = scorer.score(module, plan).speedup, scorer.score(module, best).speedup
        gains[",".join(move)] = round(math.log(speedups[0] / speedups[1]), 3)
        if worth(plan) > worth(best):
            best = pruned(plan) if len(move) > 1 else plan
    best = pruned(best)
    return {"plan": best, "speedup": round(scorer.score(module, best).speedup, 3), "gains": gains}
