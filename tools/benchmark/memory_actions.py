"""CORPUS

What each action adds to the memory policy on the test split. Bytes need no run, so this times
nothing, and is far quicker than `xla-ml evaluate --ablate`.
"""

import math
from collections import defaultdict
from pathlib import Path

from xla_ml.compiler.messages import PAGE_BYTES, Decider, Plan
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import Corpus
from xla_ml.farm import Farm
from xla_ml.measure.case import Module

ORDER = "the order of kernels"


def savings(worker: Worker, module: Module) -> dict[str, float]:
    """By action, the logarithm of the policy's temporaries over those without it."""

    def outcome(forbidden: Plan) -> tuple[float, Plan]:
        decider = Decider(policy="memory", forbidden=forbidden)
        found = worker.predict(module.path, decider, counts_memory=True)
        return -math.log(found.temp_bytes + PAGE_BYTES), found.plan

    reward, plan = outcome(())
    ordering, taken = worker.info.kernel_actions, {*map(action_of, plan)}
    groups: dict[str, Plan] = {action: (action,) for action in taken - {*ordering}}
    if taken & {*ordering}:
        groups[ORDER] = ordering
    return {name: outcome(actions)[0] - reward for name, actions in groups.items()}


def main(corpus: str) -> None:
    modules, found = Corpus.open(Path(corpus)).select("test"), defaultdict(list)
    with Farm() as pool:
        for module, result in zip(modules, pool.map(savings, modules), strict=True):
            if isinstance(result, Exception):
                raise result
            for name, change in result.items():
                found[name].append((module.family, change))
    for name, uses in sorted(found.items(), key=lambda item: sum(c for _, c in item[1])):
        families, total = len({family for family, _ in uses}), sum(c for _, c in uses)
        ratios = " | ".join(f"{math.exp(total / n):.3f}" for n in (len(uses), len(modules)))
        print(f"| {name} | {len(uses)} | {families} | {ratios} |")
