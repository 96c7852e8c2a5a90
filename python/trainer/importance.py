"""SHAP values: how much each feature adds to a decision of a policy.

What is explained is the decision's lead, in logits, over the next best choice. The baseline is the
mean over decisions with the same choices, since those are about the same kind of site.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shap
import tensorflow as tf

from xla_ml.compiler.training_log import MASK, SITE, TAKEN, Trace
from xla_ml.progress import track
from xla_ml.trainer.experience import observations_of
from xla_ml.trainer.networks import FEATURES, NOISE, Actor

IMPORTANCE_VERSION = 1
_BACKGROUND = 16
_SUBSETS_PER_FEATURE = 8
# A feature is of no use if, for every action, it has less than this share of the values.
_USELESS_SHARE = 0.02


@dataclass(frozen=True)
class Decision:
    module: str
    # Its place among the module's decisions, and its site's number or None.
    number: int
    site: int | None
    features: np.ndarray
    allowed: tuple[bool, ...]
    taken: np.ndarray


@dataclass(frozen=True)
class Explanation:
    decision: Decision
    chosen: str
    runner_up: str
    # The lead is the baseline plus all the values.
    baseline: float
    values: np.ndarray


def decisions_of(module: str, trace: Trace, actor: Actor) -> list[Decision]:
    """Those with a choice to make."""
    seen = observations_of(trace, actor.specs)
    allowed = (seen[MASK] > 0) & (seen[TAKEN] < 1)
    sites = [int(site) - 1 if site else None for site in trace.columns[SITE][:, 0]]
    return [
        Decision(
            module, number, sites[i], seen[FEATURES][i], (*allowed[i].tolist(),), seen[TAKEN][i]
        )
        for number, i in enumerate(np.flatnonzero(allowed.sum(1) > 1))
    ]


class Explainer:
    """`background` stands for what the policy usually sees."""

    def __init__(self, actor: Actor, background: Sequence[Decision], seed: int = 0) -> None:
        self._actor, self._background = actor, background
        self._random = np.random.default_rng(seed)
        self._seed = seed
        self._apply = tf.function(actor.apply, reduce_retracing=True)
        self._kinds: dict[tuple[bool, ...], list[Decision]] = defaultdict(list)
        for decision in background:
            self._kinds[decision.allowed].append(decision)

    def sample(self, count: int) -> list[Decision]:
        """Each kind in turn, so that a rare one is seen too."""
        ranked = [
            (rank + self._random.random(), kind[index])
            for kind in self._kinds.values()
            for rank, index in enumerate(self._random.permutation(len(kind)))
        ]
        return [decision for _, decision in sorted(ranked, key=lambda pair: pair[0])[:count]]

    def explain(self, decision: Decision) -> Explanation:
        def logits(rows: np.ndarray) -> np.ndarray:
            rows = rows.astype(np.float32)
            taken = np.tile(decision.taken, (len(rows), 1))
            return self._apply({FEATURES: rows, NOISE: 0 * rows, TAKEN: taken}).numpy()

        own = np.where(decision.allowed, logits(decision.features[None])[0], -np.inf)
        first, second = np.argsort(-own, kind="stable")[:2]
        alike = self._kinds[decision.allowed]
        alike = alike if len(alike) > 1 else list(self._background)
        usual = np.array(
            [alike[i].features for i in self._random.permutation(len(alike))[:_BACKGROUND]]
        )
        explainer = shap.KernelExplainer(
            lambda rows: np.subtract(*logits(rows).T[[first, second]]), usual
        )
        # SHAP draws its subsets from NumPy's global generator.
        np.random.seed(self._seed)
        subsets = _SUBSETS_PER_FEATURE * max(len(decision.features), 8)
        values = explainer.shap_values(
            decision.features, nsamples=subsets, l1_reg=False, silent=True
        )
        names = self._actor.specs.actions
        return Explanation(
            decision, names[first], names[second], float(explainer.expected_value), values
        )

    def explain_all(self, decisions: Iterable[Decision]) -> list[Explanation]:
        return [self.explain(decision) for decision in track(decisions, "Explaining")]


def summarize(explanations: Sequence[Explanation], names: Sequence[str]) -> dict[str, Any]:
    """Each feature's mean absolute value: over all decisions, and over those about each action."""

    def ranked(values: np.ndarray) -> dict[str, float]:
        return {names[i]: float(values[i]) for i in np.argsort(-values, kind="stable")}

    by_action = defaultdict(list)
    for found in explanations:
        for action in {found.chosen, found.runner_up} - {"stop"}:
            by_action[action].append(abs(found.values))
    means = {action: np.mean(rows, 0) for action, rows in sorted(by_action.items())}
    shares = np.max([mean / max(mean.sum(), 1e-12) for mean in means.values()], 0)
    useless = [name for name, share in zip(names, shares, strict=True) if share < _USELESS_SHARE]
    return {
        "version": IMPORTANCE_VERSION,
        "decisions": len(explanations),
        "importance": ranked(np.mean([abs(found.values) for found in explanations], 0)),
        "by_action": {action: ranked(mean) for action, mean in means.items()},
        "useless": useless,
        "gin_binding": f"make_specs.unused_features = {'|'.join(map(re.escape, useless))!r}",
    }


def describe(found: Explanation, names: Sequence[str]) -> dict[str, Any]:
    order = np.argsort(-abs(found.values), kind="stable")
    return {
        "version": IMPORTANCE_VERSION,
        "module": found.decision.module,
        "decision": found.decision.number,
        "site": found.decision.site,
        "chosen": found.chosen,
        "runner_up": found.runner_up,
        "baseline": found.baseline,
        "lead": found.baseline + float(found.values.sum()),
        "features": {
            names[i]: {"value": float(found.decision.features[i]), "shap": float(found.values[i])}
            for i in order
        },
    }
