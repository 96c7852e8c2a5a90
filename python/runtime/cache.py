"""Plans and rewritten modules on disk. Any fault in it is only a miss."""

import contextlib
import functools
import gzip
import hashlib
import marshal
import os
import re
import zlib
from dataclasses import astuple
from pathlib import Path

from xla_ml.compiler.binaries import find_binary
from xla_ml.compiler.trials import Rewritten
from xla_ml.files import cache_folder, write_bytes

MOST_BYTES = 1 << 30


def cache_key(*parts: bytes | str) -> str:
    """Adds this machine and this build of the compiler, which holds XLA and the policies."""
    compiler = find_binary("hlo-opt-ml").stat()
    build = f"{compiler.st_size} {compiler.st_mtime_ns}"
    digest = hashlib.sha256()
    for part in (build, _processor(), str(len(os.sched_getaffinity(0))), *parts):
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()


def load(key: str) -> Rewritten | None:
    try:
        path = _folder() / key
        rewritten = Rewritten(*marshal.loads(gzip.decompress(path.read_bytes())))
    except (OSError, RuntimeError, EOFError, zlib.error):
        return None
    with contextlib.suppress(OSError):
        path.touch()
    return rewritten


def store(key: str, rewritten: Rewritten) -> None:
    # For its checksum alone: constants do not compress.
    entry = gzip.compress(marshal.dumps(astuple(rewritten)), compresslevel=0)
    with contextlib.suppress(OSError, RuntimeError):
        _make_room(_folder())
        write_bytes(_folder() / key, entry)


def plan_file(key: str) -> Path:
    """For a plan that outlives the sizes of its program. It may not exist."""
    return _folder() / key


def store_plan_file(key: str, text: str) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        _make_room(_folder())
        write_bytes(plan_file(key), text.encode())


def _folder() -> Path:
    return cache_folder() / "plans"


@functools.cache
def _make_room(folder: Path) -> None:
    """Drops the entries that were used longest ago. Once in a process is enough."""
    # The entries hold the programs' constants, which may be private data.
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    entries = [(path.stat(), path) for path in folder.glob("*" + "[0-9a-f]" * 32)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)


@functools.cache
def _processor() -> str:
    with open("/proc/cpuinfo") as cpuinfo:
        first = cpuinfo.read(8192).partition("\n\n")[0]
    return " ".join(re.findall(r"(?m)^(?:model name|cpu family|model|flags)\s*: (.*)", first))
