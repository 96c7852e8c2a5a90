"""Modules from JAX functions, and the built-in corpus."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import jax

from xla_ml.corpus.builder import Extracted
from xla_ml.corpus.programs import FAMILIES
from xla_ml.progress import track


def extract(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Returns the HloModuleProto that `jax.jit(function)` would compile for these arguments."""
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)
    return jitted.lower(*arguments).compiler_ir("hlo").as_serialized_hlo_module_proto()


def builtin_modules(module_filter: str | None = None) -> Iterator[Extracted]:
    """The built-in programs whose "family/variant" matches the regular expression."""
    for family, programs in track(FAMILIES.items(), "Lowering the built-in programs"):
        for program in programs():
            if re.search(module_filter or "", f"{family}/{program.variant}"):
                with jax.enable_x64(program.x64):
                    proto = extract(program.function, *program.arguments)
                yield Extracted(family, program.variant, proto)
