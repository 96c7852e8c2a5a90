"""A contextual bandit for sites: an ensemble that predicts each choice's reward."""

import dataclasses
from dataclasses import dataclass

import gin
import numpy as np
import tensorflow as tf
from tf_agents.bandits.agents.greedy_reward_prediction_agent import GreedyRewardPredictionAgent
from tf_agents.trajectories import time_step_spec

from xla_ml.compiler.training_log import MASK
from xla_ml.errors import XlaMlError
from xla_ml.trainer.experience import Observations, Playground
from xla_ml.trainer.learner import Learner, compiled_training
from xla_ml.trainer.networks import IMPOSSIBLE_LOGIT, Actor, MemberRewards, Specs
from xla_ml.trainer.schedule import Schedule
from xla_ml.trainer.site_simulator import SiteSimulator


@gin.configurable
@dataclass(frozen=True)
class Fitting:
    # The policy takes a choice if the members' mean, less `caution` times their standard deviation,
    # is above `margin`. So in doubt it leaves a site to XLA. One to fine-tune keeps its own three.
    members: int = 8
    caution: float = 0.6
    margin: float = 0.01
    # Of gradient descent in an update, each on so many sites for each member.
    steps: int = 20
    sites: int = 256
    # It falls to 0 in each round.
    learning_rate: float = 3e-3
    weight_decay: float = 0.05


@gin.configurable(denylist=["actor"])
class Bandit(Learner):
    """Every choice at a recorded site was measured, so it explores by trying them all alike."""

    clones = False

    def __init__(self, actor: Actor) -> None:
        super().__init__(actor)
        self._fitting = fitting = Fitting()
        steps = max(fitting.steps * Schedule().updates_per_round, 1)
        rate = tf.keras.optimizers.schedules.CosineDecayRestarts(fitting.learning_rate, steps, 1.0)
        self.state = GreedyRewardPredictionAgent(
            time_step_spec(actor.specs.observation),
            actor.specs.action,
            MemberRewards(actor),
            tf.keras.optimizers.AdamW(rate, fitting.weight_decay, jit_compile=False),
            enable_summaries=False,
        )
        self._train = compiled_training(self.state, [None, 1], [])

    @staticmethod
    def shaped(specs: Specs) -> Specs:
        fitting = Fitting()
        return dataclasses.replace(
            specs, members=fitting.members, caution=fitting.caution, margin=fitting.margin
        )

    def improve(self, playground: Playground, random: np.random.Generator) -> float:
        if not isinstance(playground, SiteSimulator):
            raise XlaMlError("the bandit needs Schedule.problem = 'sites' or 'sites+order'")
        members, rewards = range(self.actor.specs.members), []
        for _ in range(self._fitting.steps):
            cases = np.concatenate(
                [playground.sample(random, self._fitting.sites, m) for m in members]
            )
            played = playground.play(_any_choice, cases, random, sampling=True)
            row = dataclasses.replace(played.steps, logits=None).trajectory(played.rewards)
            row = row._replace(policy_info=self.state.training_data_spec.policy_info)
            self._train(tf.nest.map_structure(lambda t: t[0, :-1, None], row), tf.constant(1.0))
            rewards.append(played.rewards.mean())
        return float(np.mean(rewards))


def _any_choice(observations: Observations) -> np.ndarray:
    """But `stop`, which earns nothing."""
    logits = np.where(observations[MASK], 0, IMPOSSIBLE_LOGIT).astype(np.float32)
    logits[:, 0] = IMPOSSIBLE_LOGIT / 2
    return logits
