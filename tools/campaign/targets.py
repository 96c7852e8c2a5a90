"""What plans are tried on: a module from a file, or a generated program in one of two runtimes."""

import contextlib
import os
import resource
import shlex
import sys
from pathlib import Path
from random import Random

from trials import AGREES, STOCK_WRONG, UNSTABLE, WRONG, Trial

from xla_ml.compiler.arguments import folder_of
from xla_ml.compiler.messages import Measure, Plan, Subject
from xla_ml.compiler.process import Process
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError

# `xla_ml.jax.jit` in jaxlib, and our own XLA.
RUNTIMES = JAX, XLA = "jax", "xla"

_FOLDER = Path(__file__).parent
_MOST_BYTES = 5 << 30


def draw_threads(draw: Random) -> int:
    """How XLA splits kernels depends on it."""
    return draw.choice([1, 2, 2, 8])


def make_judge() -> Process:
    limit = resource.getrlimit(resource.RLIMIT_DATA)[0]
    most = _MOST_BYTES if limit == resource.RLIM_INFINITY else min(limit, _MOST_BYTES)
    command = [sys.executable, str(_FOLDER / "judge.py"), str(os.getpid()), str(most)]
    return Process(lambda: (command, {**os.environ, "JAX_PLATFORMS": "cpu"}))


class Loose:
    """A module that was not written for the oracle, and so gets the check of `--validate`."""

    def __init__(self, worker: Worker, subject: Subject) -> None:
        self.subject, self._worker = subject, worker

    def prepare(self) -> None:
        self._worker.measure(self.subject, ())

    def judge(self, plan: Plan, policy: str) -> Trial:
        checked = self._worker.measure(self.subject, plan)
        detail = checked.mismatch
        outcome = UNSTABLE if checked.stock_is_unstable else WRONG if detail else AGREES
        with contextlib.suppress(CompilerError):
            interpreted = Measure(self.subject, plan, interprets=True)
            if outcome == WRONG and self._worker.ask(interpreted).stock_is_wrong:
                outcome = STOCK_WRONG
        return Trial(outcome, plan, detail)

    def command(self, plan: Plan) -> str:
        subject = self.subject
        flags = [f"--actions={','.join(plan)}", f"--threads={subject.threads}", "--validate"]
        flags += [f"--arguments={subject.arguments}"] if subject.arguments else []
        return shlex.join(["hlo-opt-ml", str(subject.path), *flags])


class Generated:
    """A program that `judge` makes from its seed, and holds to the oracle."""

    def __init__(
        self, judge: Process, timeout_secs: float, runtime: str, seed: int, output: Path
    ) -> None:
        self._judge, self._timeout_secs = judge, timeout_secs
        self._runtime, self._seed, self._output = runtime, seed, output
        path = output / "programs" / f"{runtime}-{seed}.pb"
        threads = None if runtime == JAX else draw_threads(Random(f"threads {seed}"))
        self.subject = Subject(path, threads, folder_of(path))
        self._request = {"program": [runtime, seed, str(path), threads]}

    def prepare(self) -> None:
        self._judge.ask(self._request, self._timeout_secs)

    def judge(self, plan: Plan, policy: str) -> Trial:
        source = policy if policy and self._runtime == JAX else plan
        answer = self._judge.ask({**self._request, "plan": source}, self._timeout_secs)
        outcome = WRONG if answer["mismatch"] else AGREES
        return Trial(outcome, tuple(answer["plan"]), answer["mismatch"])

    def command(self, plan: Plan) -> str:
        flags = [f"--output_dir={self._output}", f"--runtimes={self._runtime}"]
        flags += [f"--program={self._seed}", f"--actions={','.join(plan)}"]
        return shlex.join(["python", os.path.relpath(_FOLDER), *flags])
