"""Adds modules to a corpus, without duplicates or trivial ones."""

import re
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from xla_ml.compiler.arguments import Arguments, digest_of, write_arguments
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import MANIFEST, Corpus, split_of
from xla_ml.errors import CompilerError
from xla_ml.files import write_bytes
from xla_ml.measure.case import Module

# So that a kill loses little.
_SECS_BETWEEN_SAVES = 10


@dataclass(frozen=True)
class Extracted:
    """A module on its way into a corpus."""

    family: str
    name: str
    contents: bytes
    extension: str = ".pb"
    split: str | None = None
    arguments: Arguments = field(default_factory=dict)


@dataclass
class Tally:
    added: int = 0
    duplicates: int = 0
    trivial: int = 0
    unreadable: list[str] = field(default_factory=list)


def add_modules(root: Path, extracted: Iterable[Extracted], min_instructions: int = 3) -> Tally:
    """Makes the corpus at `root`, or extends it. A family that is there keeps its split.

    A duplicate is the same computation with the same stored arguments.
    """
    modules = list(Corpus.open(root).modules) if (root / MANIFEST).exists() else []
    tally = Tally()
    with Worker() as worker, tempfile.TemporaryDirectory() as scratch:
        seen = {
            (m.fingerprint or worker.inspect(m.path).fingerprint, m.arguments_digest)
            for m in modules
        }
        splits = {module.family: module.split for module in modules}
        names, saved = {module.name for module in modules}, time.monotonic()
        try:
            for item in extracted:
                probe = Path(scratch) / f"module{item.extension}"
                probe.write_bytes(item.contents)
                try:
                    info = worker.inspect(probe)
                except CompilerError as error:
                    tally.unreadable.append(str(error).replace(str(probe), item.name))
                    continue
                digest = digest_of(item.arguments)
                if info.instructions < min_instructions:
                    tally.trivial += 1
                elif (info.fingerprint, digest) in seen:
                    tally.duplicates += 1
                else:
                    name = f"{_file_name(item.family)}/{_file_name(item.name)}"
                    if name in names:
                        name += f"-{info.fingerprint[:8]}{digest[:8]}"
                    path = root / f"{name}{item.extension}"
                    write_bytes(path, item.contents)
                    folder = write_arguments(path, item.arguments)
                    split = splits.setdefault(item.family, item.split or split_of(item.family))
                    modules.append(
                        Module(name, path, item.family, split, info.fingerprint, folder, digest)
                    )
                    seen.add((info.fingerprint, digest))
                    names.add(name)
                    tally.added += 1
                    if time.monotonic() - saved > _SECS_BETWEEN_SAVES:
                        Corpus(root, tuple(modules)).save()
                        saved = time.monotonic()
        finally:
            if modules:
                Corpus(root, tuple(modules)).save()
    return tally


def _file_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "_", text).lstrip(".")[:120] or "module"
