"""Judges a saved policy as the compiler runs it."""

import statistics
from collections.abc import Mapping
from pathlib import Path

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.worker import WorkerPool
from xla_ml.progress import track
from xla_ml.search.case import Case
from xla_ml.search.ledger import Ledger
from xla_ml.search.objective import Score
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.run import Summary


def validate(
    policy: Path, ledgers: dict[Case, Ledger], pool: WorkerPool, scorer: Scorer
) -> Summary:
    """Measures the policy's plans, unless the scorer is offline, and updates `ledgers`."""
    plans = {
        case: scorer.worker.info.canonical(case.module.pinned + trace.allowed_actions())
        for case, trace in trace_policy(pool, list(ledgers), policy).items()
    }
    if not scorer.offline:
        for case, plan in track(plans.items(), "Validating"):
            scorer.score(case, plan)
            ledgers[case] = ledgers[case].updated(scorer.known(case))
    return summarize(plans, ledgers)


def summarize(plans: Mapping[Case, Plan], ledgers: Mapping[Case, Ledger]) -> Summary:
    found = [ledgers[case].scores.get(plan) for case, plan in plans.items()]
    scores = [score for score in found if score] or [Score()]
    return Summary(
        reward=statistics.fmean(ledgers[case].reward(plan) for case, plan in plans.items()),
        speedup=statistics.geometric_mean(score.speedup for score in scores),
        worst_speedup=min(score.speedup for score in scores),
        memory=statistics.geometric_mean(score.memory for score in scores),
        size=statistics.geometric_mean(score.size for score in scores),
        unmeasured=found.count(None),
    )
