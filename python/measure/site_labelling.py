"""Makes a record of the sites of modules that matter most."""

import contextlib
import dataclasses
import functools
import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.binaries import compiler_build
from xla_ml.compiler.messages import PAGE_BYTES, Measurement
from xla_ml.compiler.policies import policy_digest
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.files import ScratchFolder
from xla_ml.measure.case import Case
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.site_records import Effect, SiteRecord, digest
from xla_ml.measure.site_timing import time_sites
from xla_ml.measure.survey import STOP, Site, Survey
from xla_ml.progress import say, track

# Their cuts are compiled together, and an interruption loses no more.
_MODULES_AT_ONCE = 6
# In a cut. Compiling it is most of what a record costs.
_USUAL_INSTRUCTIONS = 25


@dataclass(frozen=True)
class Labelling:
    # Decides at the other sites: the name of an embedded policy, or a folder.
    policy: str = "runtime"
    # For memory or size, each choice's whole program is lowered too, which costs far more.
    objective: str = "runtime"
    sites_per_module: int = 30
    # How many of those may need the whole program timed, or a large part of it.
    whole_sites_per_module: int = 4
    # Only sites that offer one of these. With none, any.
    actions: Sequence[str] = ()
    # Rank the sites of a large program by a trace of its kernels, and not by estimates alone.
    traces: bool = True

    def run(self, scorer: Scorer, cases: Sequence[Case]) -> int:
        """Returns how many choices it labelled. Modules that the store has are skipped."""
        left = [c for c in cases if not scorer.store.get("sites", *scorer.keys(c), self._name)]
        # Mixed, so that a run which is cut short has some of every family.
        left.sort(key=lambda case: digest(case.name))
        labelled = 0
        for first in track(range(0, len(left), _MODULES_AT_ONCE), "Measuring sites"):
            some = left[first : first + _MODULES_AT_ONCE]
            with ScratchFolder() as folder:
                labelled += self._label(scorer, self._surveys(scorer, some, folder))
            for case in some:
                scorer.store.put("sites", *scorer.keys(case), self._name, {"is_done": True})
        return labelled

    @functools.cached_property
    def _name(self) -> str:
        """The same for runs that would measure the same."""
        settings = dataclasses.replace(self, policy=policy_digest(self.policy) or self.policy)
        return digest(f"{settings} {compiler_build()}")

    @property
    def _lowers(self) -> bool:
        return self.objective != "runtime"

    def _surveys(self, scorer: Scorer, cases: Sequence[Case], folder: Path) -> list[Survey]:
        def survey(worker: Worker, number: int) -> Survey:
            own = folder / str(number)
            return Survey.of(worker, cases[number], self.policy, self.objective, own)

        surveys = []
        results = [*scorer.farm.map_here(survey, range(len(cases)))]
        for case, found in zip(cases, results, strict=True):
            if isinstance(found, CompilerError):
                say(f"Skipping {case.name}: {found}")
                continue
            if self.traces and not self._lowers:
                with contextlib.suppress(CompilerError):
                    found = found.traced(scorer.worker)
            surveys.append(found)
        return surveys

    def _chosen(self, survey: Survey) -> list[Site]:
        """The costliest, but each of a kind counts for less than the one before it."""
        ranks: Counter[tuple[str, ...]] = Counter()
        draws = random.Random(survey.case.name + self._name)

        def stake(site: Site) -> float:
            return site.features["site_memory_share"] if self._lowers else site.stake

        def priority(site: Site) -> float:
            ranks[site.first.choices] += 1
            # Or the settings, which bear on all of a program, would always be the ones.
            luck = draws.random() if site.needs_whole_program else 1
            cost = (
                math.sqrt(1 + len(site.first.stamps) / _USUAL_INSTRUCTIONS) if site.first.cut else 1
            )
            return luck * stake(site) / ranks[site.first.choices] / cost

        wanted = [
            s for s in survey.sites if {*(self.actions or s.first.choices)} & {*s.first.choices}
        ]
        priorities = [(priority(site), site) for site in sorted(wanted, key=stake, reverse=True)]
        ranked = [site for _, site in sorted(priorities, key=lambda pair: -pair[0])]
        too_dear = [s for s in ranked if _is_dear(s)][self.whole_sites_per_module :]
        return [site for site in ranked if site not in too_dear][: self.sites_per_module]

    def _label(self, scorer: Scorer, surveys: list[Survey]) -> int:
        sites = [(survey, site) for survey in surveys for site in self._chosen(survey)]
        timings = time_sites(scorer, sites)
        lowerings = [*scorer.farm.map_here(_lowered, sites)] if self._lowers else [{}] * len(sites)
        labelled = 0
        for (survey, site), (target, timed), lowered in zip(sites, timings, lowerings, strict=True):
            if isinstance(lowered, CompilerError):
                continue
            effects = {
                action: _effect(timed.get(action), lowered.get(action, Effect()))
                for action in site.first.choices
                if action in timed or (action in lowered and site.first.is_kernel)
            }
            module, share = survey.case.module, min(site.share, 1) if site.first.cut else 1
            names = module.name, module.family, module.split
            if effects:
                record = SiteRecord(*names, share, self._lowers, site.features, effects)
                record.put(scorer.store, target, scorer.keys(survey.case)[1])
            labelled += len(effects)
        return labelled


def _lowered(worker: Worker, item: tuple[Survey, Site]) -> dict[str, Effect]:
    survey, site = item

    def costs(action: str) -> tuple[int, int]:
        decider = dataclasses.replace(survey.overruling(site.taking(action)), guard="")
        found = worker.predict(survey.case.subject, decider, counts_memory=True)
        return found.temp_bytes + found.scratch_bytes + PAGE_BYTES, found.instructions

    stock_bytes, stock_size = costs(STOP)
    taken = {action: costs(action) for action in site.first.choices}
    return {a: Effect(memory=b / stock_bytes, size=n / stock_size) for a, (b, n) in taken.items()}


def _is_dear(site: Site) -> bool:
    return site.needs_whole_program or len(site.first.stamps) > 10 * _USUAL_INSTRUCTIONS


def _effect(timed: Measurement | None, lowered: Effect) -> Effect:
    if timed is None:
        return lowered
    left, taken = timed.stock, timed.optimized
    return dataclasses.replace(
        lowered,
        speedup=timed.speedup,
        cpu_speedup=left.cpu_secs / taken.cpu_secs
        if left.cpu_secs * taken.cpu_secs
        else timed.speedup,
        added_compile_secs=taken.compile_secs - left.compile_secs,
    )
