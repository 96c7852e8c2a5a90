"""Replays a state, and checks what it claims."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from xla_ml.env.states import State
from xla_ml.errors import XlaMlError

if TYPE_CHECKING:
    from xla_ml.env.environment import XlaEnv

# A spreadsheet keeps only a few digits.
_ROUNDING = 1e-4
# Two measurements of one program's time differ by up to this factor.
_TIMING_NOISE = 1.3


@dataclass(frozen=True)
class Validation:
    state: State
    # What the replay earned.
    reward: float | None = None
    # Empty if the state holds.
    fault: str = ""

    @property
    def okay(self) -> bool:
        return not self.fault

    def __str__(self) -> str:
        reward = "" if self.reward is None else f"{self.reward:.4f}"
        line = f"{'✅' if self.okay else '❌'}  {self.state.benchmark}  {self.fault or reward}"
        # A name from a file must not steer the terminal, or forge another line.
        return "".join(c if c.isprintable() else " " for c in line).rstrip()


def validate(env: "XlaEnv", state: State) -> Validation:
    """Leaves `env` at the state."""
    try:
        if error := env.apply(state)[-1].get("error"):
            return Validation(state, fault=error)
        reward = env.episode_reward
        if mismatch := env.observe("measurement").get("mismatch"):
            return Validation(state, reward, f"the actions changed the result: {mismatch}")
        if state.reward is None or reward is None or _agree(env, state.reward, reward):
            return Validation(state, reward)
        return Validation(state, reward, f"it claims {state.reward:.6g}, and earns {reward:.6g}")
    except XlaMlError as error:
        return Validation(state, fault=str(error))


def _agree(env: "XlaEnv", claimed: float, earned: float) -> bool:
    space = env.reward_space
    assert space
    if not env.has_timed_reward:
        return math.isclose(claimed, earned, rel_tol=_ROUNDING, abs_tol=_ROUNDING)
    # The noise is in proportion to the time that is left, not to the gain.
    start = 1 if space.baseline else earned + float(env.observe(space.cost))
    return 1 / _TIMING_NOISE <= (start - claimed) / (start - earned) <= _TIMING_NOISE
