"""Giving way to stock XLA."""

import os
import re
import sys
import warnings
from collections.abc import Hashable
from pathlib import Path

SWITCH = "XLA_ML_DISABLE"

_OUR_FOLDER = str(Path(__file__).parents[1])
_warned: set[Hashable] = set()


class FallbackWarning(UserWarning):
    """A program gets less than was asked for. Its results are still right."""


class Unsupported(Exception):
    """The message says why a program has to go to stock XLA."""


class NoArguments(Unsupported):
    """The program is safe to run, but is compiled before any call."""


def is_switched_off() -> bool:
    return os.environ.get(SWITCH, "").strip().lower() not in ("", "0", "false", "no", "off")


def warn_once(message: str, topic: Hashable) -> None:
    """Points at the user's own call, past our frames and the libraries'."""
    if topic in _warned:
        return
    _warned.add(topic)
    level, frame = 1, sys._getframe()
    while frame.f_back and _is_library(frame.f_code.co_filename):
        level, frame = level + 1, frame.f_back
    warnings.warn(f"xla-ml: {message}", FallbackWarning, stacklevel=level)


def _is_library(path: str) -> bool:
    return path.startswith(_OUR_FOLDER) or "-packages/" in path or path.endswith("contextlib.py")


def reason_of(error: Exception) -> str:
    if isinstance(error, Unsupported):
        return str(error)
    text = re.sub(r"\S*/program\.pb: ", "", str(error).strip())
    return f"optimising it failed: {text[:500] or type(error).__name__}"
