"""Learns what each choice at a site is worth, from the measured rewards of whole plans.

A plan falls short of the best one for its module by the sum, over the sites that it visited, of
what its choice there loses against the best choice. So one measurement teaches about every site in
it, and a choice gets the credit for the sites that it opens up. The actor's logits are fitted to be
those values, for a site that is the whole program; each counts by its site's share.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import gin
import numpy as np
import tensorflow as tf

from xla_ml.compiler.training_log import ACTION, MASK, SITE, TAKEN, Trace
from xla_ml.trainer.networks import FEATURES, IMPOSSIBLE_LOGIT, NOISE, Actor

# The best choice is a smooth maximum, over about this range of values.
_SOFTNESS = 0.05
# Beyond this, an error counts in proportion and not by its square: some plans fail badly.
_TYPICAL_ERROR = 0.1


@dataclass(frozen=True)
class Episode:
    # Episodes are compared only with others of the same case.
    case: int
    trace: Trace
    gain: float


@dataclass(frozen=True)
class Cost:
    """A part of the objective, with the episodes that teach it."""

    episodes: Sequence[Episode]
    # The feature that says how much of it lies at a site.
    share: str = "site_time_share"
    weight: float = 1.0


class Visits(NamedTuple):
    """One cost's decisions. Plans of one module share most of their sites."""

    # These have a row for each distinct site.
    features: np.ndarray
    masks: np.ndarray
    # With a column for each cost; this one's is the first.
    shares: np.ndarray
    # Of each feature over the sites, as the network scales it.
    spreads: np.ndarray
    # These have an entry for each decision.
    sites: np.ndarray
    actions: np.ndarray
    episodes: np.ndarray
    # These have one for each episode.
    cases: np.ndarray
    gains: np.ndarray


@gin.configurable
@dataclass(frozen=True)
class Fitting:
    # Shares are estimates, so a small one counts for more than it says.
    share_power: float = 0.6
    steps: int = 300
    # A step sees one of this many parts of the cases.
    batches: int = 1
    learning_rate: float = 5e-3
    weight_decay: float = 0.1
    # In units of each feature's own spread.
    feature_noise: float = 0.7
    # On the length of each feature's weights, so that one of no use gets none.
    feature_penalty: float = 3e-4
    # Networks that are fitted apart. The actor learns their mean, less `caution` times their
    # disagreement, less `margin`: in doubt it leaves a site to XLA.
    members: int = 5
    caution: float = 1.0
    margin: float = 0.05
    # By action, where one needs another margin.
    margins: Mapping[str, float] | None = None

    def visits(self, costs: Sequence[Cost], actor: Actor) -> Visits:
        """Of the first of `costs`."""
        episodes, specs, columns = costs[0].episodes, actor.specs, []
        names = [*specs.ranges, MASK, *(cost.share for cost in costs)]
        for number, episode in enumerate(episodes):
            seen = episode.trace.columns
            actions = seen[ACTION][:, 0]
            is_site = (seen[SITE][:, 0] > 0) & (seen[MASK].sum(1) > 1)
            is_site &= seen[MASK][np.arange(len(actions)), actions] > 0
            rows = np.concatenate([seen[name] for name in names], 1, dtype=np.float32)
            columns.append((rows[is_site], actions[is_site], np.full(is_site.sum(), number)))
        rows, actions, numbers = map(np.concatenate, zip(*columns, strict=True))
        as_bytes = rows.view(f"V{rows[0].nbytes}").ravel()
        _, firsts, sites = np.unique(as_bytes, return_index=True, return_inverse=True)
        features, masks, shares = np.split(rows[firsts], [len(specs.ranges), -len(costs)], axis=1)
        cases = np.unique([episode.case for episode in episodes], return_inverse=True)[1]
        gains = np.array([episode.gain for episode in episodes], np.float32)
        shares, spreads = shares**self.share_power, np.std(actor.scaled(features), 0)
        return Visits(features, masks > 0, shares, spreads, sites, actions, numbers, cases, gains)

    def fit(self, actor: Actor, costs: Sequence[Cost], keeps_weights: bool = False) -> float:
        """Returns the members' mean loss. With `keeps_weights`, each starts from the actor."""
        batches = [self._batches([cost, *costs[i + 1 :]], actor) for i, cost in enumerate(costs)]
        ensembles, losses = [], []
        for own in batches:
            ensembles.append([Actor(actor.specs) for _ in range(self.members)])
            for member in ensembles[-1]:
                if keeps_weights:
                    member.set_weights(actor.get_weights())
                losses.append(self._descend(member, self.loss, own))

        margins = [(self.margins or {}).get(name, self.margin) for name in actor.specs.actions]

        def distillation_loss(student: Actor, visits: Visits) -> tf.Tensor:
            parts = visits.shares * [cost.weight for cost in costs]
            weights = tf.reduce_sum(parts, 1, keepdims=True) + 1e-9
            seen = _observation(visits, self.feature_noise / 3)
            values = sum(
                part[:, None] / weights * tf.stack([_over_leaving(m.apply(seen)) for m in members])
                for part, members in zip(tf.unstack(parts, len(costs), 1), ensembles, strict=True)
            )
            doubt = self.caution * tf.math.reduce_std(values, 0) + margins
            wanted = tf.stop_gradient(tf.reduce_mean(values, 0) - doubt)
            errors = tf.where(visits.masks, _over_leaving(student.apply(seen)) - wanted, 0)
            return tf.reduce_sum(weights * errors[:, 1:] ** 2) / tf.reduce_sum(weights)

        actor.set_weights(ensembles[0][0].get_weights())
        self._descend(actor, distillation_loss, batches[0])
        return float(np.mean(losses))

    def _batches(self, costs: Sequence[Cost], actor: Actor) -> list[Visits]:
        """The first cost's episodes, with those of one case together."""
        cases = sorted({e.case for e in costs[0].episodes if e.trace.columns[SITE].any()})
        batches = []
        for first in range(min(self.batches, len(cases))):
            chosen = set(cases[first :: self.batches])
            own = replace(costs[0], episodes=[e for e in costs[0].episodes if e.case in chosen])
            batches.append(self.visits([own, *costs[1:]], actor))
        return batches

    def loss(self, actor: Actor, visits: Visits) -> tf.Tensor:
        errors = visits.gains - shortfalls(actor, visits, self.feature_noise)
        means = tf.math.unsorted_segment_mean(errors, visits.cases, tf.reduce_max(visits.cases) + 1)
        errors -= tf.gather(means, visits.cases)
        lengths = tf.sqrt(tf.reduce_sum(actor.weights[0] ** 2, 1) + 1e-8)
        misfit = tf.reduce_mean(tf.sqrt(errors**2 + _TYPICAL_ERROR**2) - _TYPICAL_ERROR)
        return misfit + self.feature_penalty * tf.reduce_sum(lengths)

    def _descend(
        self,
        network: Actor,
        loss_of: Callable[[Actor, Visits], tf.Tensor],
        batches: Sequence[Visits],
    ) -> float:
        rate = tf.keras.optimizers.schedules.CosineDecay(self.learning_rate, self.steps)
        optimizer = tf.keras.optimizers.AdamW(rate, self.weight_decay, jit_compile=False)
        optimizer.build(network.trainable_variables)

        @tf.function(reduce_retracing=True)
        def step(visits: Visits) -> tf.Tensor:
            with tf.GradientTape() as tape:
                loss = loss_of(network, visits)
            optimizer.minimize(loss, network.trainable_variables, tape)
            return loss

        tensors = itertools.cycle(tf.nest.map_structure(tf.constant, batches))
        losses = [float(step(next(tensors))) for _ in range(self.steps)]
        return float(np.mean(losses[-len(batches) :]))


def shortfalls(actor: Actor, visits: Visits, noise: float = 0) -> tf.Tensor:
    """What each episode is predicted to gain, less what the best plan for its case would."""
    values = tf.where(visits.masks, actor.apply(_observation(visits, noise)), IMPOSSIBLE_LOGIT)
    best = _SOFTNESS * tf.reduce_logsumexp(values / _SOFTNESS, 1)
    taken = tf.gather(tf.reshape(values, [-1]), visits.sites * values.shape[1] + visits.actions)
    losses = (taken - tf.gather(best, visits.sites)) * tf.gather(visits.shares[:, 0], visits.sites)
    return tf.math.unsorted_segment_sum(losses, visits.episodes, tf.size(visits.gains))


def _observation(visits: Visits, noise: float) -> dict[str, tf.Tensor]:
    return {
        FEATURES: visits.features,
        NOISE: tf.random.normal(tf.shape(visits.features), stddev=noise) * visits.spreads,
        TAKEN: tf.zeros(tf.shape(visits.masks)),
    }


def _over_leaving(values: tf.Tensor) -> tf.Tensor:
    return values - values[:, :1]
