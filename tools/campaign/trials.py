"""Draws plans for one module, judges them, and shrinks those that fail."""

import contextlib
import functools
import shlex
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from random import Random

import numpy as np

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.compiler.training_log import MASK, SITE
from xla_ml.compiler.worker import Subject, Worker
from xla_ml.errors import CompilerError

AGREES = "agrees"
# The outputs differ, but rounding alone changes stock XLA's own integers, NaN or infinities.
UNSTABLE = "unstable"
# The outputs differ, and the plan's are those of XLA's interpreter.
STOCK_WRONG = "stock XLA is wrong"
# Counts modules, not cases.
NOT_RUN = "stock XLA cannot run the module"
WRONG, CRASH, HANG, ERROR = FAILURES = "wrong", "crash", "hang", "error"

_DRAWS_PER_CASE = 2


@dataclass(frozen=True)
class Trial:
    outcome: str
    # Of a failure, the smallest.
    plan: Plan = ()
    detail: str = ""
    command: str = ""


def try_module(
    worker: Worker, subject: Subject, count: int, draw: Random, forbidden: Collection[str]
) -> list[Trial]:
    try:
        worker.check(subject, ())
        programs = {worker.fingerprint_program(subject, ())}
    except CompilerError as error:
        return [Trial(NOT_RUN, detail=str(error)[:300])]
    trials: list[Trial] = []
    plans = _plans(worker, subject, draw, forbidden)
    for plan, _ in zip(plans, range(_DRAWS_PER_CASE * count), strict=False):
        trial = _judge(worker, subject, programs, plan)
        if trial and trial.outcome in FAILURES:
            trial = shrink(trial, functools.partial(_judge, worker, subject, None))
        trials += [trial] if trial else []
        if len(trials) == count:
            break
    return trials


def shrink(trial: Trial, judge: Callable[[Plan], Trial | None]) -> Trial:
    """Drops runs of steps, ever shorter, until no single step can go."""
    length = max(len(trial.plan) // 2, 1)
    while length:
        starts = range(0, len(trial.plan), length)
        tried = (judge(trial.plan[:at] + trial.plan[at + length :]) for at in starts)
        # A replay can bring a dropped step back, as an action at all sites names each of them.
        shorter = (t for t in tried if t and len(t.plan) < len(trial.plan))
        if same := next((t for t in shorter if t.outcome == trial.outcome), None):
            trial = same
        else:
            length //= 2
    return trial


def _judge(worker: Worker, subject: Subject, seen: set[str] | None, plan: Plan) -> Trial | None:
    """None if the plan builds a program that was `seen`. Masked steps are left out."""
    try:
        plan = _allowed(worker, subject, plan)
        if seen is not None:
            if (program := worker.fingerprint_program(subject, plan)) in seen:
                return None
            seen.add(program)
        checked = worker.check(subject, plan)
    except CompilerError as error:
        detail = str(error)[:500]
        outcome = HANG if "took over" in detail else CRASH if "the compiler" in detail else ERROR
    else:
        detail = checked.get("mismatch", "")
        outcome = UNSTABLE if checked.get("stock_is_unstable") else WRONG if detail else AGREES
    with contextlib.suppress(CompilerError):
        if outcome == WRONG and worker.is_stock_wrong(subject, plan):
            outcome = STOCK_WRONG
    if outcome == AGREES:
        return Trial(outcome, plan)
    flags = [f"--actions={','.join(plan)}", f"--threads={subject.threads}", "--validate"]
    flags += [f"--arguments={subject.arguments}"] if subject.arguments else []
    return Trial(outcome, plan, detail, shlex.join(["hlo-opt-ml", str(subject.path), *flags]))


def _allowed(worker: Worker, subject: Subject, plan: Plan) -> Plan:
    for _ in range(len(plan)):
        before, plan = plan, worker.replay(subject, plan).allowed_actions()
        if {*plan} == {*before}:
            break
    return plan


def _plans(
    worker: Worker, subject: Subject, draw: Random, forbidden: Collection[str]
) -> Iterator[Plan]:
    """First one shipped policy's, and then plans of settings, passes and sites at random."""
    with contextlib.suppress(CompilerError):
        yield worker.rewrite(subject, draw.choice(["runtime", *OBJECTIVES])).plan
    trace, info = worker.replay(subject, (), at_sites=True), worker.info
    masks, sites = trace.columns[MASK], trace.columns[SITE][:, 0]
    offered: dict[str, list[int]] = {}
    for step, action in zip(*np.nonzero(masks * (sites > 0)[:, None]), strict=True):
        if action and trace.actions[action] not in forbidden:
            offered.setdefault(trace.actions[action], []).append(int(sites[step]) - 1)
    at_start = worker.replay(subject, ()).columns[MASK][0]
    whole = [a for a, is_open in zip(trace.actions[1:], at_start[1:], strict=True) if is_open]
    whole = [action for action in whole if action not in forbidden]
    ours = [action for action in whole if action in info.site_actions]

    def some(actions: list[str], most: int) -> list[str]:
        return draw.sample(actions, min(draw.randint(0, most), len(actions)))

    while True:
        chosen = [
            f"{action}@{site}"
            for action in some(list(offered), 4)
            for site in draw.sample(offered[action], draw.randint(1, len(offered[action])))
        ]
        yield (*some(whole, draw.choice([0, 2, 6])), *chosen, *some(ours, 3), *some(whole, 2))
