"""Between rounds of learning, spends measurements where the policy needs them."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass

import gin
import numpy as np

from xla_ml.compiler.measurement import Plan
from xla_ml.search.case import Case
from xla_ml.search.objective import Objective
from xla_ml.search.scorer import Scorer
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
        policy, cases, ledgers = policy_of(actor), simulator.cases, simulator.ledgers
        everything = np.arange(len(cases))
        greedy = simulator.play(policy, everything)
        sampled = simulator.play(policy, np.repeat(everything, _SAMPLES_PER_CASE), random, True)
        wanted = Counter(zip(sampled.cases.tolist(), sampled.plans, strict=True))
        wanted.update(dict.fromkeys(enumerate(greedy.plans), _SAMPLES_PER_CASE))
        unknown = [
            (i, plan) for (i, plan), _ in wanted.most_common() if plan not in ledgers[i].scores
        ]
        # By case, since each change of module has stock XLA's program built again.
        plans = defaultdict(list)
        for index, plan in sorted(unknown[: self.programs_per_round]):
            plans[cases[index]].append(plan)
        scorer.results({c: functools.partial(_score, c, plans[c]) for c in plans}, "Measuring")

        regrets = [ledger.reward(ledger.best()) for ledger in ledgers] - greedy.rewards
        actions = actor.specs.actions[1:]
        searches = {
            cases[i]: exploring(cases[i], objective, actions, 2 * len(actions), greedy.plans[i])
            for i in np.argsort(-regrets)[: self.searches_per_round]
            if regrets[i] > 0
        }
        scorer.results(searches, "Searching again")
        simulator.ledgers = [
            ledger.updated(scorer.known(case)) for case, ledger in zip(cases, ledgers, strict=True)
        ]


def _score(case: Case, plans: list[Plan], scorer: Scorer) -> None:
    for plan in plans:
        scorer.score(case, plan)
