"""Runs stock XLA's program and ours in this process, and shares their time out among lines."""

import functools
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax

from xla_ml.compiler.messages import Timer
from xla_ml.jax import building, callbacks, internals, kernel_trace, stablehlo
from xla_ml.jax.internals import Compilation, FinishedRun
from xla_ml.measure import native
from xla_ml.measure.peak import peak_bytes
from xla_ml.runtime.fallback import Unsupported
from xla_ml.runtime.journal import Entry
from xla_ml.runtime.planner import Planner
from xla_ml.runtime.profile import Profile, Side
from xla_ml.runtime.request import Request
from xla_ml.runtime.source import Line, Lines

_TIMER = Timer(budget_secs=0.5, min_rounds=5, hopeless_speedup=0)
# A longer call is timed once.
_LONG_SECS = 1
# The profiler keeps an event for each launch of a kernel, and a loop can make millions a second.
_WINDOW_SECS, _MOST_EVENTS = 0.1, 1_000_000
_MOST_KEPT_BYTES = 1 << 30

_kept_bytes = 0


def keep_for_later(
    entry: Entry, compilation: Compilation, request: Request, buffers: Sequence[jax.Array]
) -> None:
    global _kept_bytes
    size = sum(buffer.nbytes for buffer in buffers)
    if entry.profile is None and _kept_bytes + size <= _MOST_KEPT_BYTES:
        _kept_bytes += size
        copies = jax.block_until_ready([*map(internals.copy_of, buffers)])
        entry.profile = functools.partial(profile, compilation, request, copies)


def profile(compilation: Compilation, request: Request, buffers: Sequence[jax.Array]) -> Profile:
    """The buffers stay as they are, and none of the user's callbacks is called."""
    building.require_cpu(compilation)
    building.require_repeatable(compilation, "running it again")
    planner, (located, line_of) = Planner(compilation, request), compilation.located()
    known = planner.known()
    needs_answers: list[bool] = []
    stand_ins = callbacks.silent(compilation.module, lambda: needs_answers.append(True))
    stock = located.build(callbacks=stand_ins)
    replayed = planner.replayed(located, known)
    ours, _ = building.build_planned(located, planner, replayed, stand_ins)
    donated = stablehlo.donated_parameters(compilation.module)

    def run(executable: Any) -> float:
        inputs = [internals.copy_of(b) if i in donated else b for i, b in enumerate(buffers)]
        jax.block_until_ready(inputs)
        start = time.perf_counter()
        FinishedRun(executable, inputs)
        return time.perf_counter() - start

    runs = [functools.partial(run, executable) for executable in (stock, ours)]
    try:
        secs = [each() for each in runs]
    except Exception:
        if needs_answers:
            raise Unsupported("it needs results from a callback, which would run again") from None
        raise
    if max(secs) < _LONG_SECS:
        secs = [timing.secs for timing in native.time_in_turns(runs, _TIMER)]
    sides, notes = [], {f"It has no plan, because {known.note}.": None} if known.note else {}
    for executable, each, total in zip((stock, ours), runs, secs, strict=True):
        trace, is_whole = bounded_trace(each, total)
        if not is_whole:
            notes[f"The lines' shares are from the first {_WINDOW_SECS} s of a call."] = None
        temp_bytes = peak_bytes(each, executable.get_compiled_memory_stats())
        sides.append(Side(total, temp_bytes, _by_line(trace, executable, line_of, total)))
    return Profile(compilation.name, known.plan, sides[0], sides[1], (*notes,))


def bounded_trace(run: Callable[[], float], secs: float) -> tuple[kernel_trace.Trace, bool]:
    """And whether it is of a whole run."""
    if secs > _WINDOW_SECS:
        thread = threading.Thread(target=run)

        def beginning() -> None:
            thread.start()
            thread.join(_WINDOW_SECS)

        window = kernel_trace.record(beginning)
        thread.join()
        if window.counts.total() * secs / _WINDOW_SECS > _MOST_EVENTS:
            return window, False
    return kernel_trace.record(run), True


def _by_line(
    trace: kernel_trace.Trace, executable: Any, line_of: Lines, total: float
) -> dict[Line | None, float]:
    """A kernel's time goes to the lines of its instructions, in equal parts."""
    found: dict[Line | None, float] = defaultdict(float)
    for secs, op_names in kernel_trace.kernels(trace, executable.hlo_modules()[0].to_string()):
        lines: list[Line | None] = [*filter(None, map(line_of, op_names))] or [None]
        for line in lines:
            found[line] += secs / len(lines)
    # Kernels overlap, and the profiler slows them.
    scale = total / (sum(found.values()) or 1)
    return {line: scale * secs for line, secs in found.items()}
