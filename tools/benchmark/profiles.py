"""CORPUS

What a profile of its loops gives the policy and the cost model, on the validation and test modules
that have a loop whose trips depend on data.
"""

import dataclasses
import math
import statistics
from pathlib import Path

from xla_ml.compiler.messages import Timer
from xla_ml.compiler.plans import FIXED_PLAN
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import Corpus
from xla_ml.measure.case import Case

TIMER = Timer(0.1, 7, hopeless_speedup=0)


def figures_of(worker: Worker, case: Case) -> dict[str, float]:
    """Empty if the module has no such loop."""
    profiled = dataclasses.replace(case.subject, path=worker.scratch / "profiled.pb")
    if not worker.profile_loops(case.subject, profiled.path):
        return {}
    subjects = {"without": case.subject, "with": profiled}
    plans = {name: worker.ask_policy(subject, "runtime") for name, subject in subjects.items()}
    measured = {
        plan: worker.measure(case.subject, plan, TIMER) for plan in {FIXED_PLAN, *plans.values()}
    }
    figures = {"the fixed plan's speed": measured[FIXED_PLAN].speedup}
    for name, subject in subjects.items():
        predicted = {plan: worker.predict(subject, plan) for plan in measured}
        times = [
            math.log(predicted[p].time_secs / m.optimized.time_secs) for p, m in measured.items()
        ]
        speeds = [math.log(predicted[p].speedup / m.speedup) for p, m in measured.items()]
        figures[f"the policy's speed, {name}"] = measured[plans[name]].speedup
        figures[f"error in time, {name}"] = math.exp(statistics.fmean(map(abs, times)))
        figures[f"error in speed-up, {name}"] = math.exp(statistics.fmean(map(abs, speeds)))
    return figures


def main(folder: str) -> None:
    corpus = Corpus.open(Path(folder))
    with Worker() as worker:
        held_out = (Case(module) for module in corpus.modules if module.split != "train")
        rows = [figures for case in held_out if (figures := figures_of(worker, case))]
    print(f"{len(rows)} modules, in geometric mean, then the least and the most")
    for name in sorted(rows[0]):
        values = [row[name] for row in rows]
        mean = statistics.geometric_mean(values)
        print(f"{name}: {mean:.2f} ({min(values):.2f}, {max(values):.2f})")
