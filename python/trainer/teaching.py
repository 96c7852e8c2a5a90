"""From a corpus to the episodes that a policy clones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import gin

from xla_ml.corpus.manifest import Module
from xla_ml.search.scorer import Scorer
from xla_ml.search.teacher import search_corpus
from xla_ml.trainer.collection import Collector, Episode


@gin.configurable(allowlist=["search_secs", "min_families", "unused_actions"])
def teacher_episodes(
    modules: Sequence[Module],
    collector: Collector,
    scorer: Scorer,
    plans_path: Path,
    search_secs: float = 8.0,
    min_families: int = 1,
    unused_actions: Sequence[str] = (),
) -> list[Episode]:
    """Searches each module for `search_secs`, and replays the winners.

    An action that won in fewer than `min_families` families is left out: a policy could only
    learn those programs by heart. So are `unused_actions`.
    """
    plans = search_corpus(modules, scorer, plans_path, search_secs)
    searched = [module for module in modules if module.name in plans]
    wins = Counter(action for plan in plans.values() for action in plan)
    families = defaultdict(set)
    for module in searched:
        for action in plans[module.name]:
            families[action].add(module.family)
    taught = {action for action in wins if len(families[action]) >= min_families}
    taught -= set(unused_actions)

    for module in searched:
        common = (action for action in plans[module.name] if action in taught)
        # One order for all modules leaves the policy less to learn.
        plan = tuple(sorted(common, key=lambda action: (-wins[action], action)))
        plans[module.name] = plan if scorer.score(module, plan).speedup > 1 else ()
    return collector.replay(searched, plans)
