"""Applies a plan to each program of ours that JAX compiles."""

from collections.abc import Callable
from typing import Any

import jax

from xla_ml.jax import internals
from xla_ml.jax.internals import Compilation
from xla_ml.planning.explanation import Explanation, explain_fallback
from xla_ml.planning.fallback import Unsupported, is_switched_off, reason_of, warn_once
from xla_ml.planning.planner import Planner
from xla_ml.planning.request import Request

_EXPLAIN = "explain "

# What to do with the programs of plain `jax.jit`. `xla-ml optimize` and `xla-ml corpus` set it.
_handle_unmarked: Callable[[Compilation], Any] = Compilation.finish


class _Explained(Exception):
    """Carries an explanation out of JAX, which then compiles and remembers nothing."""


def install(handle_unmarked: Callable[[Compilation], Any] | None = None) -> None:
    global _handle_unmarked
    _handle_unmarked = handle_unmarked or _handle_unmarked
    internals.intercept(_handle)


def explain(lowered: jax.stages.Lowered, request: Request) -> Explanation:
    try:
        lowered.compile({internals.MARKER: f"{_EXPLAIN}{request}"})
    except _Explained as explained:
        return explained.args[0]
    raise AssertionError("JAX compiled the program without asking us")


def optimize(compilation: Compilation, request: Request) -> Any:
    """Returns the executable: ours, or else stock XLA's with a warning."""
    if is_switched_off():
        return compilation.finish()
    try:
        rewritten = _planner(compilation, request).plan()
        return compilation.finish(rewritten.module, rewritten.compile_options)
    # No fault of ours, however unforeseen, may stop a program that JAX can run.
    except Exception as error:
        reason = reason_of(error)
    # First, so that a program which JAX cannot compile either gives JAX's own error.
    executable = compilation.finish()
    # A whole script has hundreds of programs, and needs to hear each reason once.
    topic = (compilation.name, reason) if compilation.marker else reason
    warn_once(f"{compilation.name} runs as under jax.jit, because {reason}", topic)
    return executable


def _handle(compilation: Compilation) -> Any:
    if not compilation.marker:
        return _handle_unmarked(compilation)
    request = Request.parse(compilation.marker.removeprefix(_EXPLAIN))
    if not compilation.marker.startswith(_EXPLAIN):
        return optimize(compilation, request)
    try:
        text = _planner(compilation, request).explain()
    except Exception as error:
        text = explain_fallback(compilation.name, reason_of(error))
    raise _Explained(text)


def _planner(compilation: Compilation, request: Request) -> Planner:
    if compilation.platform != "cpu":
        raise Unsupported(f"it is for {compilation.platform}, and only the CPU is optimised")
    if compilation.device_count > 1:
        raise Unsupported(f"it is sharded over {compilation.device_count} devices")
    return Planner(compilation, request)
