"""The environment in which an agent decides at each site, as the shipped policies do."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

from xla_ml.compiler.messages import Spaces
from xla_ml.env.environment import STOP, Action, StepResult, XlaEnv
from xla_ml.env.observations import MOST_FEATURE, ObservationSpace

SITE_FEATURES = "site_features"


class SiteEnv(XlaEnv):
    """Each step decides about one site, and `stop` leaves that site to XLA.

        env = gymnasium.make("xla_ml:xla-sites-v0", benchmark="module.hlo").unwrapped
        observation, info = env.reset()
        print(info["site"]["description"], info["site"]["choices"])

    The episode ends after the last site. With `orders_kernels`, the kernels that XLA's passes
    leave are sites too. The other arguments are XlaEnv's.
    """

    def __init__(self, *arguments: Any, orders_kernels: bool = False, **named: Any) -> None:
        self._lists = ["sites", "kernel_sites"] if orders_kernels else ["sites"]
        super().__init__(*arguments, **{"observation_space": SITE_FEATURES, **named})

    @property
    def site(self) -> dict[str, Any] | None:
        """The one that the next step is about. The sites before it have had a step each."""
        sites = [site for name in self._lists for site in XlaEnv.observe(self, name)]
        now = self._now()
        return sites[now.steps] if now.steps < len(sites) else None

    def multistep(self, actions: Iterable[Action], force: bool = False) -> StepResult:
        """One action goes to the current site. Anything else is taken as XlaEnv takes it."""
        names, before = [self._name_of(action) for action in actions], self._now()
        if force or before.is_over or len(names) != 1 or "@" in names[0]:
            return super().multistep(names, force)
        if (site := self.site) and names[0] in site["choices"]:
            return super().multistep([f"{names[0]}@{site['number']}"])
        self._points.append(replace(before, steps=before.steps + 1))
        return self._result(before, had_effect=False)

    def observe(self, name: str) -> Any:
        if name not in (SITE_FEATURES, "action_mask"):
            return super().observe(name)
        blank = {"features": np.zeros(len(self.site_feature_names), np.float32), "choices": ()}
        site: dict[str, Any] = self.site or blank
        if name == SITE_FEATURES:
            return site["features"]
        return np.array([a == STOP or a in site["choices"] for a in self.action_names], np.int8)

    def _describe(self, described: Spaces, actions: Sequence[str] | None) -> None:
        super()._describe(described, actions)
        shape = (len(described.site_features),)
        space = gymnasium.spaces.Box(-MOST_FEATURE, MOST_FEATURE, shape, np.float32)
        self.observation_spaces[SITE_FEATURES] = ObservationSpace(
            SITE_FEATURES, "what a policy reads of the current site", True, True, space, np.asarray
        )

    def _sources(self, observation: str) -> list[str]:
        return self._lists if observation in (SITE_FEATURES, "action_mask") else [observation]

    def _is_over(self) -> bool:
        return super()._is_over() or self.site is None

    def _info(self) -> dict[str, Any]:
        return {**super()._info(), "site": self.site}
