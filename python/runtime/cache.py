"""Plans and executables on disk. Any fault in it is only a miss."""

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
from typing import Any

from xla_ml.compiler.binaries import find_binary
from xla_ml.compiler.trials import Rewritten
from xla_ml.cores import available_cores
from xla_ml.files import cache_folder, write_bytes

# Of each shelf, which is a folder.
MOST_BYTES = 1 << 30
# What a smaller entry counts as, so that listing a shelf stays quick.
_LEAST_BYTES = 1 << 17

PLANS, EXECUTABLES, NOTES = "plans", "executables", "notes"

# By shelf: how much more this process may write before it makes room again.
_allowances: dict[Path, int] = {}


def cache_key(*parts: bytes | str) -> str:
    """Adds this machine and this build of the compiler, which holds XLA and the policies."""
    compiler = find_binary("hlo-opt-ml").stat()
    build = f"{compiler.st_size} {compiler.st_mtime_ns}"
    digest = hashlib.sha256()
    for part in (build, _processor(), str(available_cores()), *parts):
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(len(data).to_bytes(8))
        digest.update(data)
    return digest.hexdigest()


def pack(value: Any) -> bytes:
    # For its checksum alone: constants do not compress.
    return gzip.compress(marshal.dumps(value), compresslevel=0)


def unpack(entry: bytes) -> Any:
    """None if it is damaged."""
    try:
        return marshal.loads(gzip.decompress(entry))
    except (OSError, EOFError, zlib.error):
        return None


def read(shelf: str, key: str) -> Any:
    """None if there is no such entry."""
    try:
        path = cache_folder() / shelf / key
        with path.open("rb") as file:
            # An entry is code that we would run.
            if os.fstat(file.fileno()).st_uid != os.geteuid():
                return None
            value = unpack(file.read())
    except (OSError, RuntimeError):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return value


def write(shelf: str, key: str, value: Any) -> None:
    _write(shelf, key, pack(value))


def load(key: str) -> Rewritten | None:
    fields = read(PLANS, key)
    return fields and Rewritten(*fields)


def store(key: str, rewritten: Rewritten) -> None:
    write(PLANS, key, astuple(rewritten))


def plan_file(key: str) -> Path:
    """For a plan that outlives the sizes of its program. It may not exist."""
    return cache_folder() / PLANS / key


def store_plan_file(key: str, text: str) -> None:
    _write(PLANS, key, text.encode())


def _write(shelf: str, key: str, entry: bytes) -> None:
    with contextlib.suppress(OSError, RuntimeError):
        folder = cache_folder() / shelf
        # The entries hold the programs' constants, which may be private data.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if _allowances.get(folder, 0) <= 0:
            _allowances[folder] = MOST_BYTES // 16
            _make_room(folder)
        _allowances[folder] -= max(len(entry), _LEAST_BYTES)
        write_bytes(folder / key, entry)


def _make_room(folder: Path) -> None:
    """Drops the entries that were used longest ago."""
    entries = [(path.stat(), path) for path in folder.glob("*" + "[0-9a-f]" * 32)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += max(status.st_size, _LEAST_BYTES)
        if total > MOST_BYTES:
            path.unlink(missing_ok=True)


@functools.cache
def _processor() -> str:
    with open("/proc/cpuinfo") as cpuinfo:
        first = cpuinfo.read(8192).partition("\n\n")[0]
    return " ".join(re.findall(r"(?m)^(?:model name|cpu family|model|flags)\s*: (.*)", first))
