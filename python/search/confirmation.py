"""Chooses among a search's best plans by fresh measurements, within the search's budget."""

import time
from dataclasses import dataclass

from xla_ml.compiler.messages import Plan, Timer
from xla_ml.compiler.plans import action_of
from xla_ml.errors import CompilerError
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import Scorer, hang_secs
from xla_ml.search.candidates import Candidates

_TIMER = Timer(budget_secs=0.4, min_rounds=7)
_FINALISTS = 3


@dataclass(frozen=True)
class Winner:
    plan: Plan
    score: Score
    policy_score: Score


class Confirmation:
    """Making one measures stock XLA and the policy, and sets the worker's limits for the search."""

    def __init__(
        self, candidates: Candidates, scorer: Scorer, objective: Objective, deadline: float
    ) -> None:
        self._candidates, self._scorer = candidates, scorer
        self._objective, self._deadline = objective, deadline
        start, worker = time.monotonic(), scorer.worker
        if failure := scorer.score_afresh(candidates.case, ()).failure:
            raise CompilerError(failure)
        # About what it takes to build and time one program.
        self.secs = time.monotonic() - start
        worker.timeout_secs = hang_secs(self.secs)
        candidates.worth(candidates.policy_plan)
        needed = (_FINALISTS + 3) * (self.secs + _TIMER.budget_secs)
        worker.deadline = deadline - min(needed, (deadline - time.monotonic()) / 5)

    def best(self) -> Winner:
        """Raises OutOfBudget if the time runs out."""
        candidates, worker, objective = self._candidates, self._scorer.worker, self._objective
        worker.deadline = self._deadline
        worker.timeout_secs *= 3
        policy = candidates.policy_plan
        leaders = [p for p in candidates.ranked()[:_FINALISTS] if candidates.worth(p) > 0]
        finalists = {candidates.program(plan): plan for plan in (policy, *leaders)}
        scores = {program: self._afresh(plan) for program, plan in finalists.items()}
        policy_score = scores[candidates.program(policy)]

        def reward(program: str) -> float:
            return objective.reward(scores[program], len({*map(action_of, finalists[program])}))

        # Choosing among the finalists made that measurement lucky too, so the figure needs another.
        for program in sorted(finalists, key=reward, reverse=True):
            if program == candidates.program(()):
                continue
            plan = self._without_idle_actions(finalists[program])
            if self._has_time_for(3):
                worker.stop()
            score = self._afresh(plan)
            if program == candidates.program(policy):
                policy_score = score
            if _wins(score, policy_score, objective):
                return Winner(plan, score, policy_score)
        return Winner((), Score(), policy_score)

    def _afresh(self, plan: Plan) -> Score:
        return self._scorer.score_afresh(self._candidates.case, plan, _TIMER) if plan else Score()

    def _has_time_for(self, programs: int) -> bool:
        return time.monotonic() + programs * (self.secs + _TIMER.budget_secs) < self._deadline

    def _without_idle_actions(self, plan: Plan) -> Plan:
        candidates = self._candidates
        for shorter in candidates.without_each(plan) if self._has_time_for(2) else ():
            if candidates.program(shorter) == candidates.program(plan):
                return self._without_idle_actions(shorter)
        return plan


def best_so_far(candidates: Candidates, objective: Objective) -> Winner:
    """By the search's own measurements, of which each leader has had two."""
    policy_score = candidates.score(candidates.policy_plan)
    for plan in candidates.ranked():
        if _wins(candidates.score(plan), policy_score, objective):
            return Winner(plan, candidates.score(plan), policy_score)
    return Winner((), Score(), policy_score)


def gains(score: Score, objective: Objective) -> bool:
    """Whether the plan gains, and is no slower than the objective allows."""
    is_in_time = score.speedup * objective.max_slowdown >= 1
    return not score.failure and objective.gain(score) > 0 and is_in_time


def _wins(score: Score, policy_score: Score, objective: Objective) -> bool:
    if not gains(score, objective):
        return False
    if gains(policy_score, objective) and objective.gain(score) < objective.gain(policy_score):
        return False
    # A gain in run time alone has to be beyond the timer's noise, unless it is the policy's.
    is_certain = score.least_speedup * objective.max_slowdown >= 1
    return bool(objective.memory or objective.size) or is_certain or score is policy_score
