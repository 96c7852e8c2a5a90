"""Runs mypy on the source. It needs the package's folder to have the package's name."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def main() -> int:
    package = ROOT / ".mypy_cache" / "source" / "xla_ml"
    package.parent.mkdir(parents=True, exist_ok=True)
    package.unlink(missing_ok=True)
    package.symlink_to(ROOT / "python")
    return subprocess.call([sys.executable, "-m", "mypy", package, "tools", "setup.py"], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
