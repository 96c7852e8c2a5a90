"""Chooses each contender's plan for each module, and measures them all."""

import dataclasses
import functools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.messages import Measurement, Plan, Timer
from xla_ml.compiler.plans import FIXED_PLAN, action_of
from xla_ml.compiler.policies import read_policy_spec
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.evaluation.report import BEST_SINGLE, FIXED, OTHER_POLICY, POLICY, TUNER, Report, Row
from xla_ml.farm import Farm, shipped
from xla_ml.measure.case import Case, Module
from xla_ml.measure.jax_worker import RUNTIMES
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scorer import cpu_model
from xla_ml.progress import track
from xla_ml.search.tuner import SCREENED, Tuned, tune, tune_by_model

_MIN_ROUNDS = 7
# A large report is saved less often, so that saving takes at most this part of the time.
_SAVING_FACTOR = 10


@dataclass(frozen=True)
class Contest:
    # Policies are named as `ask_policy` takes them.
    policy: str = "runtime"
    # What `policy` is compared to for regressions, instead of stock XLA.
    other_policy: str | None = None
    # The cost by which a regression is judged, and which the tuner minimises.
    objective: str = "runtime"
    # A module regresses if that cost grows by more than this share.
    max_regression: float = 0.1
    with_best_single_plan: bool = True
    tune_secs: float = 0
    tuner_strategy: str = SCREENED
    threads: int | None = None
    measure_secs: float = 0.5
    timeout_secs: float = 120
    # Whose XLA builds and runs the programs: a key of RUNTIMES.
    runtime: str = "xla"
    # Also measure the policy without each of the actions that it takes.
    ablate: bool = False
    # Also read the processor's counters.
    counters: bool = False
    # "measured", or "model".
    tuner_scorer: str = "measured"
    # Run each module first, and tell the policy the trips of its loops that depend on data.
    profile_loops: bool = False

    def run(
        self,
        modules: Sequence[Module],
        saved: Path | None = None,
        resume: bool = False,
        farm: Farm | None = None,
    ) -> Report:
        """Writes the report to `saved` as it grows; `resume` goes on from what is there."""
        farm = farm or Farm()
        spec = read_policy_spec(self.policy) if self.policy != "default" else {}
        single = spec.get("best_single_plan") if self.with_best_single_plan else None
        report = self._open_report(farm, saved if resume else None)
        done = {row.module for row in report.rows}
        left = [module for module in modules if module.name not in done]
        places = {module.name: place for place, module in enumerate(left)}
        other = self.other_policy and shipped(self.other_policy)
        sent = dataclasses.replace(self, policy=shipped(self.policy), other_policy=other)
        job = functools.partial(sent._judge, single)
        rows = farm.run(job, left, RUNTIMES[self.runtime], self.timeout_secs)
        next_save = 0.0
        try:
            for number, row in track(rows, "Measuring", len(left)):
                report.failures.pop(left[number].name, None)
                if isinstance(row, CompilerError):
                    report.failures[left[number].name] = str(row)
                else:
                    report.rows.append(row)
                if saved and (start := time.monotonic()) > next_save:
                    report.save(saved)
                    next_save = start + _SAVING_FACTOR * (time.monotonic() - start)
        finally:
            report.rows.sort(key=lambda row: places.get(row.module, -1))
            if saved and (report.rows or report.failures):
                report.save(saved)
        if not report.rows:
            raise CompilerError(
                f"nothing could be measured: {next(iter(report.failures.values()))}"
            )
        return report

    def regressions(self, report: Report) -> list[str]:
        found = [f"{row.module}: {row.regression}" for row in report.rows if row.regression]
        overall = report.mean(lambda row: math.exp(self._lead(row.measurements)))
        if overall.high < 1 and overall.value < 1 - self.max_regression / 5:
            found.append(f"overall, {self._loss(overall.value)}")
        return found

    def _open_report(self, farm: Farm, saved: Path | None) -> Report:
        with RUNTIMES[self.runtime](self.timeout_secs) as worker:
            cpu = "a cluster; see each row" if farm.is_remote else cpu_model()
            machine = {"cpu": cpu, "xla_version": worker.info.xla_version}
            threads = self.threads or (farm.cores if farm.is_spread else worker.info.cores)
        settings = {**vars(self), "threads": threads, **machine}
        report = Report.load(saved) if saved and saved.exists() else Report(settings)
        if {**vars(Contest()), **report.settings} != settings:
            raise XlaMlError(f"{saved} has other settings; leave out --resume, or name a new file")
        return report

    def _judge(self, single: Plan | None, worker: Worker, module: Module) -> Row:
        case = self._case(worker, module)
        row = self._row(worker, case, self._plans(worker, case, single))
        return dataclasses.replace(row, cpu=cpu_model())

    def _case(self, worker: Worker, module: Module) -> Case:
        case, profiled = Case(module, self.threads), worker.scratch / "profiled.pb"
        if self.profile_loops and worker.profile_loops(case.subject, profiled):
            return Case(dataclasses.replace(module, path=profiled), self.threads)
        return case

    def _tune(self, case: Case) -> Tuned:
        search = case, self.tune_secs, Objective.named(self.objective), self.policy
        if self.tuner_scorer == "model":
            return tune_by_model(*search)
        return tune(*search, self.tuner_strategy, make_worker=RUNTIMES[self.runtime])

    def _plans(self, worker: Worker, case: Case, single: Plan | None) -> dict[str, Plan]:
        limits = case.module.pinned, case.module.forbidden, self.objective
        plans = {POLICY: worker.ask_policy(case.subject, self.policy, *limits)}
        if self.other_policy:
            plans[OTHER_POLICY] = worker.ask_policy(case.subject, self.other_policy, *limits)
        plans[FIXED] = FIXED_PLAN
        if single is not None:
            plans[BEST_SINGLE] = worker.replay(case.subject, single).allowed_actions()
        if self.tune_secs:
            tuned = self._tune(case)
            if tuned.interrupted:
                raise KeyboardInterrupt
            plans[TUNER] = tuned.plan
        return plans

    def _ablated(self, worker: Worker, case: Case, plan: Plan) -> dict[str, Plan]:
        pinned, forbidden = case.module.pinned, case.module.forbidden
        actions = dict.fromkeys(map(action_of, plan[len(pinned) :])) if self.ablate else {}
        return {
            action: worker.ask_policy(
                case.subject, self.policy, pinned, (*forbidden, action), self.objective
            )
            for action in actions
        }

    def _row(self, worker: Worker, case: Case, plans: dict[str, Plan]) -> Row:
        measurements = self._measure(worker, case, plans)
        without = self._measure(worker, case, self._ablated(worker, case, plans[POLICY]))
        row = Row(case.module.name, case.module.family, plans, measurements, ablations=without)
        limit = -math.log1p(self.max_regression)
        if self._lead(measurements) >= limit:
            return row
        # One slow measurement may be noise. The report keeps the first figures either way.
        worker.stop()
        rivals = {name: plan for name, plan in plans.items() if name in (POLICY, OTHER_POLICY)}
        lead = max(self._lead(measurements), self._lead(self._measure(worker, case, rivals)))
        return dataclasses.replace(
            row, regression=self._loss(math.exp(lead)) if lead < limit else ""
        )

    def _measure(
        self, worker: Worker, case: Case, plans: dict[str, Plan]
    ) -> dict[str, Measurement]:
        """Contenders that build the same program share one measurement of it."""
        timer = Timer(self.measure_secs, _MIN_ROUNDS, hopeless_speedup=0, counts=self.counters)
        by_program: dict[str, Measurement] = {}
        measurements = {}
        for name, plan in plans.items():
            program = worker.fingerprint_program(case.subject, plan)
            if program not in by_program:
                by_program[program] = worker.measure(case.subject, plan, timer)
            measurements[name] = by_program[program]
        return measurements

    def _lead(self, measurements: dict[str, Measurement]) -> float:
        """The log of the cost of what the policy is compared to, over the policy's."""
        objective = dataclasses.replace(Objective.named(self.objective), slowdown_penalty=0)
        other = Score.of(measurements[OTHER_POLICY]) if OTHER_POLICY in measurements else Score()
        return objective.gain(Score.of(measurements[POLICY])) - objective.gain(other)

    def _loss(self, ratio: float) -> str:
        return (
            f"{self.objective} is {1 / ratio:.2f} times that of {self.other_policy or 'stock XLA'}"
        )
