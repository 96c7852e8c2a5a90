"""Runs a user's script as `python SCRIPT` would, and calls a hook of ours once it imports JAX.

JAX is not imported any sooner, because scripts set its environment variables first.
"""

import importlib
import json
import os
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from xla_ml.compiler.binaries import PARENT_VARIABLE
from xla_ml.compiler.process import die_with
from xla_ml.errors import XlaMlError
from xla_ml.extras import require
from xla_ml.imports import after_import


def command(hook: str, hook_arguments: Sequence[Any], script: Sequence[str]) -> list[str]:
    """`hook` names a function of xla_ml.jax.script. `script` is a path, then its arguments."""
    if not os.path.exists(script[0]):
        raise XlaMlError(f"{script[0]} does not exist; name a Python script")
    require("jax", "running a script")
    # -P keeps the current folder off the path, as it is for a script.
    return [sys.executable, "-P", "-m", __name__, json.dumps([hook, *hook_arguments]), *script]


def _main() -> None:
    if parent := os.environ.pop(PARENT_VARIABLE, None):
        die_with(int(parent))
    call, *sys.argv = sys.argv[1:]
    hook, *arguments = json.loads(call)
    after_import(
        "jax", lambda: getattr(importlib.import_module("xla_ml.jax.script"), hook)(*arguments)
    )
    script = Path(sys.argv[0])
    if script.is_file():
        sys.path.insert(0, str(script.resolve().parent))
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    _main()
