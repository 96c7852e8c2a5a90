"""Finds the best plan for one module within a budget of time."""

import contextlib
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from xla_ml.compiler.messages import Plan, Timer
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.policies import policy_named, read_policy_spec
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import LEAST_HANG_SECS, Scorer, hang_secs
from xla_ml.measure.store import Store
from xla_ml.search.candidates import Candidates
from xla_ml.search.forecasts import Forecasts
from xla_ml.search.screening import screened
from xla_ml.search.strategies import STRATEGIES, guided

# It has the cost model choose what to measure, and goes on as "guided" if time is left.
SCREENED = "screened"
TUNER_STRATEGIES = (SCREENED, *STRATEGIES)

SEARCH_TIMER = Timer(budget_secs=0.1, min_rounds=3)
_FINAL_TIMER = Timer(budget_secs=0.4, min_rounds=7)
_FINALISTS = 3
# A search by the model alone ends after so many climbs, even with time left.
_MOST_CLIMBS = 12
# A climb keeps one move of each batch, so more would mostly try moves in vain.
_MOST_PREDICTING_WORKERS = 8


@dataclass(frozen=True)
class Tuned:
    plan: Plan = ()
    # From a fresh measurement, unless the search was interrupted.
    score: Score = field(default_factory=Score)
    programs_tried: int = 0
    # Why each candidate that crashed, hung or gave a wrong result did.
    failures: tuple[str, ...] = ()
    interrupted: bool = False
    # The score is the cost model's, and nothing was run.
    is_predicted: bool = False


def tune(
    case: Case,
    budget_secs: float,
    objective: Objective | None = None,
    policy: str = "runtime",
    strategy: str = SCREENED,
    store: Store | None = None,
    make_worker: Callable[[float], Worker] = Worker,
    cost_model: str = "",
    most_programs: float = math.inf,
) -> Tuned:
    """Returns a plan that measured better than stock XLA and no slower, or else the empty plan.

    `policy` makes the first guesses, as `ask_policy` names it. Ctrl-C ends the search with the
    best plan so far. Only the winner's confirmation may run past the budget. `cost_model` is a
    file, or "" for the shipped one. No more than `most_programs` candidates are measured.
    """
    deadline = time.monotonic() + budget_secs
    objective = objective or Objective()
    if policy_named(policy):
        read_policy_spec(policy_named(policy))
    with contextlib.ExitStack() as stack:
        store = store or stack.enter_context(Store(None))
        scorer = stack.enter_context(
            Scorer(store, SEARCH_TIMER, budget_secs + 60, make_worker=make_worker)
        )
        actions = list(scorer.worker.info.setting_keys)
        scorer.worker.check_actions([*case.module.pinned, *case.module.forbidden])
        candidates = None
        interrupted = False
        try:
            # However short the budget, a module that cannot be read is an error.
            scorer.worker.deadline = deadline + LEAST_HANG_SECS
            candidates = Candidates(
                case, scorer, objective, actions, most_programs, recheck=True, guard=objective.guard
            )
            _make_room_to_confirm(case, scorer, deadline)
            with contextlib.suppress(OutOfBudget):
                if strategy == SCREENED:
                    _screen(candidates, objective, policy, cost_model, scorer.worker.deadline)
                search = guided if strategy == SCREENED else STRATEGIES[strategy]
                search(candidates, _guesses(case, policy))
            plan, score = _confirm(candidates, scorer, objective, deadline)
        except (KeyboardInterrupt, OutOfBudget) as cause:
            interrupted = isinstance(cause, KeyboardInterrupt)
            if candidates is None:
                return Tuned(interrupted=interrupted)
            scores = ((plan, candidates.score(plan)) for plan in candidates.ranked())
            plan, score = next((p for p in scores if _is_safe(p[1], objective)), ((), Score()))
        return Tuned(plan, score, candidates.programs_tried, (*candidates.failures(),), interrupted)


def tune_by_model(
    case: Case,
    budget_secs: float,
    objective: Objective | None = None,
    policy: str = "runtime",
    cost_model: str = "",
) -> Tuned:
    """As `tune`, by prediction alone: no code is generated, and nothing is run or checked."""
    deadline = time.monotonic() + budget_secs
    objective = objective or Objective()
    with _predicting_farm(budget_secs + 60) as farm:
        farm.workers[0].check_actions([*case.module.pinned, *case.module.forbidden])
        forecasts, interrupted = None, False
        try:
            forecasts = Forecasts(case, objective, policy, farm, cost_model)
            farm.stop_at(deadline)
            forecasts.search(deadline, _MOST_CLIMBS)
        except KeyboardInterrupt:
            interrupted = True
        if forecasts is None:
            return Tuned(interrupted=interrupted, is_predicted=True)
        farm.stop_at(math.inf)
        gaining = (f for f in forecasts.ranked() if _gains(forecasts.score(f), objective))
        best = next(filter(forecasts.is_allowed, gaining), None)
        plan, score = (forecasts.plan(best), forecasts.score(best)) if best else ((), Score())
        tried, failures = len(forecasts.by_program), tuple(forecasts.failures)
        return Tuned(plan, score, tried, failures, interrupted, is_predicted=True)


def _predicting_farm(timeout_secs: float) -> Farm:
    size = min(len(os.sched_getaffinity(0)), _MOST_PREDICTING_WORKERS)
    return Farm(size, timeout_secs, embedded=True)


def _screen(
    candidates: Candidates, objective: Objective, policy: str, cost_model: str, deadline: float
) -> None:
    with _predicting_farm(timeout_secs=60) as farm:
        farm.stop_at(deadline)
        forecasts = Forecasts(candidates.case, objective, policy, farm, cost_model)
        screened(candidates, forecasts, deadline)


def _make_room_to_confirm(case: Case, scorer: Scorer, deadline: float) -> None:
    """Sets the worker's limits for the search, from what stock XLA takes to build and time."""
    start = time.monotonic()
    if failure := scorer.score_afresh(case, ()).failure:
        raise CompilerError(failure)
    stock_secs = time.monotonic() - start
    scorer.worker.timeout_secs = hang_secs(stock_secs)
    confirming_secs = (_FINALISTS + 2) * (stock_secs + _FINAL_TIMER.budget_secs)
    scorer.worker.deadline = deadline - min(confirming_secs, (deadline - start) / 4)


def _guesses(case: Case, policy: str) -> Iterator[Plan]:
    """The policy's plan, then its second choices: the plans that it makes without each action."""
    module = case.module
    with Worker(embedded=True) as worker, contextlib.suppress(CompilerError):
        yield (plan := worker.ask_policy(case.subject, policy, module.pinned, module.forbidden))
        for action in dict.fromkeys(map(action_of, plan[len(module.pinned) :])):
            forbidden = *module.forbidden, action
            yield worker.ask_policy(case.subject, policy, module.pinned, forbidden)


def _confirm(
    candidates: Candidates, scorer: Scorer, objective: Objective, deadline: float
) -> tuple[Plan, Score]:
    case, worker = candidates.case, scorer.worker
    finalists = [p for p in candidates.ranked()[:_FINALISTS] if candidates.worth(p) > 0]
    worker.deadline = math.inf
    worker.timeout_secs *= 3
    rewards: dict[Plan, float] = {}
    for plan in finalists:
        if len(finalists) > 1 and time.monotonic() < deadline:
            score = scorer.score_afresh(case, plan, _FINAL_TIMER)
            rewards[plan] = objective.reward(score, len({*map(action_of, plan)}))
    # Choosing among the finalists made that measurement lucky too, so the figure needs another.
    for plan in sorted(rewards, key=rewards.__getitem__, reverse=True) or finalists:
        plan = _without_idle_actions(candidates, plan)
        worker.stop()
        score = scorer.score_afresh(case, plan, _FINAL_TIMER)
        if _is_safe(score, objective):
            return plan, score
        if time.monotonic() > deadline:
            break
    return (), Score()


def _without_idle_actions(candidates: Candidates, plan: Plan) -> Plan:
    for shorter in candidates.without_each(plan):
        if candidates.program(shorter) == candidates.program(plan):
            return _without_idle_actions(candidates, shorter)
    return plan


def _gains(score: Score, objective: Objective) -> bool:
    """Whether the plan gains, and is no slower than the objective allows."""
    is_in_time = score.speedup * objective.max_slowdown >= 1
    return not score.failure and objective.gain(score) > 0 and is_in_time


def _is_safe(score: Score, objective: Objective) -> bool:
    if not _gains(score, objective):
        return False
    # A gain in run time alone has to be beyond the timer's noise.
    return (
        bool(objective.memory or objective.size)
        or score.least_speedup * objective.max_slowdown >= 1
    )
