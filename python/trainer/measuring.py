"""Between rounds of learning, spends measurements where the policy needs them."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass

import gin
import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective
from xla_ml.measure.scored_jobs import results_of
from xla_ml.measure.scorer import Scorer
from xla_ml.search.teacher import exploring
from xla_ml.trainer.learner import policy_of
from xla_ml.trainer.networks import Actor
from xla_ml.trainer.simulator import Simulator

_SAMPLES_PER_CASE = 8


@gin.configurable
@dataclass(frozen=True)
class Measuring:
    # Of the plans that the policy makes but that were only estimated, the most frequent.
    programs_per_round: int = 100
    # The cases where it loses most to the best known plan are searched again, from its own.
    searches_per_round: int = 10

    def run(
        self,
        actor: Actor,
        simulator: Simulator,
        scorer: Scorer,
        objective: Objective,
        random: np.random.Generator,
    ) -> None:
        policy, cases, all_known = policy_of(actor), simulator.cases, simulator.all_known
        everything = np.arange(len(cases))
        greedy = simulator.play(policy, everything)
        sampled = simulator.play(policy, np.repeat(everything, _SAMPLES_PER_CASE), random, True)
        wanted = Counter(zip(sampled.cases.tolist(), sampled.plans, strict=True))
        wanted.update(dict.fromkeys(enumerate(greedy.plans), _SAMPLES_PER_CASE))
        unknown = [
            (i, plan) for (i, plan), _ in wanted.most_common() if plan not in all_known[i].scores
        ]
        # By case, since each change of module has stock XLA's program built again.
        plans = defaultdict(list)
        for index, plan in sorted(unknown[: self.programs_per_round]):
            plans[cases[index]].append(plan)
        results_of(scorer, {c: functools.partial(_score, c, plans[c]) for c in plans}, "Measuring")

        regrets = [
            known_plans.reward(known_plans.best()) for known_plans in all_known
        ] - greedy.rewards
        actions = actor.specs.actions[1:]
        searches = {
            cases[i]: exploring(cases[i], objective, actions, 2 * len(actions), greedy.plans[i])
            for i in np.argsort(-regrets)[: self.searches_per_round]
            if regrets[i] > 0
        }
        results_of(scorer, searches, "Searching again")
        simulator.all_known = [
            known_plans.updated(scorer.known(case))
            for case, known_plans in zip(cases, all_known, strict=True)
        ]


def _score(case: Case, plans: list[Plan], scorer: Scorer) -> None:
    for plan in plans:
        scorer.score(case, plan)
