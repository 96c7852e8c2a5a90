"""A policy's decisions on one module, and the programs that show what each choice there does."""

import dataclasses
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Decider, InCut, Overruling, Subject, SurveyedSite
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.trials import Rewritten
from xla_ml.compiler.worker import Worker
from xla_ml.measure.case import Case

STOP = "stop"
# A trace costs a compilation, and estimates are enough to rank so few.
_MOST_SITES_UNTRACED = 24


@dataclass(frozen=True)
class Site:
    """Sites whose cuts are the same, such as one in each layer of a network, count as one."""

    twins: tuple[SurveyedSite, ...]
    features: dict[str, float]
    # Of the program's time, for all of them: traced if there was a trace, and else estimated.
    share: float

    @property
    def first(self) -> SurveyedSite:
        return self.twins[0]

    @property
    def stake(self) -> float:
        """A trace gives it all of each kernel that it has a part in, so the estimate counts too."""
        estimate = len(self.twins) * self.features["site_time_share"]
        return math.sqrt(self.share * estimate)

    @property
    def needs_whole_program(self) -> bool:
        return not self.first.cut and not self.first.is_kernel

    def taking(self, action: str) -> tuple[Overruling, ...]:
        return tuple(Overruling(site.key, site.choices[0], action) for site in self.twins)


@dataclass(frozen=True)
class Survey:
    case: Case
    # Names the policy, and the objective whose guard whole programs pass.
    decider: Decider
    # Holds the cuts.
    folder: Path
    # The costliest first.
    sites: tuple[Site, ...]

    @classmethod
    def of(cls, worker: Worker, case: Case, policy: str, guard: str, folder: Path) -> "Survey":
        module = case.module
        decider = Decider(module.pinned, policy=policy, forbidden=module.forbidden, guard=guard)
        folder.mkdir(parents=True)
        found = worker.survey(case.subject, decider, folder)
        alike = defaultdict(list)
        for number, site in enumerate(found.sites):
            alike[(site.cut, site.choices) if site.cut else number].append(site)
        sites = []
        for twins in alike.values():
            rows = [dict(zip(found.feature_names, s.features, strict=True)) for s in twins]
            sites.append(Site(tuple(twins), rows[0], sum(row["site_time_share"] for row in rows)))
        return cls(case, decider, folder, _costliest_first(sites))

    def traced(self, worker: Worker) -> "Survey":
        """Runs the program, and gives each site the share of the kernels that hold a part of it."""
        if len(self.sites) <= _MOST_SITES_UNTRACED:
            return self
        stamped = dataclasses.replace(self.case.subject, path=self.folder / "stamped.pb")
        kernels = worker.trace_kernels(stamped)
        if not (total := sum(kernel.secs for kernel in kernels)):
            return self
        holders = defaultdict(list)
        for number, kernel in enumerate(kernels):
            for stamp in kernel.stamps:
                holders[stamp].append(number)

        def with_share(site: Site) -> Site:
            own = {n for twin in site.twins for stamp in twin.stamps for n in holders[stamp]}
            secs = sum(kernels[number].secs for number in own)
            # What a rewrite made may have no stamps.
            return dataclasses.replace(site, share=secs / total) if own else site

        return dataclasses.replace(self, sites=_costliest_first([*map(with_share, self.sites)]))

    def subject_of(self, site: Site) -> Subject:
        """What is timed for it."""
        cut = site.first.cut
        return Subject(self.folder / f"{cut}.pb", self.case.threads) if cut else self.case.subject

    def overruling(self, overruled: Sequence[Overruling]) -> Decider:
        return dataclasses.replace(self.decider, overruled=tuple(overruled))

    def programs(self, worker: Worker, site: Site, options: bytes) -> dict[str, Rewritten]:
        """For `stop` and each choice that can be made there. The policy decides the rest."""
        found: dict[str, Rewritten] = {}
        # The order of kernels reaches no other XLA.
        for action in () if site.first.is_kernel else (STOP, *site.first.choices):
            program = worker.rewrite_by(self.subject_of(site), self._taking(site, action), options)
            is_taken = action in map(action_of, program.plan)
            if action == STOP or (is_taken and program.program != found[STOP].program):
                found[action] = program
        return found

    def _taking(self, site: Site, action: str) -> Decider:
        if not site.first.cut:
            return self.overruling(site.taking(action))
        spanning = tuple(s.first.taken for s in self.sites if s.first.spans_module)
        in_cut = InCut(site.first.choices[0], action, spanning)
        forbidden = self.case.module.forbidden
        return Decider(policy=self.decider.policy, forbidden=forbidden, in_cut=in_cut)


def _costliest_first(sites: list[Site]) -> tuple[Site, ...]:
    return tuple(sorted(sites, key=lambda site: -site.stake))
