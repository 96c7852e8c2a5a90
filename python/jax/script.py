"""Sends every program of a script through us. Import JAX first."""

import contextlib
import dataclasses
import functools
import itertools
import re
from pathlib import Path
from typing import Any

from xla_ml.corpus.arguments import write_arguments
from xla_ml.files import write_bytes
from xla_ml.jax import compiling, internals
from xla_ml.planning.fallback import Unsupported, is_switched_off, warn_once
from xla_ml.planning.request import Request

_LEAST_OPERATIONS_TO_TUNE = 20


def optimize_all(request: str) -> None:
    if not is_switched_off() and _is_supported():
        compiling.install(functools.partial(_optimize, request=Request.parse(request)))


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
            write_bytes(path, compilation.hlo())
        return compilation.finish()

    if _is_supported():
        compiling.install(collect)


def _is_supported() -> bool:
    if fault := internals.version_fault():
        warn_once(f"the script runs as it is, because {fault}", topic=fault)
    return not fault
