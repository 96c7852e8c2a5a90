"""Searches for a plan on a call's real arguments."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from xla_ml.compiler.arguments import Arguments, write_arguments
from xla_ml.compiler.messages import Plan
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.measure.case import Case, Module
from xla_ml.measure.objective import Objective
from xla_ml.runtime import cache
from xla_ml.runtime.fallback import Unsupported
from xla_ml.runtime.request import Request
from xla_ml.search.tuner import Tuned, tune


def search(
    hlo: bytes,
    arguments: Arguments,
    request: Request,
    forbidden: Plan,
    make_worker: Callable[[float], Worker],
    key_at_any_size: str,
) -> Tuned:
    """Candidates run in another process, on copies, so the caller's arguments stay as they are."""
    with _as_case(hlo, arguments, forbidden) as case:
        objective, earlier = Objective.named(request.objective), cache.plan_file(key_at_any_size)
        try:
            tuned = tune(
                case,
                request.tune_secs,
                objective,
                request.policy,
                make_worker=make_worker,
                earlier_plan=earlier if earlier.is_file() else None,
            )
        except CompilerError as error:
            raise Unsupported(f"it cannot be timed in another process: {error}") from None
    if tuned.interrupted:
        raise KeyboardInterrupt
    return tuned


@contextlib.contextmanager
def _as_case(hlo: bytes, arguments: Arguments, forbidden: Plan) -> Iterator[Case]:
    with tempfile.TemporaryDirectory(prefix="xla-ml-") as scratch:
        path = Path(scratch) / "program.pb"
        path.write_bytes(hlo)
        folder = write_arguments(path, arguments)
        yield Case(Module("program", path, "", "", arguments=folder, forbidden=forbidden))
