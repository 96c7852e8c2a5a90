"""The plans that one search has tried on one case, and its budget."""

import dataclasses
import math
import time
from collections.abc import Sequence

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.plans import action_of
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import Scorer


class Candidates:
    """Strategies make plans with `extend` and judge them with `worth`.

    Both raise OutOfBudget past the worker's deadline, or past `most_programs` distinct programs.
    With `recheck`, a plan that takes the lead is measured again, and keeps the worse score: the
    best of many noisy measurements is mostly a lucky one. With `guard`, a plan loses the decisions
    that break that objective's guard, before anything has run it.
    """

    def __init__(
        self,
        case: Case,
        scorer: Scorer,
        objective: Objective,
        actions: Sequence[str],
        most_programs: float = math.inf,
        recheck: bool = False,
        guard: str = "",
        policy_plan: Plan = (),
    ) -> None:
        self.case, self.policy_plan = case, policy_plan
        self.actions = [action for action in actions if action not in case.module.forbidden]
        self.promising = scorer.worker.info.promising_actions
        self._scorer = scorer
        self._objective = objective
        self._most_programs = most_programs
        self._recheck = recheck
        self._guard = guard
        self._stock = scorer.program(case, ())
        self._programs: dict[Plan, str] = {(): self._stock}
        self._scores: dict[str, Score] = {self._stock: Score()}
        self._within_guard: dict[Plan, Plan] = {}

    @property
    def programs_tried(self) -> int:
        return len(self._scores) - 1

    def is_scored(self, plan: Plan) -> bool:
        return self._programs.get(plan) in self._scores

    def failures(self) -> list[str]:
        return [score.failure for score in self._scores.values() if score.failure]

    def extend(self, plan: Plan, move: Plan) -> Plan:
        """`plan`, then `move`, less the settings that it replaces and whatever is masked."""
        worker, pinned = self._scorer.worker, self.case.module.pinned
        if time.monotonic() > worker.deadline:
            raise OutOfBudget
        keys = worker.info.setting_keys
        move = tuple(action for action in move if action_of(action) in self.actions)
        replaced = {keys.get(action) or action for action in move}
        kept = tuple(action for action in plan if (keys.get(action) or action) not in replaced)
        plan = (*pinned, *(action for action in kept + move if action not in pinned))
        if self._programs.get(plan, "").startswith(f"{plan}: "):
            return plan
        try:
            allowed = self._guarded(worker.replay(self.case.subject, plan).allowed_actions())
        except CompilerError as error:
            # Scored at once, or an action that hangs would do so again for the fingerprint.
            self._programs[plan] = f"{plan}: {error}"
            self._scores[self._programs[plan]] = Score.failed(str(error))
            return plan
        return worker.info.canonical((*pinned, *(a for a in allowed if a not in pinned)))

    def program(self, plan: Plan) -> str:
        if plan not in self._programs:
            try:
                self._programs[plan] = self._scorer.program(self.case, plan)
            except CompilerError as error:
                self._programs[plan] = str(error)
        return self._programs[plan]

    def score(self, plan: Plan) -> Score:
        program = self.program(plan)
        if program not in self._scores:
            if self.programs_tried >= self._most_programs:
                raise OutOfBudget
            lead = self.worth(self.ranked()[0])
            score = self._scores[program] = self._scorer.score(self.case, plan)
            if self._recheck and self.worth(plan) > lead:
                again = self._scorer.score_afresh(self.case, plan)
                self._scores[program] = min(score, again, key=lambda score: score.speedup)
        return self._scores[program]

    def worth(self, plan: Plan) -> float:
        score = self.score(plan)
        # Halfway to the low end of the interval, so that a steady gain beats a noisy one.
        wary = dataclasses.replace(score, speedup=math.sqrt(score.speedup * score.least_speedup))
        return self._objective.reward(wary, len({*map(action_of, plan)}))

    def ranked(self) -> list[Plan]:
        """The shortest plan for each program that was scored, best first."""
        longest_first = sorted(self._programs, key=len, reverse=True)
        shortest = {self._programs[plan]: plan for plan in longest_first}
        return sorted((shortest[program] for program in self._scores), key=self.worth, reverse=True)

    def without_each(self, plan: Plan) -> list[Plan]:
        """The plans that lack one of `plan`'s actions, at all its sites."""
        free = dict.fromkeys(action_of(s) for s in plan if s not in self.case.module.pinned)
        return [self.extend(tuple(s for s in plan if action_of(s) != gone), ()) for gone in free]

    def _guarded(self, plan: Plan) -> Plan:
        if self._guard and plan not in self._within_guard:
            worker = self._scorer.worker
            self._within_guard[plan] = worker.guarded(self.case.subject, plan, self._guard)
        return self._within_guard.get(plan, plan)
