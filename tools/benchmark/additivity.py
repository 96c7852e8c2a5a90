"""CORPUS [MODULE_FILTER]

How well cuts predict whole programs, in jaxlib, on the validation split or the modules that match.
For each it overrules the policy at the two sites whose cuts promise the largest change, one at a
time, and then at all sites whose cuts promise a gain. It times each of those programs whole.
"""

import math
import statistics
import tempfile
from pathlib import Path

from xla_ml.compiler.messages import Overruling, Timer
from xla_ml.compiler.trials import Trial
from xla_ml.corpus.manifest import Corpus
from xla_ml.errors import CompilerError
from xla_ml.measure.case import Case
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.site_timing import time_sites
from xla_ml.measure.store import Store
from xla_ml.measure.survey import STOP, Survey
from xla_ml.progress import track

SITES = 8
TIMER = Timer(budget_secs=0.5, min_rounds=5, hopeless_speedup=0)
# A smaller change is within the timer's noise.
CLEAR = math.log(1.05)

# The share of the program's time that it is predicted to save, and the decisions.
Change = tuple[float, tuple[Overruling, ...]]


def changes_of(scorer: Scorer, survey: Survey) -> list[tuple[str, Change]]:
    sites = [site for site in survey.sites if site.first.cut][:SITES]
    single, gaining = [], []
    timed = time_sites(scorer, [(survey, site) for site in sites])
    for site, (_, choices) in zip(sites, timed, strict=True):
        speeds = {STOP: 1.0} | {action: found.speedup for action, found in choices.items()}
        if (taken := speeds.pop(site.first.taken, None)) and speeds:
            own = [
                (min(site.share, 1) * (1 - taken / s), site.taking(a)) for a, s in speeds.items()
            ]
            single.append(max(own, key=lambda change: abs(change[0])))
            gaining += [change for change in [max(own, key=lambda c: c[0])] if change[0] > 0.01]
    single.sort(key=lambda change: -abs(change[0]))
    saved = 1 - math.prod(1 - share for share, _ in gaining)
    together = saved, tuple(decision for _, own in gaining for decision in own)
    return [("one site", change) for change in single[:2]] + [("all", together)] * bool(gaining)


def main(corpus: str, module_filter: str = "") -> None:
    modules = Corpus.open(Path(corpus)).select(
        "all" if module_filter else "validation", module_filter
    )
    pairs: dict[str, list[tuple[float, float]]] = {"one site": [], "all": []}
    with Store(None) as store, Scorer(store, timeout_secs=120, make_worker=JaxWorker) as scorer:
        worker, options = scorer.worker, scorer.worker.compile_options()
        for case in track([*map(Case, modules)], "Measuring"):
            with tempfile.TemporaryDirectory() as folder:
                survey = Survey.of(worker, case, "runtime", "runtime", Path(folder) / "cuts")
                changes = changes_of(scorer, survey.traced(worker))
            deciders = [survey.decider, *(survey.overruling(own) for _, (_, own) in changes)]
            programs = tuple(worker.rewrite_by(case.subject, each, options) for each in deciders)
            [timed] = worker.time_trials([Trial(case.subject, programs)], TIMER)
            if isinstance(timed, CompilerError):
                raise timed
            for (kind, (saved, own)), whole in zip(changes, timed[1:], strict=True):
                pairs[kind].append((-math.log1p(-saved), math.log(whole.speedup)))
                change = f"{case.name}, {kind}, {own[0].action} for {own[0].offered}"
                print(f"{change}: predicted {1 / (1 - saved):.2f}x, measured {whole.speedup:.2f}x")
    for kind, found in pairs.items():
        clear = [(predicted, measured) for predicted, measured in found if abs(predicted) > CLEAR]
        correlation = statistics.correlation(*zip(*found, strict=True))
        error = math.exp(statistics.median(abs(a - b) for a, b in found))
        print(
            f"{kind}: {len(found)} programs; correlation {correlation:.2f}; "
            f"median error {error:.2f}x; the right direction in {sum(a * b > 0 for a, b in clear)} "
            f"of the {len(clear)} that were to change by over 5%"
        )
