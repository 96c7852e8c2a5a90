"""The timings of sites, as graphs.

The store has no programs, only their fingerprints. So this cuts each module's sites out again, and
keeps those whose programs were timed.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xla_ml.compiler.codec import decode
from xla_ml.compiler.messages import Measurement, Subject
from xla_ml.compiler.trials import Rewritten
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm
from xla_ml.files import ScratchFolder
from xla_ml.measure.case import Case, Module
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.measure.site_records import rounded, site_records
from xla_ml.measure.store import Store, Target
from xla_ml.measure.survey import STOP, Survey
from xla_ml.progress import track
from xla_ml.trainer.cost_model.examples import Example
from xla_ml.trainer.cost_model.graph_cache import Graphs, cached_graphs

# Enough to pass over most sites that were never timed, without building their programs.
_Mark = tuple[str, float, float]


def _mark(module: str, features: dict[str, float]) -> _Mark:
    return module, rounded(features["site_cost"]), rounded(features["site_elements"])


def load_cut_examples(
    modules: Sequence[Module], store: Store, farm: Farm, cache: Path
) -> list[Example]:
    records = [*site_records(store)]
    marks = {_mark(record.module, record.features) for _, record in records}
    recorded = {name for name, _, _ in marks}
    if not (modules := [module for module in modules if module.name in recorded]):
        return []
    [(threads, _)] = Counter(target.threads for target, _ in records).most_common(1)
    timings: dict[str, dict[Target, dict[str, Measurement]]] = defaultdict(dict)
    for name, left, taken, record in store.everything("programs"):
        if (target := Target.parse(name)).threads == threads and "error" not in record:
            timings[left].setdefault(target, {})[taken] = decode(Measurement, record)
    with JaxWorker() as worker:
        finder = _Finder(threads, worker.compile_options(), marks, dict(timings), cache)
    examples: dict[tuple[Target, str], Example] = {}
    for found in track(farm.map_here(finder.examples, modules), "Lowering cuts", len(modules)):
        if not isinstance(found, CompilerError):
            # A layer that stands in several modules counts once.
            examples |= {key: example for key, example in found if key not in examples}
    return [*examples.values()]


@dataclass(frozen=True)
class _Finder:
    threads: int
    options: bytes
    marks: set[_Mark]
    # By the program that leaves the site to XLA, the machine, and the program of a choice.
    timings: dict[str, dict[Target, dict[str, Measurement]]]
    cache: Path

    def examples(self, worker: Worker, module: Module) -> list[tuple[tuple[Target, str], Example]]:
        with ScratchFolder() as folder:
            case = Case(module, self.threads)
            survey = Survey.of(worker, case, "runtime", "runtime", folder / "cuts")
            return [
                found
                for site in survey.sites
                if site.first.cut and _mark(module.name, site.features) in self.marks
                for found in self._of_cut(
                    worker,
                    module,
                    survey.subject_of(site),
                    survey.programs(worker, site, self.options),
                )
            ]

    def _of_cut(
        self, worker: Worker, module: Module, cut: Subject, programs: dict[str, Rewritten]
    ) -> Iterator[tuple[tuple[Target, str], Example]]:
        left = programs[STOP]
        for target, timed in self.timings.get(left.program, {}).items():
            taken = [choice for choice in programs.values() if choice.program in timed]
            if not taken:
                continue
            sides = left, *taken
            measured = [timed[side.program] for side in taken]
            graphs = self._graphs(worker, cut, sides)
            yield (
                (target, " ".join(side.program for side in sides)),
                Example(
                    module,
                    target,
                    [side.plan for side in sides],
                    [graphs[side.program] for side in sides],
                    np.array([0, *(math.log(each.speedup) for each in measured)]),
                    measured[0].stock.time_secs,
                ),
            )

    def _graphs(self, worker: Worker, cut: Subject, sides: Sequence[Rewritten]) -> Graphs:
        columns = worker.info.kernel_features, worker.info.kernel_amounts
        return cached_graphs(
            self.cache,
            ([side.program for side in sides], self.threads, columns),
            lambda: {side.program: worker.graph(cut, side.plan)[1] for side in sides},
        )
