"""Searches by the cost model: it lowers plans, on all cores, but builds and runs nothing."""

import contextlib
import math
import time
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from xla_ml.compiler.messages import Decider, Plan, Prediction, Steering
from xla_ml.compiler.policies import read_policy_spec
from xla_ml.compiler.training_log import MASK
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import hang_secs
from xla_ml.search.model_errors import Evidence, ModelErrors
from xla_ml.search.moves import after, moves_from, parts_of, spread_of

# Of the error's standard deviation. A search finds the plans that the model overrates.
WARY = -0.5
# The model has seen nothing like a machine with more, so it cannot weigh a loss of parallelism.
_MOST_FAMILIAR_THREADS = 4
_MOVES_PER_WORKER = 2
# So that a move which gains nothing is left out.
_DEPARTURE_COST = 0.01


@dataclass(frozen=True, eq=False)
class Forecast:
    steering: Steering
    prediction: Prediction
    evidence: Evidence


class Forecasts:
    """The plans that were predicted for one case. `policy` makes each, overruled here and there.

    `cost_model` is a file, or "" for the shipped one.
    """

    def __init__(
        self, case: Case, objective: Objective, policy: str, farm: Farm, cost_model: str = ""
    ) -> None:
        self._case, self._objective, self._policy = case, objective, policy
        self._farm, self._cost_model = farm, cost_model
        self._worker = worker = farm.workers[0]
        self.failures: list[str] = []
        self.model_errors = ModelErrors()
        self._stock = worker.predict(case.subject, (), cost_model, bool(objective.memory))
        start, steering = time.monotonic(), Steering(case.module.pinned)
        if policy != "default":
            read_policy_spec(policy)
        try:
            self._origin = self._predict(worker, steering)
        except CompilerError as error:
            self.failures.append(str(error))
            self._policy = "default"
            self._origin = self._predict(worker, steering)
        timeout_secs = hang_secs(time.monotonic() - start)
        self._spreads: dict[str, float] = {}
        self.policy = self._forecast(steering, self._origin)
        self._by_steering: dict[Steering, Forecast | None] = {steering: self.policy}
        self.by_program = {self._origin.program: self.policy}
        self._module_actions = self._allowed_at_start()
        self._climbed: set[str] = set()
        for each in farm.workers:
            each.timeout_secs = timeout_secs

    def plan(self, forecast: Forecast) -> Plan:
        return self._worker.info.canonical(forecast.prediction.plan)

    def score(self, forecast: Forecast, optimism: float = 0) -> Score:
        """`optimism` is in standard deviations of the error."""
        error, spread = self.model_errors.error(forecast.evidence)
        return Score.predicted(forecast.prediction, self._stock, error + optimism * spread)

    def worth(self, forecast: Forecast, optimism: float = WARY) -> float:
        departures = len(forecast.evidence.parts)
        return (
            self._objective.reward(self.score(forecast, optimism), 0) - _DEPARTURE_COST * departures
        )

    def ranked(self, optimism: float = WARY) -> list[Forecast]:
        return sorted(self.by_program.values(), key=lambda f: -self.worth(f, optimism))

    def is_allowed(self, forecast: Forecast) -> bool:
        """Whether its plan passes the objective's guard, and the masks, which a pin gets past."""
        subject, pinned, plan = self._case.subject, self._case.module.pinned, self.plan(forecast)

        def passes(worker: Worker, _: None) -> bool:
            kept = worker.guarded(subject, plan, self._objective.guard)
            if kept == plan and forecast.steering.pinned != pinned:
                kept = worker.replay(subject, plan).allowed_actions()
            return {*plan} <= {*kept, *pinned}

        # Through the farm, since after Ctrl-C a worker may still be busy.
        [verdict] = self._farm.map_here(passes, [None])
        return verdict is True

    def search(self, deadline: float, climbs: float = math.inf) -> None:
        """Climbs from each plan so far, the best first, until `deadline`, on time.monotonic().

        Plans in flight are finished, unless the farm's own deadline passes: a worker that is
        stopped takes a second to come back.
        """
        with contextlib.suppress(OutOfBudget):
            while climbs and (
                starts := [f for f in self.ranked() if f.prediction.program not in self._climbed]
            ):
                climbs -= 1
                self._climb(starts[0], deadline)

    def _climb(self, forecast: Forecast, deadline: float) -> None:
        """Tries each move once, and keeps those that gain."""
        start, keys, kept = forecast, self._worker.info.setting_keys, self._case.module.pinned
        tried: set[Steering] = set()
        while True:
            known = self._module_actions, self._worker.info.promising_actions
            moves = moves_from(forecast.prediction, self._objective, *known)
            batch = [m for m in moves if m not in tried][
                : _MOVES_PER_WORKER * len(self._farm.workers)
            ]
            if not batch:
                self._climbed.add(start.prediction.program)
                return
            if time.monotonic() > deadline:
                raise OutOfBudget
            tried.update(batch)
            for move in batch:
                for part in parts_of(move):
                    self._spreads.setdefault(part, spread_of(move, moves[move]))
            found = self._forecast_all(after(forecast.steering, move, keys, kept) for move in batch)
            forecast = max([forecast, *found], key=self.worth)

    def _forecast_all(self, steerings: Iterable[Steering]) -> list[Forecast]:
        def predict(worker: Worker, steering: Steering) -> Prediction | None:
            # Caught here, so that no worker is still busy when the search returns.
            with contextlib.suppress(OutOfBudget):
                return self._predict(worker, steering)
            return None

        wanted = list(dict.fromkeys(steerings))
        missing = [steering for steering in wanted if steering not in self._by_steering]
        for found, steering in zip(self._farm.map_here(predict, missing), missing, strict=True):
            if isinstance(found, CompilerError):
                self.failures.append(str(found))
                self._by_steering[steering] = None
            elif found:
                forecast = self.by_program.setdefault(
                    found.program, self._forecast(steering, found)
                )
                self._by_steering[steering] = forecast
        return [known for steering in wanted if (known := self._by_steering.get(steering))]

    def _forecast(self, steering: Steering, prediction: Prediction) -> Forecast:
        gains = np.subtract(prediction.log_speedups, self._origin.log_speedups)
        parts = {part: self._spreads[part] for part in parts_of(steering) if part in self._spreads}
        return Forecast(steering, prediction, Evidence(gains, parts))

    def _predict(self, worker: Worker, steering: Steering) -> Prediction:
        subject, asked = self._case.subject, (self._cost_model, bool(self._objective.memory))
        if self._policy == "default":
            return worker.predict(subject, steering.pinned, *asked)
        forbidden = self._case.module.forbidden
        steered = Decider(policy=self._policy, forbidden=forbidden, steering=steering)
        return worker.predict(subject, steered, *asked)

    def _allowed_at_start(self) -> list[str]:
        info, module = self._worker.info, self._case.module
        trace = self._worker.replay(self._case.subject, module.pinned)
        barred = {"stop", *module.forbidden, *module.pinned}
        if self._origin.sites:
            barred.update(info.site_actions)
        if (self._case.threads or info.cores) > _MOST_FAMILIAR_THREADS:
            barred.update(action.name for action in info.actions if action.may_serialize)
        allowed = zip(trace.actions, trace.columns[MASK][-1], strict=True)
        return [action for action, is_allowed in allowed if is_allowed and action not in barred]
