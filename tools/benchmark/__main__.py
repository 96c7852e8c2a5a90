"""python tools/benchmark NAME [ARGUMENTS]

Measures figures for docs/results.md. Leave the machine idle. NAME --help says more.
"""

import importlib
import inspect
import sys
from pathlib import Path

NAMES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))


def main(name: str = "", *words: str) -> None:
    if name not in NAMES:
        sys.exit(f"usage: {__doc__}\nNAME is one of: {', '.join(NAMES)}")
    benchmark = importlib.import_module(name)
    signature = inspect.signature(benchmark.main)
    try:
        signature.bind(*words)
    except TypeError:
        words = ("--help",)
    if "--help" in words:
        sys.exit(f"usage: python tools/benchmark {name} {benchmark.__doc__}")
    benchmark.main(*words)


if __name__ == "__main__":
    main(*sys.argv[1:])
