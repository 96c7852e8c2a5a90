"""How well predictions order the programs of a module."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The timer's estimates for two builds of one program seldom differ by more.
NOISE_RATIO = 1.1


def kendall_tau(measured: np.ndarray, predicted: np.ndarray) -> float | None:
    """Of log speed-ups, over the pairs that differ by more than noise; None if there are none.

    A tie in the prediction counts as half right.
    """
    gaps, predicted_gaps = (values[:, None] - values for values in (measured, predicted))
    is_clear = gaps > math.log(NOISE_RATIO)
    return float(np.sign(predicted_gaps[is_clear]).mean()) if is_clear.any() else None


@dataclass(frozen=True)
class Quality:
    # Of those with a pair to order. `tau` is the mean over them.
    modules: int
    tau: float
    # Geometric means of the measured speed-up: of the plan that it ranks first, and of the best.
    chosen_speedup: float
    best_speedup: float

    @classmethod
    def of(cls, measured: Sequence[np.ndarray], predicted: Sequence[np.ndarray]) -> "Quality":
        """Each has an array of log speed-ups for each module."""
        pairs = list(zip(measured, predicted, strict=True))
        taus = [tau for pair in pairs if (tau := kendall_tau(*pair)) is not None]
        return cls(
            len(taus),
            statistics.fmean(taus) if taus else math.nan,
            math.exp(statistics.fmean(true[guess.argmax()] for true, guess in pairs)),
            math.exp(statistics.fmean(true.max() for true in measured)),
        )
