"""Tabular Q-learning, as an example to learn from.

A table needs few states. Here a state is a few facts about the module, and the set of actions that
have had an effect. Modules that are alike share states, so a table carries over to new ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from xla_ml.env.environment import STOP, XlaEnv
from xla_ml.env.searching import allowed_actions, take
from xla_ml.env.states import State
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, write_json

AGENT_VERSION = 1

# A table over all actions would take days to fill.
ACTIONS = (
    "inline+algsimp",
    "cse",
    "dce",
    "small-loops=64KiB",
    "no-library-reduce",
    "skip=tree_reduction_rewriter",
    "skip=fusion-wrapper",
    "fuse-without-duplicating",
    "scheduler=memory",
)
# A state says which of these features are above 0.
_FACTS = ("loops", "reduce_operations", "dot_operations")


@dataclass(frozen=True)
class Schedule:
    episodes: int = 200
    learning_rate: float = 0.3
    discount: float = 0.95
    # The chance of a random action falls from the first to the last, by one factor each episode.
    first_epsilon: float = 1.0
    last_epsilon: float = 0.05

    def epsilon(self, episode: int) -> float:
        progress = episode / max(self.episodes - 1, 1)
        return self.first_epsilon * (self.last_epsilon / self.first_epsilon) ** progress


@dataclass
class Agent:
    reward_space: str
    actions: Sequence[str] = ACTIONS
    episode_length: int = 5
    # The reward to expect, by state and action. What is missing is 0, as `stop` always is.
    table: dict[str, dict[str, float]] = field(default_factory=dict)

    def train(self, env: XlaEnv, schedule: Schedule, seed: int = 0) -> Iterator[State]:
        """Yields each episode's end."""
        random = np.random.default_rng(seed)
        for episode in range(schedule.episodes):
            env.reset(seed=seed if episode == 0 else None)
            for state, action, reward, following in self._play(
                env, schedule.epsilon(episode), random
            ):
                ahead = max([0, *self.table.get(following, {}).values()])
                values = self.table.setdefault(state, {})
                error = reward + schedule.discount * ahead - values.get(action, 0)
                values[action] = values.get(action, 0) + schedule.learning_rate * error
            yield env.state

    def play(self, env: XlaEnv) -> State:
        """Follows the table from where `env` stands, and learns nothing."""
        list(self._play(env, 0, np.random.default_rng(0)))
        return env.state

    def _play(
        self, env: XlaEnv, epsilon: float, random: np.random.Generator
    ) -> Iterator[tuple[str, str, float, str]]:
        features = env.observe("features_by_name")
        facts = "+".join(name for name in _FACTS if features[name] > 0)
        state, effective = f"{facts}|", set()
        for _ in range(self.episode_length):
            choices = [action for action in allowed_actions(env) if action in self.actions]
            values = self.table.get(state, {})
            if choices and random.random() < epsilon:
                action = choices[random.integers(len(choices))]
            else:
                action = max([STOP, *choices], key=lambda action: values.get(action, 0))
            if action == STOP:
                return
            trial = take(env, action)
            if trial.error:
                env.undo()
                return
            if trial.had_effect:
                effective.add(action)
            following = f"{facts}|{','.join(sorted(effective))}"
            yield state, action, trial.reward, following
            state = following

    def save(self, path: Path) -> None:
        write_json(path, {"version": AGENT_VERSION, **vars(self)})

    @classmethod
    def load(cls, path: Path) -> "Agent":
        saved = read_json(path, AGENT_VERSION)
        try:
            table = {s: {a: float(v) for a, v in row.items()} for s, row in saved["table"].items()}
            actions = [str(action) for action in saved["actions"]]
            return cls(str(saved["reward_space"]), actions, int(saved["episode_length"]), table)
        except (KeyError, TypeError, ValueError, AttributeError):
            raise XlaMlError(f"{path} is not an agent that `xla-ml q-learning` saved") from None
