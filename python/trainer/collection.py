"""Collects traces in parallel workers. Nothing is timed here."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

from xla_ml.compiler.messages import Decider, Plan
from xla_ml.compiler.training_log import Trace
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.progress import say, track

T = TypeVar("T")


def trace_policy(
    farm: Farm, cases: Sequence[Case], policy: Path, seed: int = 0
) -> dict[Case, Trace]:
    # A seed for each case, so that it does not matter which worker takes it.
    seeds = {case: seed * len(cases) + index for index, case in enumerate(cases)}
    return _collect(farm, functools.partial(_run_policy, policy), seeds)


def trace_plans(farm: Farm, plans: Mapping[Case, Plan]) -> dict[Case, Trace]:
    """Replays each plan, less any action that a policy would find masked."""
    return _collect(farm, _replay, plans)


def _run_policy(policy: Path, worker: Worker, item: tuple[Case, int]) -> Trace:
    case, seed = item
    pinned, forbidden = case.module.pinned, case.module.forbidden
    decider = Decider(pinned, policy=str(policy), seed=seed, forbidden=forbidden)
    return worker.trace(case.subject, decider)


def _replay(worker: Worker, item: tuple[Case, Plan]) -> Trace:
    case, plan = item
    while (allowed := (trace := worker.replay(case.subject, plan)).allowed_actions()) != plan:
        plan = allowed
    return trace


def _collect(
    farm: Farm, job: Callable[[Worker, tuple[Case, T]], Trace], cases: Mapping[Case, T]
) -> dict[Case, Trace]:
    traces = {}
    failures: Counter[str] = Counter()
    results = track(farm.map(job, cases.items()), "Collecting traces", len(cases))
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
