"""A Gymnasium environment as tf-agents takes one. Its own adapter knows only the old Gym."""

from typing import Any

import gymnasium
import numpy as np
from tf_agents.environments.py_environment import PyEnvironment
from tf_agents.specs import BoundedArraySpec
from tf_agents.trajectories import time_step

from xla_ml.errors import XlaMlError


class TfAgentsEnv(PyEnvironment):
    """TfAgentsEnv(gymnasium.make("xla_ml:xla-v0", max_sequence_length=10))"""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(handle_auto_reset=True)
        self._env = env
        self._observation_spec = _spec(env.observation_space, "observation")
        self._info: dict[str, Any] = {}

    def observation_spec(self) -> Any:
        return self._observation_spec

    def action_spec(self) -> Any:
        return _spec(self._env.action_space, "action")

    def get_info(self) -> dict[str, Any]:
        return self._info

    def close(self) -> None:
        self._env.close()

    def _reset(self) -> time_step.TimeStep:
        observation, self._info = self._env.reset()
        return time_step.restart(observation)

    def _step(self, action: np.ndarray) -> time_step.TimeStep:
        observation, reward, terminated, truncated, self._info = self._env.step(int(action))
        if terminated:
            return time_step.termination(observation, reward)
        return (time_step.truncation if truncated else time_step.transition)(observation, reward)


def _spec(space: gymnasium.Space[Any], name: str) -> Any:
    match space:
        case gymnasium.spaces.Box():
            return BoundedArraySpec(space.shape, space.dtype, space.low, space.high, name)
        case gymnasium.spaces.MultiBinary():
            return BoundedArraySpec(space.shape, space.dtype, 0, 1, name)
        case gymnasium.spaces.Discrete():
            return BoundedArraySpec((), np.int64, 0, space.n - 1, name)
        case gymnasium.spaces.Dict():
            return {key: _spec(part, key) for key, part in space.items()}
    raise XlaMlError(f"tf-agents needs an {name} of a fixed shape, such as 'features'")
