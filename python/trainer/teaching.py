"""The plans to clone: what the tuner's search finds, in a form that a policy can learn."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import gin

from xla_ml.compiler.messages import Plan
from xla_ml.errors import XlaMlError
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective
from xla_ml.measure.scored_jobs import results_of
from xla_ml.measure.scorer import Scorer
from xla_ml.progress import say
from xla_ml.search.known_plans import KnownPlans
from xla_ml.search.teacher import exploring


@gin.configurable
@dataclass(frozen=True)
class Teacher:
    # What the search, and so the policy, may use. None is every action.
    actions: Sequence[str] | None = None
    # The search's budget for each case.
    most_programs: int = 16
    # An action that won in fewer families is left out: a policy could only learn those by heart.
    min_families: int = 1
    # What an action has to gain, beyond its cost, to be in a plan that is cloned.
    least_gain: float = 0.03

    def search(
        self, cases: Sequence[Case], scorer: Scorer, objective: Objective
    ) -> dict[Case, KnownPlans]:
        """Returns what is known of each case that can run. Offline, that is all it does."""
        actions = list(scorer.worker.info.setting_keys) if self.actions is None else self.actions
        scorer.worker.check_actions(actions)
        if not scorer.offline:
            jobs = {c: exploring(c, objective, actions, self.most_programs) for c in cases}
            results_of(scorer, jobs, "Searching for plans")
        all_known = {}
        for case in cases:
            known_plans = KnownPlans(scorer.known(case), objective, [*actions, *case.module.pinned])
            if cause := known_plans.why_useless():
                say(f"Leaving out {case.name}: {cause}")
            else:
                all_known[case] = known_plans
        if not all_known:
            raise XlaMlError("no module could be measured; see above")
        return all_known

    def plans(self, all_known: Mapping[Case, KnownPlans]) -> dict[Case, Plan]:
        wrong = _wrong_actions(all_known)
        best = {
            case: known_plans.best(self.least_gain, wrong)
            for case, known_plans in all_known.items()
        }
        families = defaultdict(set)
        for case, plan in best.items():
            for action in plan:
                families[action].add(case.module.family)
        common = {
            action for action in families if len(families[action]) >= self.min_families
        } - wrong
        plans = {}
        for case, known_plans in all_known.items():
            untaught = {action for plan in known_plans.scores for action in plan} - common
            plan = known_plans.best(self.least_gain, {*untaught, *case.module.forbidden})
            plans[case] = plan
        return plans


def _wrong_actions(all_known: Mapping[Case, KnownPlans]) -> set[str]:
    """The actions that changed any module's result, which no policy may be trained with."""
    blamed = {
        action: case
        for case, known_plans in all_known.items()
        for action in known_plans.wrong_actions() - {*case.module.forbidden}
    }
    for action, case in blamed.items():
        say(f"Leaving out the action {action}: it changed the result of {case.name}")
    return set(blamed)
