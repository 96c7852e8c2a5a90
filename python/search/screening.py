"""A measured search in which the cost model chooses what to measure."""

import math
import time

from xla_ml.search.candidates import Candidates
from xla_ml.search.forecasts import Forecast, Forecasts

# In standard deviations: a measurement is worth most where the model may be too low.
_OPTIMISM = 1.0
# Of the time that is left: for the first search by the model, and for each later one.
_FIRST_SHARE = 0.3
_LATER_SHARE = 0.15
# After so many, the model searches again with what they taught.
_MEASUREMENTS_A_SEARCH = 3
# Below the best so far, in the logarithm of the speed-up, at which a plan is not worth measuring.
_HOPELESS = 0.05


def screened(candidates: Candidates, forecasts: Forecasts, deadline: float) -> None:
    """Returns when the model sees no more hope, or raises OutOfBudget as `candidates` do."""
    measured: set[Forecast] = set()

    def measure(forecast: Forecast) -> None:
        measured.add(forecast)
        plan = candidates.extend((), forecasts.plan(forecast))
        score = candidates.score(plan)
        if not score.failure and plan == forecasts.plan(forecast):
            error = math.log(score.speedup / forecast.prediction.speedup)
            forecasts.model_errors.add(forecast.evidence, error)

    def search(share: float, climbs: int) -> None:
        now = time.monotonic()
        forecasts.search(now + share * (deadline - now), climbs)

    measure(forecasts.policy)
    search(_FIRST_SHARE, climbs=3)
    while True:
        for _ in range(_MEASUREMENTS_A_SEARCH):
            bar = max(forecasts.worth(forecast, 0) for forecast in measured) - _HOPELESS
            hopeful = next((f for f in forecasts.ranked(_OPTIMISM) if f not in measured), None)
            if hopeful is None or forecasts.worth(hopeful, _OPTIMISM) < bar:
                return
            measure(hopeful)
        search(_LATER_SHARE, climbs=1)
