"""Judges a saved policy as the compiler runs it."""

import statistics
from collections.abc import Mapping
from pathlib import Path

import tensorflow as tf

from xla_ml.compiler.messages import Plan
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.scored_jobs import score_all
from xla_ml.measure.scorer import Scorer
from xla_ml.progress import say
from xla_ml.search.known_plans import KnownPlans
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.run import Summary


def validate(
    policy: Path, all_known: dict[Case, KnownPlans], farm: Farm, scorer: Scorer
) -> Summary:
    """Measures the policy's plans, unless the scorer is offline, and updates `all_known`."""
    plans = {
        case: scorer.worker.info.canonical(case.module.pinned + trace.allowed_actions())
        for case, trace in trace_policy(farm, list(all_known), policy).items()
    }
    if not scorer.offline:
        for case in score_all(scorer, plans, "Validating"):
            all_known[case] = all_known[case].updated(scorer.known(case))
    return summarize(plans, all_known)


def summarize(plans: Mapping[Case, Plan], all_known: Mapping[Case, KnownPlans]) -> Summary:
    found = [all_known[case].scores.get(plan) for case, plan in plans.items()]
    reward = statistics.fmean(all_known[case].reward(plan) for case, plan in plans.items())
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
