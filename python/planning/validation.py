"""Checks a plan's outputs against stock XLA's, on a call's real arguments."""

from collections.abc import Callable

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.arguments import Arguments
from xla_ml.errors import CompilerError
from xla_ml.planning.tuning import as_case

_TIMEOUT_SECS = 600


def why_invalid(
    hlo: bytes, arguments: Arguments, plan: Plan, make_worker: Callable[[float], Worker]
) -> str:
    """Empty if they agree. Both programs run in another process, on copies."""
    with as_case(hlo, arguments) as case, make_worker(_TIMEOUT_SECS) as worker:
        try:
            mismatch = worker.check(case.subject, plan).get("mismatch")
        except CompilerError as error:
            return f"its plan could not be validated: {error}".replace(f"{case.module.path}: ", "")
    return f"the actions {','.join(plan)} changed its result: {mismatch}" if mismatch else ""
