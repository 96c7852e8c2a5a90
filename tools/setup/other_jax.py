"""Runs the JAX tests on the oldest and the newest JAX, side by side. Run `make build` first.

    other_jax.py [PYTEST ARGUMENTS]   fetch the two environments if they are missing, and test
    other_jax.py --relock             rewrite their lock files from the versions below

The environments stay in the cache. They borrow xla_ml and TensorFlow from the checkout.
"""

from __future__ import annotations

import fcntl
import os
import subprocess
import sys
from pathlib import Path

from bootstrap import (
    CACHE,
    HERE,
    PYTHON_VERSION,
    ROOT,
    base_python,
    conda_prefix,
    digest,
    installers,
    run,
)

# Each with its JAX and its Python.
ENVIRONMENTS = {"oldest": ("0.10.0", PYTHON_VERSION), "newest": ("0.12.2", (3, 13))}
OTHER_PACKAGES = ["absl-py", "grpcio", "gymnasium", "hypothesis", "platformdirs", "pytest", "rich"]
TESTS = ["tests/python/jax", "-m", "not slow"]
COMMAND = """#!/bin/sh
exec "$(dirname "$0")/python" -P -c \\
  'import sys; from xla_ml.cli.main import main; sys.exit(main())' "$@"
"""


def lock_of(name: str) -> Path:
    return HERE / f"jax-{name}.lock"


def python_of(version: tuple[int, int]) -> Path:
    if version == PYTHON_VERSION:
        return base_python()
    return conda_prefix("python", ["python={}.{}".format(*version)]) / "bin" / "python"


def relock(name: str) -> None:
    jax, python = ENVIRONMENTS[name]
    wanted = CACHE / f"jax-{name}.in"
    wanted.write_text("\n".join([f"jax=={jax}", f"jaxlib=={jax}", *OTHER_PACKAGES]))
    flags = ["-q", "--no-config", "--no-header", "--no-annotate", "--python-version"]
    uv = installers() / "bin" / "uv"
    version = ".".join(map(str, python))
    run("resolving", uv, "pip", "compile", wanted, *flags, version, "-o", lock_of(name))


def environment(name: str) -> Path:
    jax, version = ENVIRONMENTS[name]
    python, lock = python_of(version), lock_of(name)
    venv = CACHE / f"jax-{name}-{digest(lock.read_text(), str(python), COMMAND)}"
    if not (venv / ".complete").exists():
        uv = installers() / "bin" / "uv"
        run(f"creating {venv}", uv, "venv", "-q", "--allow-existing", "--python", python, venv)
        flags = ["-q", "--no-deps", "--compile-bytecode"]
        run(f"installing JAX {jax}", uv, "pip", "install", *flags, "--python", venv, "-r", lock)
        (venv / "bin" / "xla-ml").write_text(COMMAND)
        (venv / "bin" / "xla-ml").chmod(0o755)
        (venv / ".complete").touch()
    return venv


def borrowed() -> Path:
    """A folder for PYTHONPATH. Only TensorFlow's libraries are used, and they suit any Python."""
    folder = ROOT / ".venv" / "borrowed"
    folder.mkdir(exist_ok=True)
    for link in folder.iterdir():
        link.unlink()
    (folder / "xla_ml").symlink_to(ROOT / "python")
    for pattern in ("tensorflow", "tensorflow-*.dist-info"):
        for path in ROOT.glob(f".venv/lib/*/site-packages/{pattern}"):
            (folder / path.name).symlink_to(path)
    return folder


def test(venvs: dict[str, Path], arguments: list[str]) -> bool:
    variables = {**os.environ, "PYTHONPATH": str(borrowed())}
    pytest = ["-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    runs = {
        name: subprocess.Popen(
            [venv / "bin" / "python", *pytest], cwd=ROOT, env=variables, stdout=subprocess.PIPE
        )
        for name, venv in venvs.items()
    }
    for name, process in runs.items():
        print(f"JAX {ENVIRONMENTS[name][0]}:\n{process.communicate()[0].decode()}", flush=True)
    return not any(process.returncode for process in runs.values())


def main() -> None:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "setup.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if sys.argv[1:] == ["--relock"]:
            for name in ENVIRONMENTS:
                relock(name)
            return
        venvs = {name: environment(name) for name in ENVIRONMENTS}
    sys.exit(0 if test(venvs, sys.argv[1:] or TESTS) else 1)


if __name__ == "__main__":
    main()
