"""Between rounds of learning, spends measurements where the policy needs them."""

from collections import Counter
from dataclasses import dataclass

import gin
import numpy as np

from xla_ml.progress import track
from xla_ml.search.objective import Objective
from xla_ml.search.scorer import Scorer
from xla_ml.search.teacher import explore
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
        for index, plan in track(sorted(unknown[: self.programs_per_round]), "Measuring"):
            scorer.score(cases[index], plan)

        regrets = [ledger.reward(ledger.best()) for ledger in ledgers] - greedy.rewards
        actions = actor.specs.actions[1:]
        for index in track(np.argsort(-regrets)[: self.searches_per_round], "Searching again"):
            if regrets[index] > 0:
                explore(
                    cases[index], scorer, objective, actions, 2 * len(actions), greedy.plans[index]
                )
        simulator.ledgers = [
            ledger.updated(scorer.known(case)) for case, ledger in zip(cases, ledgers, strict=True)
        ]
