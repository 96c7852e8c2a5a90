"""Sends every program of a script through us. Import JAX first."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from xla_ml.compiler.arguments import write_arguments
from xla_ml.files import write_bytes
from xla_ml.jax import compiling, internals, self_check, stablehlo
from xla_ml.runtime.fallback import Unsupported, is_switched_off, warn_once
from xla_ml.runtime.request import Request

_LEAST_OPERATIONS_TO_TUNE = 20


def optimize_all(request: str) -> None:
    if not is_switched_off():
        _install(functools.partial(_optimize, request=Request.parse(request)))


def _optimize(compilation: internals.Compilation, request: Request) -> Any:
    # JAX compiles each operation outside `jit` too, and those cannot repay a search.
    if request.tune_secs and compilation.operations < _LEAST_OPERATIONS_TO_TUNE:
        request = dataclasses.replace(request, tune_secs=0.0)
    return compiling.optimize(compilation, request)


def collect_all(folder: str, keep_arguments: bool) -> None:
    """Saves each program in `folder`, as an HloModuleProto with its first call's arguments."""
    numbers = itertools.count()

    def collect(compilation: internals.Compilation) -> Any:
        if compilation.device_count == 1:
            name = re.sub(r"\W+", "_", compilation.name)[:80]
            path = Path(folder) / f"{name}_{next(numbers)}.pb"
            with contextlib.suppress(Unsupported):
                write_arguments(path, compilation.arguments() if keep_arguments else {})
            # Not `hlo()`: only JAX can run the operations that it carries as text.
            computation = stablehlo.as_computation(compilation.module)
            write_bytes(path, computation.as_serialized_hlo_module_proto())
        return compilation.finish()

    _install(collect)


def _install(handle: Callable[[internals.Compilation], Any]) -> None:
    def checked(compilation: internals.Compilation) -> Any:
        return handle(compilation) if _accept(self_check.trial_fault()) else compilation.finish()

    _accept(compiling.install(checked))


def _accept(fault: str) -> bool:
    if fault:
        warn_once(f"the script runs as it is, because {fault}", topic=fault)
    return not fault
