"""Jobs that need a Scorer, on its farm. One that is sent away takes its part of the store along."""

import dataclasses
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from xla_ml.compiler.messages import Plan, Timer
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm.base import or_failure
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Score
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Row, Store, Target
from xla_ml.progress import say, track

R = TypeVar("R")
Jobs = Mapping[Case, Callable[[Scorer], R]]


def run_jobs(
    scorer: Scorer, jobs: Jobs[R], description: str
) -> Iterator[tuple[Case, R | CompilerError]]:
    """Yields each job's result, or the error that it met, once the store has what it measured."""
    if scorer.offline or not scorer.farm.is_spread:
        for case, job in track(jobs.items(), description):
            yield case, or_failure(job, scorer)
        return
    cases, store = [], scorer.store
    for case in jobs:
        if isinstance(fault := or_failure(scorer.keys, case), CompilerError):
            yield case, fault
        else:
            cases.append(case)
    items = (
        (jobs[case], scorer.timer, target, module, store.rows(scorer.targets(case), module))
        for case, (target, module) in zip(cases, map(scorer.keys, cases), strict=True)
    )
    outcomes = scorer.farm.run(_run_elsewhere, items, scorer.make_worker, scorer.timeout_secs)
    for number, outcome in track(outcomes, description, len(cases)):
        if isinstance(outcome, CompilerError):
            yield cases[number], outcome
            continue
        result, target, rows = outcome
        store.add(rows)
        scorer.learn_cpus([target])
        yield cases[number], result


def results_of(scorer: Scorer, jobs: Jobs[R], description: str) -> dict[Case, R]:
    """The same, in the order of `jobs`. A case that fails is named, and left out."""
    found = {}
    for case, result in run_jobs(scorer, jobs, description):
        if isinstance(result, CompilerError):
            say(f"Skipping {case.name}: {result}")
        else:
            found[case] = result
    return {case: found[case] for case in jobs if case in found}


def score_all(scorer: Scorer, plans: Mapping[Case, Plan], description: str) -> dict[Case, Score]:
    jobs = {c: functools.partial(Scorer.score, case=c, plan=plan) for c, plan in plans.items()}
    found = dict(run_jobs(scorer, jobs, description))
    return {
        case: Score.failed(str(score)) if isinstance(score := found[case], Exception) else score
        for case in plans
    }


def _run_elsewhere(
    worker: Worker, item: tuple[Callable[[Scorer], R], Timer, Target, str, list[Row]]
) -> tuple[R | CompilerError, Target, list[Row]]:
    job, timer, asked, module, known = item
    if worker.info.xla_version != asked.xla_version:
        raise XlaMlError(
            f"a worker has {worker.info.xla_version}, and this machine {asked.xla_version}; "
            "install the same xla-ml on every node"
        )
    with Store(None) as store:
        store.add(known)
        # Not closed, since the worker goes on to the next job.
        scorer = Scorer(store, timer, make_worker=lambda _: worker)
        result = or_failure(job, scorer)
        target = dataclasses.replace(asked, cpu=scorer.machine.cpu)
        return result, target, list({*store.rows([target], module)} - {*known})
