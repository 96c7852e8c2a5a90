"""Adds to the wheel what pyproject.toml cannot: Bazel's output, and the shipped policies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
NATIVE = [
    "hlo-opt-ml",
    "hlo-ml-worker",
    "libxla_ml_ops.so",
    "libxla_ml_measuring.so",
    "_sessions.so",
]


def build_native() -> None:
    # pip's build environment would leak into the one that the build sets up.
    environment = {
        k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")
    }
    environment["PYTHON"] = getattr(sys, "_base_executable", sys.executable)
    was_running = (ROOT / "bazel-bin").exists()
    bazel = [ROOT / "tools" / "bazelw"]
    try:
        subprocess.run(
            [*bazel, "build", "//xla_ml_pass:all"], cwd=ROOT, env=environment, check=True
        )
    except subprocess.CalledProcessError:
        sys.exit("xla-ml: the C++ build failed; see above.")
    finally:
        # pip deletes its clone, and the server would idle for hours.
        if not was_running:
            subprocess.run([*bazel, "shutdown"], cwd=ROOT, env=environment)


class BuildWithNative(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return super().run()
        package = Path(self.build_lib) / "xla_ml"
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        build_native()
        (package / "native").mkdir()
        for name in NATIVE:
            copy = package / "native" / name
            shutil.copyfile(ROOT / "bazel-bin" / "xla_ml_pass" / name, copy)
            copy.chmod(0o755)
        shutil.copytree(ROOT / "compiler_opt_configs", package / "compiler_opt_configs")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class AnyPythonWheel(bdist_wheel):
    """All but one optional module link TensorFlow's libraries, and not Python's."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", "linux_x86_64"


setup(
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithNative, "bdist_wheel": AnyPythonWheel},
)
