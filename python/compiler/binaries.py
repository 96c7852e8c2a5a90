"""Finds the C++ programs."""

import os
from pathlib import Path

from xla_ml.errors import XlaMlError

REPOSITORY = Path(__file__).resolve().parents[2]


def find_binary(name: str) -> Path:
    """Looks in $XLA_ML_BIN if that is set, and else in Bazel's output."""
    folder = os.environ.get("XLA_ML_BIN") or REPOSITORY / "bazel-bin" / "xla_ml_pass"
    path = Path(folder) / name
    if not path.exists():
        raise XlaMlError(f"{path} is not built; run `make build`")
    return path
