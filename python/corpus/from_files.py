"""Modules from files: XLA's dumps, loose HLO, other corpora, and Python files of functions."""

import os
import re
import runpy
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from xla_ml import launcher
from xla_ml.compiler.arguments import Arguments, read_arguments
from xla_ml.compiler.binaries import PARENT_VARIABLE
from xla_ml.corpus.builder import Extracted
from xla_ml.corpus.manifest import EXTENSIONS, Corpus
from xla_ml.errors import XlaMlError
from xla_ml.extras import require
from xla_ml.files import ScratchFolder

_DUMP = re.compile(
    r"(?P<name>.*module_\d+\.(?P<function>.+))\.before_optimizations\.(?i:hlo\.pb|txt)"
)


def from_dump(folder: Path) -> Iterator[Extracted]:
    """The unoptimised modules of an --xla_dump_to folder, with a family for each function."""
    found = {}
    # Protos come last and win, because text leaves large constants out.
    for path in sorted(folder.rglob("*"), key=lambda path: (path.suffix.lower() == ".pb", path)):
        if match := _DUMP.fullmatch(path.name):
            found[path.parent, match["name"]] = match["function"], path
    if not found:
        raise XlaMlError(
            f"{folder} has no *.before_optimizations.* files; run your program with "
            f'XLA_FLAGS="--xla_dump_to={folder} --xla_dump_hlo_as_proto"'
        )
    for (_, name), (function, path) in found.items():
        yield Extracted(function, name, path.read_bytes(), path.suffix.lower())


def from_hlo(source: Path) -> Iterator[Extracted]:
    """An HLO file, or all below a folder. Each subfolder is a family, and so is a loose file."""
    paths = [source]
    if source.is_dir():
        paths = [p for p in sorted(source.rglob("*")) if p.suffix.lower() in EXTENSIONS]
    if not paths:
        raise XlaMlError(f"{source} has no file that ends in {', '.join(EXTENSIONS)}")
    for path in paths:
        folders = path.relative_to(source).parts[:-1]
        extension = path.suffix.lower() if path.suffix.lower() in EXTENSIONS else ".hlo"
        family = folders[0] if folders else path.stem
        contents = path.read_bytes()
        yield Extracted(family, path.stem, contents, extension, arguments=read_arguments(path))


def from_corpus(root: Path) -> Iterator[Extracted]:
    for module in Corpus.open(root).modules:
        name = module.name.rpartition("/")[2]
        contents, arguments = module.path.read_bytes(), read_arguments(module.path)
        yield Extracted(module.family, name, contents, module.path.suffix, module.split, arguments)


def from_run(script: Sequence[str], keep_arguments: bool = True) -> Iterator[Extracted]:
    """What JAX compiles while a script runs, as one family. `script` is a path, then words."""
    with ScratchFolder() as folder:
        require("jax", "running a script")
        command = launcher.command("collect", [str(folder), keep_arguments], script)
        done = subprocess.run(command, env={**os.environ, PARENT_VARIABLE: str(os.getpid())})
        for path in sorted(folder.glob("*.pb")):
            family = Path(script[0]).stem
            yield Extracted(family, path.stem, path.read_bytes(), arguments=read_arguments(path))
    if done.returncode:
        raise XlaMlError(
            f"{script[0]} ended with status {done.returncode}; the corpus keeps what it had "
            "compiled by then"
        )


def from_script(
    script: Path, extract: Callable[..., tuple[bytes, Arguments]]
) -> Iterator[Extracted]:
    """Runs a Python file whose `programs()` yields `(family, function, arguments)`."""
    sys.path.insert(0, str(script.resolve().parent))
    programs = runpy.run_path(str(script)).get("programs")
    if not callable(programs):
        raise XlaMlError(f"{script} must define programs(), yielding (family, function, arguments)")
    for index, (family, function, arguments) in enumerate(programs()):
        contents, arrays = extract(function, *arguments)
        yield Extracted(family, f"{script.stem}_{index}", contents, arguments=arrays)
