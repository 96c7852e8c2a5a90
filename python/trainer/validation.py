"""Judges a saved policy as the compiler runs it."""

import statistics
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from xla_ml.compiler.measurement import Plan
from xla_ml.farm import Pool
from xla_ml.progress import say
from xla_ml.search.case import Case
from xla_ml.search.ledger import Ledger
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.run import Summary


def validate(policy: Path, ledgers: dict[Case, Ledger], pool: Pool, scorer: Scorer) -> Summary:
    """Measures the policy's plans, unless the scorer is offline, and updates `ledgers`."""
    plans = {
        case: scorer.worker.info.canonical(case.module.pinned + trace.allowed_actions())
        for case, trace in trace_policy(pool, list(ledgers), policy).items()
    }
    if not scorer.offline:
        for case in scorer.score_all(plans, "Validating"):
            ledgers[case] = ledgers[case].updated(scorer.known(case))
    return summarize(plans, ledgers)


def summarize(plans: Mapping[Case, Plan], ledgers: Mapping[Case, Ledger]) -> Summary:
    found = [ledgers[case].scores.get(plan) for case, plan in plans.items()]
    reward = statistics.fmean(ledgers[case].reward(plan) for case, plan in plans.items())
    return Summary.of(reward, found)


def describe(summary: Summary) -> str:
    return (
        f"{summary.speedup:.2f}x stock XLA's speed (worst {summary.worst_speedup:.2f}x), "
        f"{summary.memory:.2f} of its memory, {summary.size:.2f} of its size, "
        f"reward {summary.reward:.3f}"
        + (f"; {summary.unmeasured} plans only estimated" if summary.unmeasured else "")
    )


def log_summary(summary: Summary, step: int) -> None:
    say(f"Step {step}, validation: {describe(summary)}")
    for name, value in vars(summary).items():
        tf.summary.scalar(f"validation/{name}", value, step)
    tf.summary.flush()
