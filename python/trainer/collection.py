"""Collects traces in parallel workers. Nothing is timed here."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.training_log import Trace
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Pool
from xla_ml.progress import say, track
from xla_ml.search.case import Case

T = TypeVar("T")


def trace_policy(
    pool: Pool, cases: Sequence[Case], policy: Path, seed: int = 0
) -> dict[Case, Trace]:
    # A seed for each case, so that it does not matter which worker takes it.
    seeds = {case: seed * len(cases) + index for index, case in enumerate(cases)}
    return _collect(pool, functools.partial(_run_policy, policy), seeds)


def trace_plans(pool: Pool, plans: Mapping[Case, Plan]) -> dict[Case, Trace]:
    """Replays each plan, less any action that a policy would find masked."""
    return _collect(pool, _replay, plans)


def _run_policy(policy: Path, worker: Worker, item: tuple[Case, int]) -> Trace:
    case, seed = item
    return worker.run_policy(case.subject, policy, seed, case.module.pinned, case.module.forbidden)


def _replay(worker: Worker, item: tuple[Case, Plan]) -> Trace:
    case, plan = item
    while (allowed := (trace := worker.replay(case.subject, plan)).allowed_actions()) != plan:
        plan = allowed
    return trace


def _collect(
    pool: Pool, job: Callable[[Worker, tuple[Case, T]], Trace], cases: Mapping[Case, T]
) -> dict[Case, Trace]:
    traces = {}
    failures: Counter[str] = Counter()
    results = track(pool.map(job, cases.items()), "Collecting traces", len(cases))
    for result, case in zip(results, cases, strict=True):
        if isinstance(result, CompilerError):
            failures[str(result)] += 1
        else:
            traces[case] = result
    if not traces:
        raise CompilerError(f"no episode succeeded: {next(iter(failures), 'no modules')}")
    for cause, count in failures.most_common(3):
        say(f"Failed {count} times (of {failures.total()} failures): {cause}")
    return traces
