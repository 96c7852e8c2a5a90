"""The child process that runs generated programs, so that the campaign outlives a crash or a hang.

It answers each line of JSON with another. A request names a program, and may have a plan to judge.
"""

import functools
import resource
import sys
from pathlib import Path
from typing import Any

import runtimes
from oracle import Oracle
from programs import make_program

from xla_ml.compiler.messages import Subject
from xla_ml.compiler.process import die_with, serve
from xla_ml.compiler.worker import Worker


class _Judge:
    """Holds one program, with stock XLA's results."""

    def __init__(self, worker: Worker, runtime: str, seed: int, path: str, threads: int) -> None:
        self._worker, self._is_jax = worker, runtime == "jax"
        self._program = program = make_program(seed, in_jax=self._is_jax)
        self._subject = Subject(Path(path), threads, runtimes.save(program, Path(path)))
        if self._is_jax:
            stock = runtimes.run_stock_jax(program)
        else:
            stock = runtimes.run_in_xla(worker, program, self._subject, ())
        self._oracle = Oracle(program, stock)

    def judge(self, source: Any) -> dict[str, Any]:
        source = source if isinstance(source, str) else tuple(source)
        if self._is_jax:
            outputs, source = runtimes.run_in_jax(self._program, source)
        else:
            outputs = runtimes.run_in_xla(self._worker, self._program, self._subject, source)
        mismatch = self._oracle.mismatch(outputs)
        if mismatch and self._program.options:
            mismatch += f", under {self._program.options}"
        return {"plan": source, "mismatch": mismatch}


def main(parent: int, most_bytes: int) -> None:
    die_with(parent)
    resource.setrlimit(resource.RLIMIT_DATA, (most_bytes, most_bytes))
    with Worker(embedded=True) as worker:
        judge_of = functools.lru_cache(1)(functools.partial(_Judge, worker))

        def answer(request: dict[str, Any]) -> dict[str, Any]:
            judge = judge_of(*request["program"])
            return judge.judge(request["plan"]) if "plan" in request else {}

        serve(answer)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
