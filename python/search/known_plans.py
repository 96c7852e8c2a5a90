"""What the plans of one case are worth: as measured, or else as cautiously estimated."""

import statistics
from collections import defaultdict
from collections.abc import Collection, Mapping

from xla_ml.compiler.messages import Plan
from xla_ml.measure.objective import Objective, Score

# What an action is taken to lose on a case where it was never measured.
_UNKNOWN_EFFECT = -0.15


class KnownPlans:
    """Plans are in canonical order. Only those made of `actions` are kept."""

    def __init__(self, known: Mapping[Plan, Score], objective: Objective, actions: Collection[str]):
        self.scores = {
            plan: score
            for plan, score in {(): Score(), **known}.items()
            if set(plan) <= set(actions)
        }
        self._objective = objective
        self._actions = actions
        self._was_tried = bool(known)
        self._rewards = {plan: objective.reward(s, len(plan)) for plan, s in self.scores.items()}
        effects = defaultdict(list)
        for plan, reward in self._rewards.items():
            for index, action in enumerate(plan):
                if (shorter := plan[:index] + plan[index + 1 :]) in self.scores:
                    effects[action].append(reward - self._rewards[shorter])
        # A gain seen beside other actions counts half, and a loss in full.
        means = {action: statistics.fmean(seen) for action, seen in effects.items()}
        self._effects = {action: min(mean, mean / 2) for action, mean in means.items()}

    def updated(self, known: Mapping[Plan, Score]) -> "KnownPlans":
        return KnownPlans(known, self._objective, self._actions)

    def why_useless(self) -> str:
        """Empty, unless nothing was tried on the case, or nothing could be measured."""
        if not self._was_tried:
            return "the store has no measurements of it"
        failures = [score.failure for score in self.scores.values() if score.failure]
        measured = any(s != Score() and (s.is_wrong or not s.failure) for s in self.scores.values())
        return failures[0] if failures and not measured else ""

    def reward(self, plan: Plan) -> float:
        """An unmeasured plan gets that of its largest measured part, plus the others' effects.

        It is never worth more than the best plan that was measured.
        """
        if plan not in self._rewards:
            parts = [part for part in self.scores if set(part) <= set(plan)]
            longest = max(map(len, parts))
            estimate = statistics.fmean(
                self._rewards[part]
                + sum(self._effects.get(a, _UNKNOWN_EFFECT) for a in plan if a not in part)
                for part in parts
                if len(part) == longest
            )
            self._rewards[plan] = min(estimate, max(map(self._rewards.__getitem__, self.scores)))
        return self._rewards[plan]

    def best(self, least_gain: float = 0, without: Collection[str] = ()) -> Plan:
        """The best measured plan, when each action has to gain `least_gain` more."""
        plans = (plan for plan in self.scores if not any(action in without for action in plan))
        return max(plans, key=lambda plan: self._rewards[plan] - least_gain * len(plan))

    def wrong_actions(self) -> set[str]:
        """The actions that turn a plan with right results into one with wrong ones."""
        blamed = set()
        for plan, score in self.scores.items():
            parts = [part for part in self.scores if set(part) < set(plan)]
            if score.is_wrong and not any(self.scores[part].is_wrong for part in parts):
                right = max((part for part in parts if not self.scores[part].failure), key=len)
                blamed |= set(plan) - set(right)
        return blamed
