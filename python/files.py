"""Reading and writing files safely."""

import contextlib
import fcntl
import io
import json
import os
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from xla_ml.errors import XlaMlError

# What xla_ml_pass/support/text.cc takes off the lines of a module or a plan.
LOG_PREFIX = re.compile(
    r"(?m)^(?:(?:[IWEF]\d{4} |\d{4}-\d\d-\d\d )[^\]\n]*:\d+\] ?"
    r"|(?:DEBUG|INFO|WARNING|ERROR):[\w.]+:)"
)
_FENCE = re.compile(r"(?m)^[ \t]*(?:```|~~~).*")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a draft path, for a file or a folder, that replaces `path` if all goes well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}")
    old = draft.with_name(draft.name + ".old")
    try:
        yield draft
        if draft.is_dir() and path.is_dir():
            os.replace(path, old)
        os.replace(draft, path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        else:
            draft.unlink(missing_ok=True)


class ScratchFolder:
    """A temporary folder. Unlike `tempfile`'s, it is not removed by a fork that exits."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="xla-ml-"))
        self.remove = weakref.finalize(self, self._remove, self.path, os.getpid())

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()

    @staticmethod
    def _remove(path: Path, owner: int) -> None:
        if os.getpid() == owner:
            shutil.rmtree(path, ignore_errors=True)


def cache_folder() -> Path:
    """Raises RuntimeError for a user with no home."""
    return Path(os.environ.get("XLA_ML_CACHE") or platformdirs.user_cache_dir("xla-ml"))


def check_writable(path: Path) -> None:
    """For an output of long work, which should not fail only at its end."""
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise XlaMlError(f"cannot write {path}; name a file in a folder that you can write to")


def write_bytes(path: Path, contents: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(contents)


def append_lines(path: Path, lines: Iterable[str]) -> None:
    """Adds all of them or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        end = file.seek(0, os.SEEK_END)
        is_cut = end > 0 and os.pread(file.fileno(), 1, end - 1) != b"\n"
        rest = memoryview(("\n" * is_cut + "".join(f"{line}\n" for line in lines)).encode())
        try:
            while rest:
                rest = rest[file.write(rest) :]
        except BaseException:
            file.truncate(end)
            raise


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, (json.dumps(value, indent=1) + "\n").encode())


def read_text(path: Path) -> str:
    """Reads text however an editor or a Windows shell saved it."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise XlaMlError(f"cannot read {path}: {error.strerror}") from None
    return decode_text(raw, str(path))


def decode_text(raw: bytes, name: str) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(raw), json.detect_encoding(raw)).read()
    except UnicodeError:
        raise XlaMlError(f"{name} is not UTF-8 text; save it as UTF-8") from None


def read_pasted(path: Path) -> str:
    """Also blanks log prefixes, Markdown fences and the prose around those, line for line."""
    text = LOG_PREFIX.sub("", read_text(path))
    # Web pages indent code with these. Elsewhere one may be part of a name.
    text = re.sub("(?m)^[ \N{NO-BREAK SPACE}]+", lambda indent: " " * len(indent[0]), text)
    parts = _FENCE.split(text)
    if len(parts) > 1 and len(parts) % 2:
        parts[::2] = ["\n" * prose.count("\n") for prose in parts[::2]]
    return "".join(parts)


def read_json(path: Path, newest_version: int) -> dict[str, Any]:
    """Reads one of our JSON formats. A file with no version has the first."""
    try:
        value = json.loads(text := read_pasted(path))
    except json.JSONDecodeError as error:
        cause = error.msg if text.strip() else "it is empty"
        raise XlaMlError(f"{path}:{error.lineno}: not valid JSON: {cause}") from None
    except (RecursionError, ValueError):
        raise XlaMlError(f"{path} nests too deeply, or has a huge number; is it damaged?") from None
    if not isinstance(value, dict):
        raise XlaMlError(f"{path} must hold a JSON object")
    check_version(path, value.get("version", 1), newest_version)
    return value


def check_version(path: Path, version: object, newest: int) -> None:
    if not isinstance(version, int) or version < 1:
        raise XlaMlError(
            f"{path} has format version {version!r}; it must be a whole number, as in {newest}"
        )
    if version > newest:
        raise XlaMlError(
            f"{path} has format version {version!r}, and this release reads up to {newest}; "
            "upgrade xla-ml"
        )
