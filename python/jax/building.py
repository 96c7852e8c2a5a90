"""Makes one program's executable: from the cache, with little effort, or with a plan."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import jax

from xla_ml.compiler.trials import Rewritten
from xla_ml.jax import callbacks, effort, executables, xla_hooks
from xla_ml.jax.first_call import compile_checked
from xla_ml.jax.internals import Compilation
from xla_ml.jax.work import count_work
from xla_ml.runtime.fallback import Unsupported, reason_of, warn_once
from xla_ml.runtime.journal import Entry
from xla_ml.runtime.planner import Planner
from xla_ml.runtime.request import Request
from xla_ml.runtime.shared_worker import start_compiler

# JAX compiles each operation outside `jit` too, and those cannot repay a search.
_LEAST_OPERATIONS_TO_TUNE = 20

# Why a plan is not in use in this process, by the planner's key, `validate` and the plan.
given_up: dict[tuple[str, bool, tuple[str, ...]], str] = {}


class Builder:
    """A program of `xla_ml.jax.jit` always gets a plan, and any other if it is worth one."""

    def __init__(self, compilation: Compilation, request: Request) -> None:
        self._compilation, self._is_marked = compilation, bool(compilation.marker)
        self.request, self.entry = request, Entry(compilation.name, compilation.users_source)
        self._plan_key: tuple[str, bool, tuple[str, ...]] | None = None
        self._warnings: list[str] = []
        self._is_final = not request.validate

    def executable(self) -> Any:
        compilation, entry = self._compilation, self.entry
        require_cpu(compilation)
        model = "" if self._is_marked else effort.shipped_model()
        key = executables.key_of(compilation, str(self.request), model) if self._is_final else ""
        if key and (found := executables.load(compilation, key)):
            executable, (entry.plan, entry.reason, entry.run_secs, warnings) = found
            entry.is_cached = True
            for message in warnings:
                warn_once(message, topic=message)
            return executable
        start_compiler()
        start = time.perf_counter()
        executable = self._planned(None) if self._is_marked else self._weighed()
        if key and self._is_final:
            notes = entry.plan, entry.reason, entry.run_secs, self._warnings
            executables.store(compilation, key, executable, time.perf_counter() - start, notes)
        return executable

    def give_up(self, reason: str) -> None:
        name, self.entry.reason = self.entry.name, reason
        if self._plan_key:
            given_up[self._plan_key] = reason
        # A whole script has hundreds of programs, and needs to hear each reason once.
        topic = (name, reason) if self._is_marked else reason
        warn_once(f"{name} runs as under jax.jit, because {reason}", topic)

    def _weighed(self) -> Any:
        compilation, request, entry = self._compilation, self.request, self.entry
        work = count_work(compilation.module)
        forecast = effort.Forecast.of(work, compilation.is_operation)
        entry.run_secs = forecast.run
        if request.tune_secs and work.operations.total() >= _LEAST_OPERATIONS_TO_TUNE:
            return self._planned(None)
        self.request = dataclasses.replace(request, tune_secs=0.0)
        # Both promise stock XLA's results, or a comparison with them.
        is_bound = request.validate or request.policy == "default"
        facts = compilation.name, compilation.is_operation, compilation.option_names
        allows_less = not is_bound and effort.allows_less(work, *facts)
        chosen = forecast.choose(effort.lesser_efforts() if allows_less else ())
        if chosen == effort.PLAN:
            return self._planned(forecast if request.objective == "runtime" else None)
        if chosen == effort.STOCK:
            return compilation.build()
        entry.is_compiled_quickly = True
        entry.saved_secs = forecast.compilation(effort.STOCK) - forecast.compilation(chosen)
        return compilation.build(options=compilation.options_with(effort.lesser_efforts()[chosen]))

    def _planned(self, forecast: effort.Forecast | None) -> Any:
        """With a `forecast`, the plan has to earn its compilation back."""
        compilation, request, entry = self._compilation, self.request, self.entry
        planner = Planner(compilation, request)
        rewritten = planner.plan()
        self._plan_key = planner.key, request.validate, rewritten.plan
        given_up.pop(self._plan_key, None)
        self._warnings = planner.warnings(rewritten)
        # A search that could not run now may run next time.
        self._is_final &= bool(rewritten.gain) or not request.tune_secs
        entry.plan, entry.reason = rewritten.plan, rewritten.note
        if forecast and rewritten.plan and not forecast.is_repaid(rewritten.instructions):
            entry.reason = "compiling its plan would take longer than that is estimated to save"
            return compilation.build()

        def build(stand_ins: Sequence[callbacks.Callback] = ()) -> Any:
            executable, is_whole = build_planned(compilation, planner, rewritten, stand_ins)
            # A fault may pass, as a full disk does, so what was built despite it is not kept.
            self._is_final &= is_whole
            return executable

        if request.validate and (rewritten.plan or rewritten.wants_kernels):
            require_repeatable(compilation)
            return compile_checked(compilation, build, self.give_up)
        return build()


def build_planned(
    compilation: Compilation,
    planner: Planner,
    rewritten: Rewritten,
    stand_ins: Sequence[callbacks.Callback],
) -> tuple[Any, bool]:
    """The executable, and whether it got the plan's order of kernels too."""
    faults: list[str] = []

    def reorder(lowered: bytes) -> bytes | None:
        try:
            reordered = planner.order(rewritten, lowered)
        # The rest of the plan does not depend on it.
        except Exception as error:
            faults.append(reason_of(error))
            return None
        return reordered[0] if reordered else None

    hook = reorder if rewritten.wants_kernels and xla_hooks.are_available() else None
    executable = compilation.build(rewritten.module, rewritten.compile_options, stand_ins, hook)
    for fault in faults:
        message = f"{compilation.name} keeps XLA's order of kernels, because {fault}"
        warn_once(message, topic=message)
    return executable, not faults


def require_repeatable(compilation: Compilation, purpose: str = "validating its plan") -> None:
    if compilation.has_effects and not callbacks.can_record_effects(compilation.module):
        raise Unsupported(f"{purpose} would repeat a `buffer_callback` or a library's effect")


def require_cpu(compilation: Compilation) -> None:
    if compilation.platform != "cpu":
        raise Unsupported(f"it is for {compilation.platform}, and only the CPU is optimised")
    if not compilation.devices.is_fully_addressable:
        raise Unsupported(f"it runs in {jax.process_count()} processes")
