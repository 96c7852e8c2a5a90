"""Chooses which plans to try for a site policy: its own, and those just beside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gin
import numpy as np

from xla_ml.compiler.messages import Decider, Nudges
from xla_ml.compiler.training_log import LOGITS, MASK, Trace
from xla_ml.compiler.worker import Worker
from xla_ml.measure.case import Case

_STOP = 0
# Among equals, as all choices are before training, the policy leaves a site.
_TIE_BREAK = {"stop": 1e-6}


@gin.configurable
@dataclass(frozen=True)
class Exploring:
    # A round measures one case in this many, and the next round the next.
    cases_every: int = 1
    # The most programs to measure for a case in a round.
    programs_per_case: int = 3
    # A case gets no more in a round once it has had two, and this much time.
    secs_per_case: float = 2.5
    # For memory: plans for every case and round that are only lowered, since bytes need no run.
    lowered_per_case: int = 4
    # The chance that a plan departs from the policy in one more action.
    another_change: float = 0.4
    # The same, before there is a policy. Most gains need several actions together.
    another_first_change: float = 0.75

    def traces(
        self,
        worker: Worker,
        case: Case,
        policy: Path,
        random: np.random.Generator,
        for_memory: bool = False,
        cost_model: str | None = None,
    ) -> Iterator[Trace]:
        """The policy's own episode, and then others without end."""

        def explore(biases: dict[str, float], temperature: float) -> Trace:
            decider = Decider(
                policy=str(policy),
                seed=int(random.integers(2**31)),
                forbidden=case.module.forbidden,
                nudges=Nudges(biases, temperature),
            )
            return worker.trace(case.subject, decider, for_memory, cost_model)

        greedy = explore(_TIE_BREAK, 0)
        yield greedy
        time, memory = (greedy.columns[f"site_{cost}_share"][:, 0] for cost in ("time", "memory"))
        shares = memory if for_memory else np.maximum(time, memory / 20)
        logits = greedy.columns[LOGITS]
        is_untrained = not logits[logits > -1e6].any()
        another = self.another_first_change if is_untrained else self.another_change
        while True:
            yield explore(_biases(greedy, shares, another, random), 0.02 * is_untrained)


def _biases(
    greedy: Trace, shares: np.ndarray, another: float, random: np.random.Generator
) -> dict[str, float]:
    """Biases some actions just enough to change a costly site, and so those like it."""
    logits = greedy.columns[LOGITS]
    open_choices = (greedy.columns[MASK] > 0) & (logits > -1e6)
    open_choices[:, _STOP] = False
    chances = np.sqrt(np.minimum(shares @ open_choices, 1.5))
    biases = dict(_TIE_BREAK)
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
    return biases
