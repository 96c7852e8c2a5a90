"""Rewards from the cost model, for the plans of whole modules that were not measured."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import gin

from xla_ml.compiler.messages import Plan, Prediction
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score

# A case's index, and a plan.
Played = tuple[int, Plan]


@gin.configurable
@dataclass(frozen=True)
class Predicting:
    # A file, or "" for the shipped model. With None, no reward is predicted.
    cost_model: str | None = None
    # How many new plans an update may lower, the most played first.
    plans_per_update: int = 20


class PredictedRewards:
    def __init__(self, cases: Sequence[Case], farm: Farm, objective: Objective) -> None:
        self._cases, self._farm, self._objective = cases, farm, objective
        self._settings = Predicting()
        self._stock: dict[int, Prediction] = {}
        self.known: dict[Played, float] = {}

    def add(self, played: Iterable[Played]) -> None:
        counts = Counter(each for each in played if each not in self.known)
        # By case, since each change of module has stock XLA's lowered again.
        wanted = sorted(each for each, _ in counts.most_common(self._settings.plans_per_update))
        for each, found in zip(wanted, self._farm.map_here(self._score, wanted), strict=True):
            score = Score.failed(str(found)) if isinstance(found, CompilerError) else found
            self.known[each] = self._objective.reward(score, len(each[1]))

    def _score(self, worker: Worker, played: Played) -> Score:
        index, plan = played
        subject = self._cases[index].subject
        asked = self._settings.cost_model or "", bool(self._objective.memory)
        if index not in self._stock:
            self._stock[index] = worker.predict(subject, (), *asked)
        return Score.predicted(worker.predict(subject, plan, *asked), self._stock[index])
