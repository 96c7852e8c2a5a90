"""Corrects the cost model's predictions for one module by the measurements made so far.

This is Bayesian linear regression of the model's error. Its features are the ways in which a plan
overrules the policy, and how the model's networks disagree about it. So one measurement also tells
about the plans that share a move with it, and about which networks to trust here.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

# Standard deviations, in the logarithm of the speed-up: of the error that all plans share, of the
# error about a move over the whole program, and of a measurement.
_SHARED_ERROR = 0.3
_MOVE_ERROR = 0.12
_NOISE = 0.05
# The error, over the networks' disagreement.
_DISAGREEMENT_FACTOR = 1.5


@dataclass(frozen=True)
class Evidence:
    """What is known of a plan before it is measured."""

    # By each network, less that network's for the policy's own plan.
    gains: np.ndarray
    # The weight of each part of its steering.
    parts: Mapping[str, float]

    def features(self) -> dict[str, float]:
        spread = _DISAGREEMENT_FACTOR * (self.gains - self.gains.mean()) / np.sqrt(len(self.gains))
        return {
            "": _SHARED_ERROR,
            **{f"network {i}": value for i, value in enumerate(spread.tolist())},
            **{part: _MOVE_ERROR * weight for part, weight in self.parts.items()},
        }


class ModelErrors:
    def __init__(self) -> None:
        self._seen: list[dict[str, float]] = []
        self._errors: list[float] = []
        self._inverse = np.zeros((0, 0))

    def add(self, evidence: Evidence, error: float) -> None:
        """`error` is the measured log speed-up, less the predicted."""
        self._seen.append(evidence.features())
        self._errors.append(error)
        covariances = np.array([self._covariances(seen) for seen in self._seen])
        self._inverse = np.linalg.inv(covariances + _NOISE**2 * np.eye(len(self._seen)))

    def error(self, evidence: Evidence) -> tuple[float, float]:
        """The error to expect, and its standard deviation."""
        features = evidence.features()
        if not self._seen:
            # Then only the differences between plans matter.
            del features[""]
        covariances = self._covariances(features)
        weights = self._inverse @ covariances
        variance = sum(value**2 for value in features.values()) - weights @ covariances
        return float(weights @ self._errors), float(np.sqrt(max(variance, 0)))

    def _covariances(self, features: Mapping[str, float]) -> np.ndarray:
        return np.array(
            [sum(seen.get(name, 0) * x for name, x in features.items()) for seen in self._seen]
        )
