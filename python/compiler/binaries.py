"""Finds the C++ programs, the libraries that they load, and the configs."""

import functools
import hashlib
import importlib.util
import os
import sys
from pathlib import Path

from xla_ml.errors import XlaMlError
from xla_ml.extras import how_to_install

# Its patch releases keep the interface that we are built against.
TENSORFLOW_SERIES = "2.22"
TENSORFLOW_OPS = "libxla_ml_ops.so"
PYTHON_MODULE = "_sessions.so"
PARENT_VARIABLE = "XLA_ML_PARENT"
_XLA = "libtensorflow_framework.so.2"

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


def binary_environment(binary: Path, tensorflow: Path | None = None) -> dict[str, str]:
    """The wheel has XLA beside its programs, but a policy's folder needs `tensorflow`'s copy."""
    has_xla = binary.with_name(_XLA).exists()
    libraries = tensorflow or (binary.parent if has_xla else find_tensorflow(str(binary)))
    paths = [str(libraries), os.environ.get("LD_LIBRARY_PATH")]
    return {**os.environ, "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths))}


def child_environment(binary: Path, tensorflow: Path | None = None) -> dict[str, str]:
    """The same, for a program that has to end when this process does."""
    return {**binary_environment(binary, tensorflow), PARENT_VARIABLE: str(os.getpid())}


@functools.cache
def find_tensorflow(user: str) -> Path:
    """Its folder, without importing it. Another version would fail on some missing symbol."""
    needs, remedy = f"{user} needs tensorflow {TENSORFLOW_SERIES}", how_to_install("tensorflow")
    spec = importlib.util.find_spec("tensorflow")
    if spec is None or spec.origin is None:
        raise XlaMlError(f"{needs}, {remedy}")
    folder = Path(spec.origin).parent
    names = ("tensorflow", "tensorflow_cpu", "tf_nightly")
    found = [path.stem for name in names for path in folder.parent.glob(f"{name}-*.dist-info")]
    if len(found) != 1 or not found[0].startswith(f"tensorflow-{TENSORFLOW_SERIES}."):
        installed = " and ".join(found).replace("-", " ") or "one of unknown version"
        raise XlaMlError(f"{folder.parent} has {installed}, but {needs}, {remedy}")
    return folder


def run_hlo_opt_ml() -> None:
    """The installed command `hlo-opt-ml`: it becomes the C++ program."""
    arguments = sys.argv[1:]
    try:
        binary = find_binary("hlo-opt-ml")
        values = (word.partition("=")[2] if word.startswith("-") else word for word in arguments)
        has_policy = any(os.path.exists(f"{value}/saved_model.pb") for value in values if value)
        tensorflow = find_tensorflow("a policy's folder") if has_policy else None
        os.execve(binary, [str(binary), *arguments], binary_environment(binary, tensorflow))
    except (XlaMlError, OSError) as error:
        sys.exit(f"hlo-opt-ml: {error}")
