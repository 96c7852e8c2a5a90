"""Turns a plan into a measured score, measuring only what the store lacks."""

import dataclasses
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Self, TypeVar

from xla_ml.compiler.measurement import Measurement, Plan
from xla_ml.compiler.worker import Timer, Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm import Farm
from xla_ml.progress import say, track
from xla_ml.search.case import Case
from xla_ml.search.objective import Score
from xla_ml.search.store import Record, Row, Store, Target

T = TypeVar("T")
R = TypeVar("R")

# A candidate has hung once it takes this many times what a sound one took.
_HANG_FACTOR = 8
LEAST_HANG_SECS = 3.0


def hang_secs(sound_secs: float) -> float:
    return max(_HANG_FACTOR * sound_secs, LEAST_HANG_SECS)


def cpu_model() -> str:
    # Virtual machines report a vague name, so the numbers go in too.
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = re.findall(r"(?m)^(?:model name|cpu family|model)\s*: (.*)", cpuinfo)
    return " ".join(fields[:3])


class Scorer:
    """Measures one plan at a time: run nothing else beside it.

    An `offline` scorer measures nothing. It stands for the machine that most of the store comes
    from, and can only say what is `known`. One with a `farm` has its workers `run` the jobs, and
    knows what any of them measured.
    """

    def __init__(
        self,
        store: Store,
        timer: Timer | None = None,
        timeout_secs: float = 30,
        offline: bool = False,
        make_worker: Callable[[float], Worker] = Worker,
        farm: Farm | None = None,
    ) -> None:
        self.worker = make_worker(timeout_secs)
        self.offline = offline
        self.measured = 0
        self.store = store
        self._timer = timer or Timer()
        self._fingerprints: dict[Path, str] = {}
        self.machine = Target(self.worker.info.xla_version, cpu_model(), self.worker.info.cores)
        if offline:
            self.machine = _stored_machine(store, self.machine.xla_version)
        self._farm = farm if farm and farm.is_spread and not offline else None
        self._compiler = make_worker, timeout_secs
        self._cpus = [self.machine.cpu]
        if self._farm:
            self.machine = dataclasses.replace(self.machine, threads=self._farm.cores)
            self._learn_cpus(store.targets())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()

    def run(
        self, jobs: Mapping[Case, Callable[["Scorer"], R]], description: str
    ) -> Iterator[tuple[Case, R | CompilerError]]:
        """Yields each job's result, or the error that it met, once the store has what it measured.

        A job has to pickle, as on any Farm.
        """
        if not self._farm:
            for case, job in track(jobs.items(), description):
                yield case, _or_failure(job, self)
            return
        cases = []
        for case in jobs:
            if isinstance(fault := _or_failure(self._keys, case), CompilerError):
                yield case, fault
            else:
                cases.append(case)
        items = (
            (jobs[case], self._timer, *self._keys(case), self.store.rows(*self._all_keys(case)))
            for case in cases
        )
        outcomes = self._farm.run(_run_elsewhere, items, *self._compiler)
        for number, outcome in track(outcomes, description, len(cases)):
            if isinstance(outcome, CompilerError):
                yield cases[number], outcome
                continue
            result, target, rows = outcome
            self.store.add(rows)
            self._learn_cpus([target])
            yield cases[number], result

    def results(
        self, jobs: Mapping[Case, Callable[["Scorer"], R]], description: str
    ) -> dict[Case, R]:
        """The same, in the order of `jobs`. A case that fails is named, and left out."""
        found = {}
        for case, result in self.run(jobs, description):
            if isinstance(result, CompilerError):
                say(f"Skipping {case.name}: {result}")
            else:
                found[case] = result
        return {case: found[case] for case in jobs if case in found}

    def score_all(self, plans: Mapping[Case, Plan], description: str) -> dict[Case, Score]:
        jobs = {c: functools.partial(Scorer.score, case=c, plan=plan) for c, plan in plans.items()}
        found = dict(self.run(jobs, description))
        return {
            case: Score.failed(str(score)) if isinstance(score := found[case], Exception) else score
            for case in plans
        }

    def program(self, case: Case, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program. Raises if the plan fails."""
        built = self._remembered(
            "plans",
            case,
            ",".join(self.worker.info.canonical(plan)),
            lambda: {"program": self.worker.fingerprint_program(case.subject, plan)},
        )
        if "program" not in built:
            raise CompilerError(built.get("error", "the store has a damaged plan"))
        return built["program"]

    def score(self, case: Case, plan: Plan) -> Score:
        try:
            program = self.program(case, plan)
            if program == self.program(case, ()):
                return Score()
        except CompilerError as error:
            return Score.failed(str(error))
        return _score(
            self._remembered("programs", case, program, lambda: self._measure(case, plan))
        )

    def score_afresh(self, case: Case, plan: Plan, timer: Timer | None = None) -> Score:
        """Builds and measures the program again. The store is neither read nor written."""
        return _score(_or_error(lambda: self._measure(case, plan, timer)))

    def known(self, case: Case) -> dict[Plan, Score]:
        """Every plan whose score the store has, in canonical order."""
        targets, module = self._all_keys(case)
        each = (self._known_on(target, module) for target in reversed(targets))
        return {plan: score for scores in each for plan, score in scores.items()}

    def _known_on(self, target: Target, module: str) -> dict[Plan, Score]:
        plans, programs = (self.store.all(table, target, module) for table in ("plans", "programs"))
        scores: dict[Plan, Score] = {}
        for name, built in plans.items():
            plan = tuple(name.split(",")) if name else ()
            if built == plans.get("") and "program" in built:
                scores[plan] = Score()
            elif record := built if "error" in built else programs.get(built.get("program", "")):
                scores[plan] = _score(record)
        return scores

    def _measure(self, case: Case, plan: Plan, timer: Timer | None = None) -> Record:
        self.measured += 1
        return self.worker.measure(case.subject, plan, timer or self._timer)

    def _keys(self, case: Case) -> tuple[Target, str]:
        module = case.module
        if module.path not in self._fingerprints:
            fingerprint = module.fingerprint or self.worker.inspect(module.path).fingerprint
            self._fingerprints[module.path] = fingerprint
        target = dataclasses.replace(self.machine, threads=case.threads or self.machine.threads)
        return target, self._fingerprints[module.path] + module.arguments_digest

    def _all_keys(self, case: Case) -> tuple[list[Target], str]:
        target, module = self._keys(case)
        return [dataclasses.replace(target, cpu=cpu) for cpu in self._cpus], module

    def _learn_cpus(self, targets: Iterable[Target]) -> None:
        if self._farm and self._farm.is_remote:
            self._cpus = list(dict.fromkeys([*self._cpus, *(target.cpu for target in targets)]))

    def _remembered(
        self, table: str, case: Case, key: str, compute: Callable[[], Record]
    ) -> Record:
        keys = (table, *self._keys(case), key)
        record = self.store.get(*keys)
        if record is None:
            if self.offline:
                raise XlaMlError(f"{case.name} needs a measurement, but the scorer is offline")
            record = _or_error(compute)
            self.store.put(*keys, record)
        return record


def _run_elsewhere(
    worker: Worker, item: tuple[Callable[[Scorer], R], Timer, Target, str, list[Row]]
) -> tuple[R | CompilerError, Target, list[Row]]:
    job, timer, asked, module, known = item
    if worker.info.xla_version != asked.xla_version:
        raise XlaMlError(
            f"a worker has {worker.info.xla_version}, and this machine {asked.xla_version}; "
            "install the same xla-ml on every node"
        )
    with Store(None) as store:
        store.add(known)
        scorer = Scorer(store, timer, make_worker=lambda _: worker)
        result = _or_failure(job, scorer)
        target = dataclasses.replace(asked, cpu=scorer.machine.cpu)
        return result, target, list({*store.rows([target], module)} - {*known})


def _or_failure(function: Callable[[T], R], argument: T) -> R | CompilerError:
    try:
        return function(argument)
    except CompilerError as error:
        return error


def _or_error(compute: Callable[[], Record]) -> Record:
    try:
        return compute()
    except CompilerError as error:
        return {"error": str(error)}


def _score(record: Record) -> Score:
    if "error" in record:
        return Score.failed(record["error"])
    try:
        return Score.of(Measurement.from_json(record))
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise XlaMlError(
            f"the store has a damaged measurement ({error!r}); name another store"
        ) from None


def _stored_machine(store: Store, xla_version: str) -> Target:
    targets = [t for t, _ in store.targets().most_common() if t.xla_version == xla_version]
    if not targets:
        raise XlaMlError(
            f"there are no measurements of {xla_version} to work offline from; name an export "
            "with --measurements, or leave out --offline"
        )
    return max((t for t in targets if t.cpu == targets[0].cpu), key=lambda t: t.threads)
