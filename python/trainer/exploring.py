"""Chooses which plans to measure for a site policy: its own, and those just beside it."""

from dataclasses import dataclass
from pathlib import Path

import gin
import numpy as np

from xla_ml.compiler.training_log import LOGITS, MASK, Trace
from xla_ml.compiler.worker import Worker
from xla_ml.search.case import Case

_STOP = 0


@gin.configurable
@dataclass(frozen=True)
class Exploring:
    # A round takes one case in this many, and the next round the next.
    cases_every: int = 1
    # New programs to measure for each case, in each round.
    programs_per_case: int = 3
    # A case whose last measurement took longer than this gets no more in the round.
    slow_secs: float = 2.5
    # The chance that a plan departs from the policy in one more action.
    another_change: float = 0.4
    # The same, before there is a policy. Most gains need several actions together.
    another_first_change: float = 0.75

    def greedy(self, worker: Worker, case: Case, policy: Path) -> Trace:
        return worker.explore(case.subject, policy, {"stop": 1e-6}, forbidden=case.module.forbidden)

    def neighbour(
        self, worker: Worker, case: Case, policy: Path, greedy: Trace, random: np.random.Generator
    ) -> Trace:
        """Biases some actions just enough to change a costly site, and so those like it."""
        logits, shares = greedy.columns[LOGITS], greedy.columns["site_time_share"][:, 0]
        shares = np.maximum(shares, greedy.columns["site_memory_share"][:, 0] / 20)
        open_choices = (greedy.columns[MASK] > 0) & (logits > -1e6)
        open_choices[:, _STOP] = False
        is_untrained = not logits[open_choices].any()
        another = self.another_first_change if is_untrained else self.another_change
        chances = np.sqrt(shares @ open_choices)
        biases = {"stop": 1e-6}
        while chances.any():
            action = random.choice(len(chances), p=chances / chances.sum())
            chances[action] = 0
            sites = shares * open_choices[:, action]
            values = logits[random.choice(len(sites), p=sites / sites.sum())]
            lead = values[action] - np.delete(values, action).max()
            step = random.uniform(0.005, 0.05)
            biases[greedy.actions[action]] = float(-lead - step if lead > 0 else step - lead)
            if random.random() > another:
                break
        seed = int(random.integers(2**31))
        temperature = 0.01 if is_untrained else 0
        return worker.explore(
            case.subject, policy, biases, temperature, seed, case.module.forbidden
        )
