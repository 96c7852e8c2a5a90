"""Applies a plan to each program of ours that JAX compiles."""

from collections.abc import Callable
from typing import Any

import jax

from xla_ml.jax import callbacks, internals, self_check
from xla_ml.jax.first_call import compile_checked
from xla_ml.jax.internals import Compilation
from xla_ml.runtime.explanation import Explanation, explain_fallback
from xla_ml.runtime.fallback import Unsupported, is_switched_off, reason_of, warn_once
from xla_ml.runtime.planner import Planner
from xla_ml.runtime.request import Request

_EXPLAIN = "explain "

# What to do with the programs of plain `jax.jit`. `xla-ml optimize` and `xla-ml corpus` set it.
_handle_unmarked: Callable[[Compilation], Any] = Compilation.finish
# Why a plan is not in use in this process, by the planner's key, `validate` and the plan.
_given_up: dict[tuple[str, bool, tuple[str, ...]], str] = {}


class _Explained(Exception):
    """Carries an explanation out of JAX, which then compiles and remembers nothing."""


def install(handle_unmarked: Callable[[Compilation], Any] | None = None) -> str:
    """Returns why our hooks do not fit this JAX, which is then left as it was."""
    global _handle_unmarked
    if fault := self_check.version_fault():
        return fault
    try:
        internals.top_level_test()
        internals.intercept(_handle)
    except Exception as error:
        return self_check.hook_fault(error)
    _handle_unmarked = handle_unmarked or _handle_unmarked
    return ""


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
    name, is_marked = compilation.name, bool(compilation.marker)
    key = None

    def give_up(reason: str) -> None:
        if key:
            _given_up[key] = reason
        # A whole script has hundreds of programs, and needs to hear each reason once.
        topic = (name, reason) if is_marked else reason
        warn_once(f"{name} runs as under jax.jit, because {reason}", topic)

    try:
        planner = _planner(compilation, request)
        rewritten = planner.plan()
        key = planner.key, request.validate, rewritten.plan
        _given_up.pop(key, None)
        if request.validate and (rewritten.module or rewritten.compile_options):
            _require_repeatable(compilation)
            return compile_checked(compilation, rewritten, give_up)
        return compilation.finish(rewritten.module, rewritten.compile_options)
    # No fault of ours, however unforeseen, may stop a program that JAX can run.
    except Exception as error:
        reason = reason_of(error)
    # First, so that a program which JAX cannot compile either gives JAX's own error.
    executable = compilation.finish()
    give_up(reason)
    return executable


def _handle(compilation: Compilation) -> Any:
    if not compilation.marker:
        return _handle_unmarked(compilation)
    request = Request.parse(compilation.marker.removeprefix(_EXPLAIN))
    if not compilation.marker.startswith(_EXPLAIN):
        return optimize(compilation, request)
    try:
        text = _explain(compilation, request)
    except Exception as error:
        text = explain_fallback(compilation.name, reason_of(error))
    raise _Explained(text)


def _explain(compilation: Compilation, request: Request) -> Explanation:
    planner = _planner(compilation, request)
    explanation = planner.explain()
    if request.validate and explanation.plan:
        _require_repeatable(compilation)
    if reason := _given_up.get((planner.key, request.validate, explanation.plan)):
        raise Unsupported(reason)
    return explanation


def _require_repeatable(compilation: Compilation) -> None:
    if compilation.has_effects and not callbacks.can_record_effects(compilation.module):
        raise Unsupported(
            "validating its plan would repeat a `buffer_callback` or a library's effect"
        )


def _planner(compilation: Compilation, request: Request) -> Planner:
    if compilation.platform != "cpu":
        raise Unsupported(f"it is for {compilation.platform}, and only the CPU is optimised")
    if compilation.device_count > 1:
        raise Unsupported(f"it is sharded over {compilation.device_count} devices")
    return Planner(compilation, request)
