"""Tunes each module of a corpus, into a folder of plans."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Decider
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.farm import Farm, shipped
from xla_ml.files import write_bytes
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective
from xla_ml.measure.scored_jobs import run_jobs
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store
from xla_ml.search.tuner import SCREENED, Tuned, tune, tune_by_model


@dataclass(frozen=True)
class Tuning:
    """What `tune` takes, less the module."""

    budget_secs: float
    objective: Objective
    policy: str = "runtime"
    strategy: str = SCREENED
    make_worker: Callable[[float], Worker] = Worker
    cost_model: str = ""
    by_model: bool = False

    def of_one(self, case: Case, store: Store | None) -> tuple[Tuned, str]:
        """Also gives the text of the plan's file."""
        search = case, self.budget_secs, self.objective, self.policy
        if self.by_model:
            tuned = tune_by_model(*search, self.cost_model)
        else:
            tuned = tune(*search, self.strategy, store, self.make_worker, self.cost_model)
        with Worker() as worker:
            return tuned, worker.decide(case.subject, Decider(tuned.plan)).plan_file

    def of_all(
        self, cases: Sequence[Case], folder: Path, store: Store, farm: Farm
    ) -> Iterator[tuple[Case, Tuned | CompilerError]]:
        """Writes FOLDER/MODULE.json for each case that has none yet."""
        names = {"policy": shipped(self.policy), "cost_model": shipped(self.cost_model)}
        tuning = Tuning(**{**vars(self), **names})
        paths = {case: folder / f"{case.module.name}.json" for case in cases}
        jobs = {c: functools.partial(_tune, tuning, c) for c in cases if not paths[c].exists()}
        with Scorer(store, make_worker=self.make_worker, farm=farm) as scorer:
            for case, found in run_jobs(scorer, jobs, "Tuning"):
                if isinstance(found, CompilerError):
                    yield case, found
                    continue
                write_bytes(paths[case], found[1].encode())
                yield case, found[0]


def _tune(tuning: Tuning, case: Case, scorer: Scorer) -> tuple[Tuned, str]:
    tuned, plan = tuning.of_one(case, scorer.store)
    if tuned.interrupted:
        raise KeyboardInterrupt
    return tuned, plan
