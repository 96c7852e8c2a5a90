"""Turns a plan into a measured speed-up, measuring only what the store lacks."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from xla_ml.compiler.measurement import Measurement, Plan
from xla_ml.compiler.worker import Timer, Worker
from xla_ml.corpus.manifest import Module
from xla_ml.errors import CompilerError
from xla_ml.search.store import Store

# What a plan scores if it crashes, hangs or gives a wrong result.
FAILED_SPEEDUP = 0.1


@dataclass(frozen=True)
class Score:
    speedup: float
    # The low end of the timer's interval.
    sure_speedup: float
    program: str = ""
    failure: str = ""


def cpu_model() -> str:
    # Virtual machines report a vague name, so the numbers go in too.
    cpuinfo = Path("/proc/cpuinfo").read_text()
    fields = re.findall(r"(?m)^(?:model name|cpu family|model)\s*: (.*)", cpuinfo)
    return " ".join(fields[:3])


class Scorer:
    """Measures one plan at a time, on all cores: run nothing else beside it."""

    def __init__(self, store_path: Path, timer: Timer | None = None, timeout_secs: float = 30):
        self.worker = Worker(timeout_secs)
        self.measured = 0
        self._timer = timer or Timer()
        info = self.worker.info
        self._store = Store(store_path, f"{info.xla_version}|{cpu_model()}|{self.worker.threads}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._store.close()
        self.worker.close()

    def score(self, module: Module, plan: Plan) -> Score:
        key = module.fingerprint or self.worker.inspect(module.path).fingerprint
        built = self._build(module, key, plan)
        if "error" in built:
            return Score(FAILED_SPEEDUP, FAILED_SPEEDUP, failure=built["error"])
        program = built["program"]
        if built == self._build(module, key, ()):
            return Score(1.0, 1.0, program)

        def measure() -> dict[str, Any]:
            self.measured += 1
            return self.worker.measure(module.path, plan, self._timer)

        record = self._remembered("programs", key, program, measure)
        if failure := record.get("error") or record.get("mismatch"):
            return Score(FAILED_SPEEDUP, FAILED_SPEEDUP, program, failure)
        measurement = Measurement.from_json(record)
        return Score(measurement.speedup, measurement.speedup_interval[0], program)

    def _build(self, module: Module, key: str, plan: Plan) -> dict[str, Any]:
        # Settings take effect together at the end, so their order does not matter.
        keys = self.worker.info.setting_keys
        name = ",".join(sorted(plan, key=lambda action: keys.get(action, "")))
        return self._remembered(
            "plans",
            key,
            name,
            lambda: {"program": self.worker.fingerprint_program(module.path, plan)},
        )

    def _remembered(
        self, table: str, module: str, key: str, compute: Callable[[], dict[str, Any]]
    ) -> dict[str, Any]:
        record = self._store.get(table, module, key)
        if record is None:
            try:
                record = compute()
            except CompilerError as error:
                record = {"error": str(error)}
            self._store.put(table, module, key, record)
        return record
