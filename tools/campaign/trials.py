"""Draws plans for one module, judges them, and shrinks those that fail."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from random import Random
from typing import Protocol

import numpy as np

from xla_ml.compiler.messages import Plan, Subject
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.compiler.training_log import MASK, SITE
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError

AGREES = "agrees"
# The outputs differ, and the plan's are those of XLA's interpreter.
STOCK_WRONG = "stock XLA is wrong"
# Counts modules, not cases.
NOT_RUN = "stock XLA cannot run the module"
# Under UNSTABLE the outputs differ, but rounding alone changes stock XLA's own integers, NaN or
# infinities. That does not show the plan to be right, so someone has to look.
FAILURES = "wrong", "unstable", "fallback", "crash", "hang", "error"
WRONG, UNSTABLE, FALLBACK, CRASH, HANG, ERROR = FAILURES

_DRAWS_PER_CASE = 2


@dataclass(frozen=True)
class Trial:
    outcome: str
    # Of a failure, the smallest.
    plan: Plan = ()
    detail: str = ""
    command: str = ""


class Target(Protocol):
    """A module, with a way to judge its plans. What goes wrong raises CompilerError."""

    subject: Subject

    def prepare(self) -> None:
        """Has stock XLA run the module, whose file exists from then on."""

    def judge(self, plan: Plan, policy: str) -> Trial:
        """`policy` names the shipped policy that chose `plan`, if one did."""

    def command(self, plan: Plan) -> str:
        """One that shows the failure again."""


def try_module(
    worker: Worker, target: Target, count: int, draw: Random, forbidden: Collection[str]
) -> list[Trial]:
    """One shipped policy's plan, and then random ones. Only the first failure is shrunk."""
    try:
        target.prepare()
        programs = {worker.fingerprint_program(target.subject, ())}
    except CompilerError as error:
        return [Trial(NOT_RUN, detail=str(error)[:300])]
    trials: list[Trial] = []
    policy = draw.choice(["runtime", "runtime", *OBJECTIVES])
    sources: Iterator[str | Plan] = itertools.chain(
        [policy], _plans(worker, target.subject, draw, forbidden)
    )
    try:
        for source in itertools.islice(sources, _DRAWS_PER_CASE * count):
            trial = try_plan(worker, target, programs, source)
            is_first = not any(earlier.outcome in FAILURES for earlier in trials)
            if trial and trial.outcome in FAILURES and is_first:
                trial = shrink(trial, functools.partial(try_plan, worker, target, None))
            trials += [trial] if trial else []
            if len(trials) == count:
                break
    except CompilerError as error:
        trials.append(_failure(error, ()))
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


def try_plan(
    worker: Worker, target: Target, seen: set[str] | None, source: str | Plan
) -> Trial | None:
    """None if the plan builds stock XLA's program or one that was `seen`.

    `source` is a shipped policy's name, or a plan, of which masked steps are left out.
    """
    subject = target.subject
    policy, plan = (source, ()) if isinstance(source, str) else ("", source)
    try:
        plan = worker.rewrite(subject, policy).plan if policy else _allowed(worker, subject, plan)
        if seen is not None:
            if (program := worker.fingerprint_program(subject, plan)) in seen:
                return None
            seen.add(program)
        trial = target.judge(plan, policy)
    except CompilerError as error:
        trial = _failure(error, plan)
    if trial.outcome == AGREES:
        # A guard may have dropped every step.
        return trial if trial.plan else None
    return dataclasses.replace(trial, command=target.command(trial.plan))


def _failure(error: CompilerError, plan: Plan) -> Trial:
    signs = {"FallbackWarning": FALLBACK, "took over": HANG, "the compiler": CRASH}
    detail = str(error)[:500]
    return Trial(next((signs[sign] for sign in signs if sign in detail), ERROR), plan, detail)


def _allowed(worker: Worker, subject: Subject, plan: Plan) -> Plan:
    for _ in range(len(plan)):
        before, plan = plan, worker.replay(subject, plan).allowed_actions()
        if {*plan} == {*before}:
            break
    return plan


def _plans(
    worker: Worker, subject: Subject, draw: Random, forbidden: Collection[str]
) -> Iterator[Plan]:
    """Of settings, passes and sites, at random."""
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
