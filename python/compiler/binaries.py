"""Finds the C++ programs, the configs, and the TensorFlow that the programs link to."""

import functools
import hashlib
import importlib.util
import os
import sys
from pathlib import Path

from xla_ml.errors import XlaMlError

TENSORFLOW_VERSION = "2.22.0"
TENSORFLOW_OPS = "libxla_ml_ops.so"
PYTHON_MODULE = "_sessions.so"
PARENT_VARIABLE = "XLA_ML_PARENT"

_PACKAGE = Path(__file__).resolve().parents[1]
REPOSITORY = _PACKAGE.parent
# A wheel holds what a checkout has in Bazel's output and beside the package.
_IS_WHEEL = (_PACKAGE / "native").is_dir()
CONFIGS = (_PACKAGE if _IS_WHEEL else REPOSITORY) / "compiler_opt_configs"


def find_binary(name: str) -> Path:
    """Looks in $XLA_ML_BIN if that is set, and else in the wheel or in Bazel's output."""
    built = REPOSITORY / "bazel-bin" / "xla_ml_pass"
    folder = os.environ.get("XLA_ML_BIN") or (_PACKAGE / "native" if _IS_WHEEL else built)
    path = Path(folder) / name
    if not path.exists():
        raise XlaMlError(f"{path} is not built; run `make build`")
    return path


def compiler_build() -> str:
    """Differs between builds of the compiler, whose rewrites may differ."""
    path = find_binary("hlo-ml-worker")
    return _digest(path, path.stat().st_mtime_ns)


@functools.cache
def _digest(path: Path, _: int) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def binary_environment() -> dict[str, str]:
    """The environment in which a C++ program finds TensorFlow's libraries."""
    paths = [str(find_tensorflow()), os.environ.get("LD_LIBRARY_PATH")]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}


def child_environment() -> dict[str, str]:
    """The same, for a program that has to end when this process does."""
    return {**binary_environment(), PARENT_VARIABLE: str(os.getpid())}


@functools.cache
def find_tensorflow() -> Path:
    """Its folder, without importing it. Another version would fail on some missing symbol."""
    remedy = f"install it with `pip install tensorflow=={TENSORFLOW_VERSION}`"
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise XlaMlError(f"xla-ml needs tensorflow {TENSORFLOW_VERSION}, and has none; {remedy}")
    folder = Path(spec.origin).parent
    names = ("tensorflow", "tensorflow_cpu", "tf_nightly")
    found = [path.stem for name in names for path in folder.parent.glob(f"{name}-*.dist-info")]
    if found != [f"tensorflow-{TENSORFLOW_VERSION}"]:
        installed = " and ".join(found).replace("-", " ") or "one of unknown version"
        raise XlaMlError(
            f"xla-ml needs tensorflow {TENSORFLOW_VERSION}, whose XLA it is built against, but "
            f"{folder.parent} has {installed}; {remedy}"
        )
    return folder


def run_hlo_opt_ml() -> None:
    """The installed command `hlo-opt-ml`: it becomes the C++ program."""
    try:
        binary = find_binary("hlo-opt-ml")
        os.execve(binary, [str(binary), *sys.argv[1:]], binary_environment())
    except (XlaMlError, OSError) as error:
        sys.exit(f"hlo-opt-ml: {error}")
