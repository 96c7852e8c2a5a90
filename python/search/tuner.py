"""Finds the best plan for one module within a budget of time."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from xla_ml.compiler.messages import Decider, Plan, Timer
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.policies import policy_named, read_policy_spec
from xla_ml.compiler.worker import Worker
from xla_ml.cores import available_cores
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.farm import Farm
from xla_ml.files import ScratchFolder
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store
from xla_ml.measure.survey import Survey
from xla_ml.search.candidates import Candidates
from xla_ml.search.confirmation import Confirmation, best_so_far, gains
from xla_ml.search.forecasts import Forecasts
from xla_ml.search.hot_sites import search_hot_sites
from xla_ml.search.screening import screened
from xla_ml.search.strategies import STRATEGIES, guided

# It times the hottest sites, has the cost model choose what else to measure, and ends as "guided".
SCREENED = "screened"
TUNER_STRATEGIES = (SCREENED, *STRATEGIES)

SEARCH_TIMER = Timer(budget_secs=0.1, min_rounds=3)
# A trace costs one more compilation. Past this share of the budget, estimates rank the sites.
_MOST_SHARE_FOR_TRACE = 0.15
# Of the time that is left after the profile.
_SHARE_FOR_CUTS = 0.5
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
    # Of the policy's own plan, if that was measured.
    policy_score: Score | None = None
    # The budget ended before that, so the plan is the policy's, and has no score.
    is_unmeasured: bool = False

    def describe(self) -> str:
        score, tried = self.score, f"{self.programs_tried} programs tried"
        if self.is_unmeasured:
            return "The search ended before it had timed the policy's plan, so it keeps that."
        if self.policy_score:
            tried = f"the policy's plan has {self.policy_score.speedup:.2f}x; {tried}"
        if not self.plan:
            return f"No plan beat stock XLA ({tried}), so the plan is empty."
        if self.is_predicted:
            tried += "; predicted, not measured"
        elif self.interrupted:
            tried += "; not measured again"
        return (
            f"{score.speedup:.2f}x stock XLA's speed ({score.least_speedup:.2f} to "
            f"{score.most_speedup:.2f}), {score.memory:.2f} of its temporaries, {score.size:.2f} "
            f"of its instructions; {tried}"
        )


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
    earlier_plan: Path | None = None,
) -> Tuned:
    """Returns the plan that measured best: no worse than `policy`'s, nor than stock XLA.

    Ctrl-C ends the search with the best plan so far. Only the policy's own decision may run past
    the budget. `cost_model` is a file, or "" for the shipped one. No more than `most_programs`
    candidates are measured. `earlier_plan` is a plan's file for the module at other sizes.
    """
    deadline = time.monotonic() + budget_secs
    objective, module = objective or Objective(), case.module
    if policy_named(policy):
        read_policy_spec(policy_named(policy))
    with contextlib.ExitStack() as stack:
        store = store or stack.enter_context(Store(None))
        farm = stack.enter_context(_predicting_farm(timeout_secs=budget_secs + 60))
        scorer = stack.enter_context(
            Scorer(store, SEARCH_TIMER, budget_secs + 60, make_worker=make_worker, farm=farm)
        )
        scorer.worker.check_actions([*module.pinned, *module.forbidden])
        candidates, policy_plan, interrupted = None, module.pinned, False
        try:
            policy_plan = _policy_plan(farm.workers[0], case, policy, objective)
            scorer.worker.deadline = deadline
            actions, guard = list(scorer.worker.info.setting_keys), objective.guard
            candidates = Candidates(
                case, scorer, objective, actions, most_programs, True, guard, policy_plan
            )
            confirmation = Confirmation(candidates, scorer, objective, deadline)
            with contextlib.suppress(OutOfBudget):
                if earlier_plan:
                    earlier = Decider(plan_file=earlier_plan, guard=guard)
                    with contextlib.suppress(CompilerError):
                        candidates.worth(
                            candidates.extend((), scorer.worker.decide(case.subject, earlier).plan)
                        )
                if strategy == SCREENED:
                    traces = confirmation.secs < _MOST_SHARE_FOR_TRACE * budget_secs
                    _profile_and_screen(candidates, scorer, objective, policy, cost_model, traces)
                search = guided if strategy == SCREENED else STRATEGIES[strategy]
                search(candidates, _guesses(candidates, farm, policy, scorer.worker.deadline))
            best = confirmation.best()
        except (KeyboardInterrupt, OutOfBudget) as cause:
            interrupted = isinstance(cause, KeyboardInterrupt)
            if candidates is None or not candidates.is_scored(policy_plan):
                return Tuned(policy_plan, interrupted=interrupted, is_unmeasured=True)
            best = best_so_far(candidates, objective)
        tried, failures = candidates.programs_tried, (*candidates.failures(),)
        return Tuned(
            best.plan, best.score, tried, failures, interrupted, policy_score=best.policy_score
        )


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
        gaining = (f for f in forecasts.ranked() if gains(forecasts.score(f), objective))
        best = next(filter(forecasts.is_allowed, gaining), None)
        plan, score = (forecasts.plan(best), forecasts.score(best)) if best else ((), Score())
        tried, failures = len(forecasts.by_program), tuple(forecasts.failures)
        return Tuned(plan, score, tried, failures, interrupted, is_predicted=True)


def _predicting_farm(timeout_secs: float) -> Farm:
    size = min(available_cores(), _MOST_PREDICTING_WORKERS)
    return Farm(size, timeout_secs, embedded=True)


def _policy_plan(worker: Worker, case: Case, policy: str, objective: Objective) -> Plan:
    """A module that cannot be read is an error, but one that crashes the policy is not."""
    module = case.module
    worker.inspect(module.path)
    try:
        return worker.ask_policy(
            case.subject, policy, module.pinned, module.forbidden, objective.guard
        )
    except CompilerError:
        return module.pinned


def _profile_and_screen(
    candidates: Candidates,
    scorer: Scorer,
    objective: Objective,
    policy: str,
    cost_model: str,
    traces: bool,
) -> None:
    farm, deadline, name = scorer.farm, scorer.worker.deadline, policy_named(policy)
    # Cuts say nothing of the whole program's memory, and need a policy to decide around them.
    if objective.guard == "runtime" and name and read_policy_spec(name).get("problem") == "sites":
        farm.stop_at(deadline)
        with (
            ScratchFolder() as folder,
            contextlib.suppress(CompilerError),
        ):
            survey = Survey.of(farm.workers[0], candidates.case, name, "runtime", folder / "cuts")
            survey = survey.traced(scorer.worker) if traces else survey
            now = time.monotonic()
            search_hot_sites(candidates, scorer, survey, now + _SHARE_FOR_CUTS * (deadline - now))
    farm.stop_at(deadline)
    screened(candidates, Forecasts(candidates.case, objective, policy, farm, cost_model), deadline)


def _guesses(candidates: Candidates, farm: Farm, policy: str, deadline: float) -> Iterator[Plan]:
    """The policy's second choices: the plans that it makes without each of its actions."""
    case, module = candidates.case, candidates.case.module
    farm.stop_at(deadline)
    with contextlib.suppress(CompilerError):
        for action in dict.fromkeys(map(action_of, candidates.policy_plan[len(module.pinned) :])):
            forbidden = *module.forbidden, action
            yield farm.workers[0].ask_policy(case.subject, policy, module.pinned, forbidden)
