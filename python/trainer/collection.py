"""Collects traces in parallel workers. Nothing is timed here."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.training_log import Trace
from xla_ml.compiler.worker import Worker, WorkerPool
from xla_ml.errors import CompilerError
from xla_ml.progress import say, track
from xla_ml.search.case import Case


def trace_policy(
    pool: WorkerPool, cases: Sequence[Case], policy: Path, seed: int = 0
) -> dict[Case, Trace]:
    # A seed for each case, so that it does not matter which worker takes it.
    seeds = {case: seed * len(cases) + index for index, case in enumerate(cases)}

    def job(worker: Worker, case: Case) -> Trace:
        limits = case.module.pinned, case.module.forbidden
        return worker.run_policy(case.subject, policy, seeds[case], *limits)

    return _collect(pool, cases, job)


def trace_plans(pool: WorkerPool, plans: Mapping[Case, Plan]) -> dict[Case, Trace]:
    """Replays each plan, less any action that a policy would find masked."""

    def job(worker: Worker, case: Case) -> Trace:
        plan = plans[case]
        while (allowed := (trace := worker.replay(case.subject, plan)).allowed_actions()) != plan:
            plan = allowed
        return trace

    return _collect(pool, list(plans), job)


def _collect(
    pool: WorkerPool, cases: Sequence[Case], job: Callable[[Worker, Case], Trace]
) -> dict[Case, Trace]:
    traces = {}
    failures: Counter[str] = Counter()
    results = track(pool.map(job, cases), "Collecting traces", len(cases))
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
