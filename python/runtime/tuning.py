"""Searches for a plan on a call's real arguments."""

import contextlib
from collections.abc import Callable, Iterator

from xla_ml.compiler.arguments import Arguments, write_arguments
from xla_ml.compiler.messages import Decider, Plan
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError
from xla_ml.files import ScratchFolder
from xla_ml.measure.case import Case, Module
from xla_ml.measure.objective import Objective
from xla_ml.runtime import cache
from xla_ml.runtime.fallback import Unsupported
from xla_ml.runtime.request import Request
from xla_ml.runtime.shared_worker import ask_compiler
from xla_ml.search.tuner import Tuned, tune


def search(
    name: str,
    hlo: bytes,
    arguments: Arguments,
    request: Request,
    forbidden: Plan,
    make_worker: Callable[[float], Worker],
) -> Tuned:
    """Candidates run in another process, on copies, so the caller's arguments stay as they are."""
    # A plan's steps find their sites by their keys, so another function of the same name costs
    # only one more candidate.
    at_any_size = cache.cache_key("plan", name, request.objective)
    with _as_case(hlo, arguments, forbidden) as case:
        objective, earlier = Objective.named(request.objective), cache.plan_file(at_any_size)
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
    if tuned.plan and not tuned.is_unmeasured:
        saved = ask_compiler(hlo, lambda worker, path: worker.decide(path, Decider(tuned.plan)))
        cache.store_plan_file(at_any_size, saved.plan_file)
    return tuned


@contextlib.contextmanager
def _as_case(hlo: bytes, arguments: Arguments, forbidden: Plan) -> Iterator[Case]:
    with ScratchFolder() as folder:
        path = folder / "program.pb"
        path.write_bytes(hlo)
        written = write_arguments(path, arguments)
        yield Case(Module("program", path, "", "", arguments=written, forbidden=forbidden))
