"""Adds to the wheel what pyproject.toml cannot: Bazel's output, XLA, and the shipped policies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
PROGRAMS = ["hlo-opt-ml", "hlo-ml-worker"]
LIBRARIES = ["libxla_ml_ops.so", "libxla_ml_measuring.so", "_sessions.so"]
XLA = "libtensorflow_framework.so.2"
# pip's build environment would leak into the one that the build sets up.
ENVIRONMENT = {k: v for k, v in os.environ.items() if k not in ("PYTHONPATH", "PYTHONNOUSERSITE")}


def build_native() -> None:
    environment = {**ENVIRONMENT, "PYTHON": getattr(sys, "_base_executable", sys.executable)}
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


def bundle_xla(native: Path) -> None:
    [tensorflow] = ROOT.glob(".venv/lib/*/site-packages/tensorflow")
    trim = [ROOT / ".venv/bin/python", ROOT / "tools/wheel/trim_xla.py"]
    programs = [native / name for name in PROGRAMS]
    subprocess.run([*trim, tensorflow / XLA, native / XLA, *programs], env=ENVIRONMENT, check=True)
    shutil.copy(tensorflow / "THIRD_PARTY_NOTICES.txt", native)


class BuildWithNative(build_py):
    def run(self) -> None:
        if self.editable_mode:
            return super().run()
        package = Path(self.build_lib) / "xla_ml"
        shutil.rmtree(package, ignore_errors=True)
        super().run()
        build_native()
        (package / "native").mkdir()
        for name in PROGRAMS + LIBRARIES:
            copy = package / "native" / name
            shutil.copyfile(ROOT / "bazel-bin" / "xla_ml_pass" / name, copy)
            copy.chmod(0o755)
        bundle_xla(package / "native")
        shutil.copytree(ROOT / "compiler_opt_configs", package / "compiler_opt_configs")


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class AnyPythonWheel(bdist_wheel):
    """Only one optional module is built against a Python. The C++ needs GCC 11's libstdc++."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", "manylinux_2_34_x86_64"


setup(
    distclass=NativeDistribution,
    cmdclass={"build_py": BuildWithNative, "bdist_wheel": AnyPythonWheel},
)
