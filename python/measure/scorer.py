"""Turns a plan into a measured score, measuring only what the store lacks."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from xla_ml.compiler.binaries import compiler_build
from xla_ml.compiler.codec import decode
from xla_ml.compiler.messages import Measurement, Plan, Timer
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Score
from xla_ml.measure.store import Record, Store, Target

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

    A measurement belongs to the program that was timed. A plan gets it only if this build of the
    compiler makes that very program of the plan.

    An `offline` scorer measures nothing. It stands for the machine that most of the store comes
    from. One with a spread `farm` stands for that farm's workers, and knows what any of them
    measured.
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
        self.store, self.timer, self.offline = store, timer or Timer(), offline
        self.make_worker, self.timeout_secs = make_worker, timeout_secs
        self._closing = ExitStack()
        self.worker = self._closing.enter_context(make_worker(timeout_secs))
        self.farm = farm or self._closing.enter_context(Farm(timeout_secs=timeout_secs))
        self.measured = 0
        self._build = compiler_build()
        self._fingerprints: dict[Path, str] = {}
        self.machine = Target(self.worker.info.xla_version, cpu_model(), self.farm.cores)
        if offline:
            self.machine = _stored_machine(store, self.machine.xla_version)
        self._cpus = [self.machine.cpu]
        if self.farm.is_remote and not offline:
            self.learn_cpus(store.targets())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def program(self, case: Case, plan: Plan) -> str:
        """Plans with the same fingerprint build the same program. Raises if the plan fails."""
        target, module = self.keys(case)
        keys = target, f"{module}/{self._build}", ",".join(self.worker.info.canonical(plan))
        if (built := self.store.get("plans", *keys)) is None:
            built = _lowered(self.worker, case, plan)
            self.store.put("plans", *keys, built)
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
        keys = *self.keys(case), program
        if (record := self.store.get("programs", *keys)) is None:
            if self.offline:
                raise XlaMlError(f"{case.name} needs a measurement, but the scorer is offline")
            record = self._measure(case, plan, self.timer)
            self.store.put("programs", *keys, record)
        return _score(record)

    def score_afresh(self, case: Case, plan: Plan, timer: Timer | None = None) -> Score:
        """Builds and measures the program again. The store is neither read nor written."""
        return _score(self._measure(case, plan, timer or self.timer))

    def known(self, case: Case) -> dict[Plan, Score]:
        """Every plan that was tried and whose program the store has, in canonical order."""
        each = (self._known_on(target, case) for target in reversed(self.targets(case)))
        return {plan: score for scores in each for plan, score in scores.items()}

    def keys(self, case: Case) -> tuple[Target, str]:
        module = case.module
        if module.path not in self._fingerprints:
            fingerprint = module.fingerprint or self.worker.inspect(module.path).fingerprint
            self._fingerprints[module.path] = fingerprint
        target = dataclasses.replace(self.machine, threads=case.threads or self.machine.threads)
        return target, self._fingerprints[module.path] + module.arguments_digest

    def targets(self, case: Case) -> list[Target]:
        return [dataclasses.replace(self.keys(case)[0], cpu=cpu) for cpu in self._cpus]

    def learn_cpus(self, targets: Iterable[Target]) -> None:
        self._cpus = list(dict.fromkeys([*self._cpus, *(target.cpu for target in targets)]))

    def _known_on(self, target: Target, case: Case) -> dict[Plan, Score]:
        module = self.keys(case)[1]
        plans = self._built_now(target, module, dataclasses.replace(case, threads=target.threads))
        programs = self.store.all("programs", target, module)
        scores: dict[Plan, Score] = {}
        for name, built in plans.items():
            if built == plans.get("") and "program" in built:
                scores[_plan(name)] = Score()
            elif record := built if "error" in built else programs.get(built.get("program", "")):
                scores[_plan(name)] = _score(record)
        return scores

    def _built_now(self, target: Target, module: str, case: Case) -> dict[str, Record]:
        """What each plan that any build tried builds with this one. Lowering measures nothing."""
        ours = target, f"{module}/{self._build}"
        tried = {name for name, _ in self.store.plans_of_any_build(target, module)}
        stale = sorted(tried - self.store.all("plans", *ours).keys())
        lowered = self.farm.map_here(lambda worker, n: _lowered(worker, case, _plan(n)), stale)
        for name, built in zip(stale, lowered, strict=True):
            assert not isinstance(built, CompilerError)
            self.store.put("plans", *ours, name, built)
        return self.store.all("plans", *ours)

    def _measure(self, case: Case, plan: Plan, timer: Timer) -> Record:
        self.measured += 1
        try:
            return dataclasses.asdict(self.worker.measure(case.subject, plan, timer))
        except CompilerError as error:
            return {"error": str(error)}


def _plan(name: str) -> Plan:
    return tuple(name.split(",")) if name else ()


def _lowered(worker: Worker, case: Case, plan: Plan) -> Record:
    try:
        return {"program": worker.fingerprint_program(case.subject, plan)}
    except CompilerError as error:
        return {"error": str(error)}


def _score(record: Record) -> Score:
    if "error" in record:
        return Score.failed(record["error"])
    try:
        return Score.of(decode(Measurement, record))
    except (TypeError, ValueError, ArithmeticError) as error:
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
