"""MLGO for XLA: learned policies that choose the compiler's passes."""

import importlib
from types import ModuleType

from xla_ml.imports import after_import

# `gymnasium.make("xla_ml:xla-v0")` imports this package, and then expects to find it.
after_import("gymnasium", lambda: importlib.import_module("xla_ml.env.registration").register())


def __getattr__(name: str) -> ModuleType:
    """`xla_ml.jax` and `xla_ml.tensorflow` load their framework, so they wait until used."""
    if name in ("jax", "tensorflow"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
