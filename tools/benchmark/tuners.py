"""CORPUS REPORT.json STORE [SPLIT]

What the cost model gives the tuner. On the first module of each family it runs the measured tuner
without the model, whose measurements go to STORE; the model alone; and the model choosing a third
as many programs to measure. Then it measures each winner afresh. It resumes.
"""

import math
import statistics
import time
from pathlib import Path

from xla_ml.compiler.messages import Plan, Timer
from xla_ml.compiler.plans import FIXED_PLAN
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import Corpus
from xla_ml.evaluation.report import FIXED, POLICY, TUNER, Report, Row
from xla_ml.evaluation.tables import print_report
from xla_ml.measure.case import Case
from xla_ml.measure.scorer import cpu_model
from xla_ml.measure.store import Store
from xla_ml.progress import track
from xla_ml.search.tuner import SEARCH_TIMER, tune, tune_by_model

MEASURED_SECS = 20
MODEL_SECS = 10
GUIDED, MODEL = "without_model", "model_alone"
FRESH_TIMER = Timer(0.2, 7, hopeless_speedup=0)


def scoring_secs(worker: Worker, case: Case, plan: Plan) -> dict[str, float]:
    """For one more candidate, once stock XLA's program is known."""
    worker.predict(case.subject, ())
    start = time.monotonic()
    worker.predict(case.subject, plan)
    middle = time.monotonic()
    worker.measure(case.subject, plan, SEARCH_TIMER, twin=True)
    return {"predicting_secs": middle - start, "measuring_secs": time.monotonic() - middle}


def contest(case: Case, store: Store) -> tuple[Row, dict[str, float]]:
    tuned = {GUIDED: tune(case, MEASURED_SECS, strategy="guided", store=store)}
    tuned[MODEL] = tune_by_model(case, MODEL_SECS)
    third = max(tuned[GUIDED].programs_tried // 3, 1)
    tuned[TUNER] = tune(case, MEASURED_SECS, most_programs=third)
    with Worker() as worker:
        plans = {POLICY: worker.ask_policy(case.subject, "runtime"), FIXED: FIXED_PLAN}
        plans |= {name: found.plan for name, found in tuned.items()}
        programs = {name: worker.fingerprint_program(case.subject, p) for name, p in plans.items()}
        measured = {
            program: worker.measure(case.subject, plans[name], FRESH_TIMER)
            for program, name in {program: name for name, program in programs.items()}.items()
        }
        costs = scoring_secs(worker, case, plans[POLICY])
    measurements = {name: measured[program] for name, program in programs.items()}
    row = Row(case.module.name, case.module.family, plans, measurements)
    return row, costs | {name: found.programs_tried for name, found in tuned.items()}


def main(folder: str, output: str, store_path: str, split: str = "test") -> None:
    corpus, path = Corpus.open(Path(folder)), Path(output)
    report = Report.load(path) if path.exists() else Report({"cpu": cpu_model(), "costs": {}})
    costs = report.settings["costs"]
    firsts = {module.family: module for module in reversed(corpus.select(split))}.values()
    with Store(Path(store_path)) as store:
        for module in track([m for m in reversed(firsts) if m.name not in costs], "Tuning"):
            row, costs[module.name] = contest(Case(module), store)
            report.rows.append(row)
            report.save(path)
    print_report(report)
    gains = {name: math.log(report.summary(name).speedup.value) for name in report.contenders}
    share = (gains[MODEL] - gains[POLICY]) / (gains[GUIDED] - gains[POLICY])
    print(f"The model alone recovers {share:.0%} of the gap from the policy to the measured tuner")
    for name in next(iter(costs.values())):
        print(f"{name}: {statistics.fmean(own[name] for own in costs.values()):.3g} in the mean")
    ratios = (own["measuring_secs"] / own["predicting_secs"] for own in costs.values())
    print(f"Predicting is {statistics.geometric_mean(ratios):.1f} times as fast as measuring")
