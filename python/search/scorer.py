"""Turns a plan into a measured score, measuring only what the store lacks."""

import dataclasses
import re
from collections.abc import Callable
from pathlib import Path
from typing import Self

from xla_ml.compiler.measurement import Measurement, Plan
from xla_ml.compiler.worker import Timer, Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.search.case import Case
from xla_ml.search.objective import Score
from xla_ml.search.store import Record, Store, Target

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
    from, and can only say what is `known`.
    """

    def __init__(
        self,
        store: Store,
        timer: Timer | None = None,
        timeout_secs: float = 30,
        offline: bool = False,
        make_worker: Callable[[float], Worker] = Worker,
    ) -> None:
        self.worker = make_worker(timeout_secs)
        self.offline = offline
        self.measured = 0
        self._store = store
        self._timer = timer or Timer()
        self._fingerprints: dict[Path, str] = {}
        self.machine = Target(self.worker.info.xla_version, cpu_model(), self.worker.info.cores)
        if offline:
            self.machine = _stored_machine(store, self.machine.xla_version)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.worker.close()

    def program(self, case: Case, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program. Raises if the plan fails."""
        built = self._remembered(
            "plans",
            case,
            ",".join(self.worker.info.canonical(plan)),
            lambda: {"program": self.worker.fingerprint_program(case.subject, plan)},
        )
        if "error" in built:
            raise CompilerError(built["error"])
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
        plans, programs = (
            self._store.all(table, *self._keys(case)) for table in ("plans", "programs")
        )
        scores: dict[Plan, Score] = {}
        for name, built in plans.items():
            plan = tuple(name.split(",")) if name else ()
            if built == plans.get("") and "program" in built:
                scores[plan] = Score()
            elif record := built if "error" in built else programs.get(built["program"]):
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

    def _remembered(
        self, table: str, case: Case, key: str, compute: Callable[[], Record]
    ) -> Record:
        keys = (table, *self._keys(case), key)
        record = self._store.get(*keys)
        if record is None:
            if self.offline:
                raise XlaMlError(f"{case.name} needs a measurement, but the scorer is offline")
            record = _or_error(compute)
            self._store.put(*keys, record)
        return record


def _or_error(compute: Callable[[], Record]) -> Record:
    try:
        return compute()
    except CompilerError as error:
        return {"error": str(error)}


def _score(record: Record) -> Score:
    if "error" in record:
        return Score.failed(record["error"])
    return Score.of(Measurement.from_json(record))


def _stored_machine(store: Store, xla_version: str) -> Target:
    targets = [t for t, _ in store.targets().most_common() if t.xla_version == xla_version]
    if not targets:
        raise XlaMlError(
            f"there are no measurements of {xla_version} to work offline from; name an export "
            "with --measurements, or leave out --offline"
        )
    return max((t for t in targets if t.cpu == targets[0].cpu), key=lambda t: t.threads)
