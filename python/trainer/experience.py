"""Episodes as arrays, and as tf-agents trajectories. Actions and features bind by name."""

import abc
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import gin
import numpy as np
import tensorflow as tf
from tf_agents.trajectories import StepType, Trajectory

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.training_log import ACTION, MASK, TAKEN, Trace
from xla_ml.errors import XlaMlError
from xla_ml.trainer.networks import FEATURES, NOISE, Specs

Observations = dict[str, np.ndarray]
# From a batch of observations to their logits, in which masked actions are hopeless.
Policy = Callable[[Observations], np.ndarray]


@gin.configurable
@dataclass(frozen=True)
class Augmentation:
    """How episodes in training differ from real ones."""

    feature_noise: float = 0.4
    # Each action is masked on this share of the cases, so that a policy has second choices too.
    forbidding: float = 0.05


@dataclass(frozen=True)
class Steps:
    """The steps of many episodes, end to end. Each array has a row for each step."""

    observations: Observations
    actions: np.ndarray
    # The number of the step's episode, which never falls.
    episodes: np.ndarray
    # What the actions were drawn from, if a policy drew them.
    logits: np.ndarray | None = None

    @classmethod
    def of(cls, traces: Sequence[Trace], specs: Specs) -> "Steps":
        taken = [trace.actions[index] for trace in traces for index in trace.columns[ACTION][:, 0]]
        _refuse({*taken} - {*specs.actions})
        bound = [observations_of(trace, specs) for trace in traces]
        return cls(
            {name: np.concatenate([episode[name] for episode in bound]) for name in bound[0]},
            np.array([specs.actions.index(action) for action in taken], np.int64),
            np.repeat(np.arange(len(traces)), [len(trace) for trace in traces]),
        )

    def trajectory(self, rewards: np.ndarray) -> Trajectory:
        """One row, [1, steps + 1]. Each episode's reward comes at its end, with a discount of 0.

        The last step only closes the last transition, and `weights` gives it none.
        """
        is_last = np.diff(self.episodes, append=-1) != 0
        # Nothing is marked LAST, since tf-agents would mask that step out.
        step_type = np.full(len(self.actions), StepType.MID, np.int32)
        steps = Trajectory(
            step_type=step_type,
            observation=self.observations,
            action=self.actions,
            policy_info=() if self.logits is None else {"dist_params": {"logits": self.logits}},
            next_step_type=step_type,
            reward=(rewards[self.episodes] * is_last).astype(np.float32),
            discount=(~is_last).astype(np.float32),
        )
        return tf.nest.map_structure(
            lambda rows: tf.constant(np.concatenate([rows, rows[:1]])[None]), steps
        )

    def weights(self, by_episode: np.ndarray | None = None) -> tf.Tensor:
        steps = np.ones(len(self.actions)) if by_episode is None else by_episode[self.episodes]
        return tf.constant(np.append(steps, 0)[None], tf.float32)


@dataclass(frozen=True)
class Rollouts:
    steps: Steps
    # These have an entry for each episode.
    cases: np.ndarray
    plans: list[Plan]
    rewards: np.ndarray

    def advantages(self) -> np.ndarray:
        """Each episode is judged against the others on its case: what a case has to gain varies
        far more than what a policy's choices make of it."""
        means = np.bincount(self.cases, self.rewards) / np.maximum(np.bincount(self.cases), 1)
        return self.rewards - means[self.cases]


class Playground(abc.ABC):
    """Where a policy plays against stored measurements. Cases go by their numbers."""

    @abc.abstractmethod
    def sample(self, random: np.random.Generator, most: int) -> np.ndarray:
        """Cases to play."""

    @abc.abstractmethod
    def play(
        self,
        policy: Policy,
        cases: np.ndarray,
        random: np.random.Generator | None = None,
        sampling: bool = False,
    ) -> Rollouts:
        """An episode on each of `cases`. With `random` they are augmented, and their actions can
        be sampled; without it they are what hlo-opt-ml would do."""

    @property
    @abc.abstractmethod
    def demonstrations(self) -> tuple[Steps, np.ndarray]:
        """The best known episodes, and their rewards."""


def observations_of(trace: Trace, specs: Specs) -> Observations:
    _refuse({*specs.actions} - {*trace.actions} | {*specs.ranges} - {*trace.columns})
    order = [trace.actions.index(action) for action in specs.actions]
    features = [trace.columns[name][:, 0] for name in specs.ranges]
    return {
        FEATURES: np.array(features, np.float32).reshape(-1, len(trace)).T,
        NOISE: np.zeros((len(trace), len(features)), np.float32),
        MASK: trace.columns[MASK][:, order],
        TAKEN: trace.columns[TAKEN][:, order],
    }


def _refuse(differences: set[str]) -> None:
    if differences:
        raise XlaMlError(
            f"the traces and the vocabulary differ in {', '.join(sorted(differences))}; "
            "make the vocabulary from these traces with `xla-ml vocab`"
        )
