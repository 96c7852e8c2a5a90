"""Measures a function's module in another process. Our own XLA has no profiler, so not by line."""

from collections.abc import Callable

from xla_ml.compiler.arguments import write_arguments
from xla_ml.compiler.messages import Subject, Timer
from xla_ml.compiler.trials import Rewritten
from xla_ml.compiler.worker import Worker
from xla_ml.files import ScratchFolder
from xla_ml.runtime.profile import Profile, Side
from xla_ml.tensorflow.lowering import Lowered

_TIMER = Timer(budget_secs=0.5, hopeless_speedup=0)
_TIMEOUT_SECS = 600


def profile_later(lowered: Lowered, rewritten: Rewritten) -> Callable[[], Profile]:
    """It copies the arguments and the variables now."""
    name, hlo, arguments = lowered.name, lowered.hlo(), lowered.arguments()

    def profile() -> Profile:
        with (
            ScratchFolder() as folder,
            Worker(_TIMEOUT_SECS) as worker,
        ):
            path = folder / "program.pb"
            path.write_bytes(hlo)
            subject = Subject(path, arguments=write_arguments(path, arguments))
            found = worker.measure(subject, rewritten.plan, _TIMER)
        stock, ours = (Side(x.time_secs, x.temp_bytes) for x in (found.stock, found.optimized))
        return Profile(name, rewritten.plan, stock, ours, ("TensorFlow gives no time by line.",))

    return profile
