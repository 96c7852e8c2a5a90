"""Profiles a program, and times the choices at its hottest sites, each cut out by itself.

A cut compiles in a tenth of a second, where an application takes seconds. So only the plan with
all that gained has to be measured whole.
"""

import contextlib
import time
from collections.abc import Sequence

from xla_ml.compiler.messages import Overruling, Plan
from xla_ml.errors import CompilerError, OutOfBudget
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.site_timing import Choices, time_sites
from xla_ml.measure.survey import STOP, Site, Survey
from xla_ml.search.candidates import Candidates

_SITES_AT_ONCE = 6
# Of the program's time.
_LEAST_SHARE = 0.005
# A choice has to beat the policy's by this factor in its cut, and beyond the timer's interval.
_LEAST_GAIN = 1.05


def search_hot_sites(candidates: Candidates, scorer: Scorer, survey: Survey, until: float) -> None:
    """Times cuts up to `until`, on time.monotonic(), and then whole programs while it may."""
    better = _better_choices(scorer, survey, until)

    def plan_with(overruled: Sequence[Overruling]) -> Plan:
        return scorer.worker.decide(survey.case.subject, survey.overruling(overruled)).plan

    kept: list[Overruling] = []
    best = candidates.worth(candidates.policy_plan)
    # After the cuts, the sites that only the whole program can show, one at a time.
    changes = [better] + [
        [*site.taking(action)]
        for site in survey.sites
        for action in (STOP, *site.first.choices)
        if site.needs_whole_program and site.share >= _LEAST_SHARE and action != site.first.taken
    ]
    for change in filter(None, changes):
        with contextlib.suppress(CompilerError):
            if (worth := candidates.worth(plan_with(change + kept))) > best:
                kept, best = change + kept, worth


def _better_choices(scorer: Scorer, survey: Survey, until: float) -> list[Overruling]:
    found: list[Overruling] = []
    hot = [site for site in survey.sites if site.first.cut and site.share >= _LEAST_SHARE]
    scorer.farm.stop_at(until)
    with contextlib.suppress(OutOfBudget):
        secs = 0.0
        for first in range(0, len(hot), _SITES_AT_ONCE):
            # To interrupt a batch would cost the worker its compiled programs.
            if (start := time.monotonic()) + secs > until:
                break
            sites = hot[first : first + _SITES_AT_ONCE]
            timed = time_sites(scorer, [(survey, site) for site in sites])
            for site, (_, choices) in zip(sites, timed, strict=True):
                found += _overrulings(site, choices)
            secs = time.monotonic() - start
    return found


def _overrulings(site: Site, choices: Choices) -> tuple[Overruling, ...]:
    speeds = {STOP: (1.0, 1.0, 1.0)} | {
        a: (m.speedup, *m.speedup_interval) for a, m in choices.items()
    }
    if site.first.taken not in speeds:
        return ()
    best = max(speeds, key=speeds.__getitem__)
    (ours, low, _), (theirs, _, high) = speeds[best], speeds[site.first.taken]
    return site.taking(best) if ours > _LEAST_GAIN * theirs and low > high else ()
