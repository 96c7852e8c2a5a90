"""Plays a policy against the records of sites. An episode is one decision."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import gin
import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.training_log import MASK, TAKEN
from xla_ml.corpus.manifest import RANDOM_FAMILY
from xla_ml.errors import XlaMlError
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.site_records import Effect, SiteRecord
from xla_ml.trainer.experience import (
    Augmentation,
    Observations,
    Playground,
    Policy,
    Rollouts,
    Steps,
)
from xla_ml.trainer.networks import FEATURES, NOISE, Specs
from xla_ml.trainer.run import Summary

# A site with a smaller share of its program counts as having this one.
_LEAST_STAKE = 0.02


@gin.configurable
@dataclass(frozen=True)
class SiteRewards:
    """A choice earns what its program would, by the `Objective`, over the share that is at stake.

    So a site teaches the same whether it is a tenth of its program or all of it.
    """

    # How much CPU time counts, where wall time counts for the rest.
    cpu_weight: float = 0.1
    # A program is taken to run for so long in all, and its compile time adds to that.
    lifetime_secs: float = 60
    # No one record may outweigh many others, and no large gain may excuse frequent losses.
    least: float = -1.6
    most: float = 0.6
    # A site is played in proportion to this power of its stake, and to this one of how rare its
    # choices are.
    stake_power: float = 0.5
    rarity_power: float = 0.3
    # Generated programs are many, and less like the ones that people run.
    generated_odds: float = 0.35

    def score(self, record: SiteRecord, effect: Effect) -> Score:
        """Of the whole program."""
        share = max(record.share, _LEAST_STAKE)
        own = effect.speedup ** (self.cpu_weight - 1) * effect.cpu_speedup**-self.cpu_weight
        time = 1 - share + share * own + max(effect.added_compile_secs, 0) / self.lifetime_secs
        return Score(1 / time, memory=effect.memory, size=effect.size)

    def stake(self, record: SiteRecord, objective: Objective) -> float:
        return 1 if objective.lowers else max(record.share, _LEAST_STAKE)


class SiteSimulator(Playground):
    def __init__(self, records: Sequence[SiteRecord], specs: Specs, objective: Objective) -> None:
        if lacking := {
            name for record in records for name in specs.ranges.keys() - record.features
        }:
            raise XlaMlError(
                f"the store has sites without the feature {min(lacking)}; measure them again, in "
                "a new store"
            )
        self._records, self._specs, self._pricing = records, specs, SiteRewards()
        self._features = np.array(
            [[record.features[name] for name in specs.ranges] for record in records], np.float32
        )
        self._mask = np.array(
            [[a == "stop" or a in record.effects for a in specs.actions] for record in records]
        )
        stakes = np.array([self._pricing.stake(record, objective) for record in records])
        gains = np.zeros(self._mask.shape, np.float32)
        for row, column in np.argwhere(self._mask[:, 1:]) + np.array([0, 1]):
            effect = records[row].effects[specs.actions[column]]
            gains[row, column] = objective.gain(self._pricing.score(records[row], effect))
        self._rewards = np.clip(gains / stakes[:, None], self._pricing.least, self._pricing.most)
        kinds = [tuple(record.effects) for record in records]
        counts = Counter(kinds)
        self._weights = stakes**self._pricing.stake_power
        rarity = np.array([counts[k] for k in kinds], float) ** -self._pricing.rarity_power
        is_generated = [record.family == RANDOM_FAMILY for record in records]
        self._odds = (
            self._weights * rarity * np.where(is_generated, self._pricing.generated_odds, 1)
        )
        self._families = np.unique(
            [r.module if r.family == RANDOM_FAMILY else r.family for r in records],
            return_inverse=True,
        )[1]
        self._resampled: dict[int | None, np.ndarray] = {None: np.cumsum(self._odds)}

    def sample(
        self, random: np.random.Generator, most: int, member: int | None = None
    ) -> np.ndarray:
        """Each `member` of an ensemble weighs the families otherwise, and so errs otherwise."""
        if member not in self._resampled:
            weights = np.random.default_rng(member).exponential(size=self._families.max() + 1)
            self._resampled[member] = np.cumsum(self._odds * weights[self._families])
        odds = self._resampled[member]
        return np.searchsorted(odds, random.random(most) * odds[-1])

    def play(
        self,
        policy: Policy,
        cases: np.ndarray,
        random: np.random.Generator | None = None,
        sampling: bool = False,
    ) -> Rollouts:
        seen = self._observations(cases, random)
        logits = policy(seen)
        actions = np.argmax(
            logits + (random.gumbel(size=logits.shape) if random and sampling else 0), 1
        )
        steps = Steps(seen, actions, np.arange(len(cases)), logits)
        plans: list[Plan] = [(self._specs.actions[action],) for action in actions]
        return Rollouts(steps, cases, plans, self._rewards[cases, actions])

    @functools.cached_property
    def demonstrations(self) -> tuple[Steps, np.ndarray]:
        cases = np.arange(len(self._records))
        best = np.where(self._mask, self._rewards, -np.inf).argmax(1)
        return Steps(self._observations(cases), best, cases), self._rewards[cases, best]

    def estimate(self, policy: Policy) -> Summary:
        """Takes each module's gains to multiply, which overstates those of sites that overlap."""
        played = self.play(policy, np.arange(len(self._records)))
        by_module = defaultdict(list)
        for record, (action,) in zip(self._records, played.plans, strict=True):
            by_module[record.module].append(
                self._pricing.score(record, record.effects.get(action, Effect()))
            )
        scores = [
            Score(
                math.prod(s.speedup for s in own),
                memory=math.prod(s.memory for s in own),
                size=math.prod(s.size for s in own),
            )
            for own in by_module.values()
        ]
        reward = float(np.average(played.rewards, weights=self._weights))
        return Summary.of(reward, scores, are_estimates=True)

    def _observations(
        self, cases: np.ndarray, random: np.random.Generator | None = None
    ) -> Observations:
        features, mask = self._features[cases], self._mask[cases]
        noise = np.zeros_like(features)
        if random is not None:
            noise += random.standard_normal(noise.shape, np.float32) * Augmentation().feature_noise
        taken = np.zeros(mask.shape, np.float32)
        return {FEATURES: features, NOISE: noise, MASK: mask.astype(np.int64), TAKEN: taken}
