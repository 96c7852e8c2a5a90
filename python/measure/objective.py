"""How a plan measured, and what that is worth."""

import math
from dataclasses import dataclass

from xla_ml.compiler.messages import PAGE_BYTES, Measurement, Prediction
from xla_ml.errors import XlaMlError

# What a plan scores if it crashes, hangs or gives a wrong result.
FAILED_SPEEDUP = 0.1


@dataclass(frozen=True)
class Score:
    """Ratios to stock XLA, whose own score is Score()."""

    speedup: float = 1.0
    # The ends of the timer's interval.
    least_speedup: float = 1.0
    most_speedup: float = 1.0
    memory: float = 1.0
    size: float = 1.0
    failure: str = ""
    is_wrong: bool = False

    @classmethod
    def failed(cls, cause: str, is_wrong: bool = False) -> "Score":
        return cls(FAILED_SPEEDUP, FAILED_SPEEDUP, FAILED_SPEEDUP, failure=cause, is_wrong=is_wrong)

    @classmethod
    def of(cls, measured: Measurement) -> "Score":
        if measured.mismatch:
            return cls.failed(measured.mismatch, is_wrong=True)
        return cls(measured.speedup, *measured.speedup_interval, measured.memory, measured.size)

    @classmethod
    def predicted(cls, ours: Prediction, stock: Prediction, correction: float = 0) -> "Score":
        """`correction` is added to the logarithm of the speed-up."""
        if ours.program == stock.program:
            return cls()
        speeds = (ours.speedup * math.exp(correction + n * ours.doubt) for n in (0, -2, 2))
        speedup, least, most = speeds
        memory = (ours.temp_bytes + PAGE_BYTES) / (stock.temp_bytes + PAGE_BYTES)
        return cls(speedup, least, most, memory, ours.instructions / stock.instructions)


@dataclass(frozen=True)
class Objective:
    """A weighted mix of the logarithms of the gains in run time, temporaries and instructions.

    Run time beyond `max_slowdown` times stock XLA's costs `slowdown_penalty` more, so that a loss
    outweighs an equal gain and a policy in doubt stops. Each action costs `action_cost`, since a
    smaller gain may be noise.
    """

    runtime: float = 1.0
    memory: float = 0.0
    size: float = 0.0
    max_slowdown: float = 1.0
    slowdown_penalty: float = 2.0
    action_cost: float = 0.02

    def __post_init__(self) -> None:
        weights = self.runtime, self.memory, self.size
        if not (min(weights) >= 0 and 0 < sum(weights) < math.inf and self.max_slowdown >= 1):
            raise XlaMlError(
                "an objective needs weights of 0 or more, one of them above 0, and a max_slowdown "
                "of 1 or more"
            )

    @classmethod
    def named(cls, name: str, max_slowdown: float = 1.0) -> "Objective":
        """`name` is runtime, memory or size."""
        weights = {key: float(key == name) for key in ("runtime", "memory", "size")}
        # Timing is noisy, while bytes and instructions are exact.
        return cls(
            **weights, max_slowdown=max_slowdown, action_cost=0.02 if name == "runtime" else 0.002
        )

    @property
    def guard(self) -> str:
        """The objective whose guard its plans have to pass. A mix has that of run time."""
        if self.runtime or (self.memory and self.size):
            return "runtime"
        return "memory" if self.memory else "size"

    @property
    def lowers(self) -> bool:
        """Whether it counts what only XLA's passes can tell: bytes or instructions."""
        return bool(self.memory or self.size)

    def gain(self, score: Score) -> float:
        """0 for stock XLA; more is better."""
        speed = math.log(score.speedup)
        savings = -self.memory * math.log(score.memory) - self.size * math.log(score.size)
        excess = max(-speed - math.log(self.max_slowdown), 0)
        return self.runtime * speed + savings - self.slowdown_penalty * excess

    def reward(self, score: Score, actions: int) -> float:
        return self.gain(score) - self.action_cost * actions
