"""Checks the source's types and layers."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SEARCHED = ".mypy_cache/source:tools/campaign:tools/setup:tools/wheel"


def main() -> int:
    # Both tools need the package's folder to have the package's name.
    package = ROOT / ".mypy_cache" / "source" / "xla_ml"
    package.parent.mkdir(parents=True, exist_ok=True)
    package.unlink(missing_ok=True)
    package.symlink_to(ROOT / "python")
    layers = [str(Path(sys.executable).with_name("lint-imports")), "--no-cache", "--no-logo"]
    environment = {**os.environ, "PYTHONPATH": str(package.parent)}
    # Each folder of tools is a program, with its own __main__.
    types = [sys.executable, "-m", "mypy", "--explicit-package-bases"]
    return subprocess.call(layers, cwd=ROOT, env=environment) or subprocess.call(
        [*types, package, "tools", "setup.py"], cwd=ROOT, env={**os.environ, "MYPYPATH": SEARCHED}
    )


if __name__ == "__main__":
    sys.exit(main())
