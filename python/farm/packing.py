"""Pickles a job with the files that it names, for a worker that shares no file system."""

import hashlib
import io
import pickle
import shutil
from pathlib import Path
from typing import Any

from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.files import replacing

# By the path below a folder; a lone file's is ".".
_Contents = dict[str, bytes]


class _FileName(str):
    pass


def shipped(name: str) -> str:
    """Marks the name of a policy or a cost model, so that its files travel as a Path's do."""
    return name if name in ("", "default", "embedded", *OBJECTIVES) else _FileName(name)


class _Packer(pickle.Pickler):
    def persistent_id(self, value: Any) -> tuple[bool, str, _Contents] | None:
        if not isinstance(value, Path | _FileName) or not (path := Path(value)).exists():
            return None
        files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
        contents = {str(file.relative_to(path)): file.read_bytes() for file in files}
        return isinstance(value, Path), str(path), contents


def pack(value: Any) -> bytes:
    packed = io.BytesIO()
    _Packer(packed).dump(value)
    return packed.getvalue()


class UnpackedFiles:
    """The files of the latest job. One that comes again keeps its path, and so stays loaded."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._origins: dict[Path, str] = {}

    def unpack(self, packed: bytes) -> Any:
        before, self._origins = self._origins, {}
        unpickler = _Unpacker(io.BytesIO(packed))
        unpickler.files = self
        value = unpickler.load()
        for path in before.keys() - self._origins.keys():
            shutil.rmtree(path.parent)
        return value

    def in_senders_terms(self, message: str) -> str:
        for path, origin in self._origins.items():
            message = message.replace(str(path), origin)
        return message

    def put(self, origin: str, contents: _Contents) -> Path:
        digest = hashlib.sha256(pickle.dumps((origin, contents))).hexdigest()[:32]
        path = self._folder / digest / (Path(origin).name.strip(".") or "folder")
        if not path.exists():
            with replacing(path) as draft:
                if "." not in contents:
                    draft.mkdir()
                for name, data in contents.items():
                    (draft / name).parent.mkdir(parents=True, exist_ok=True)
                    (draft / name).write_bytes(data)
        self._origins[path] = origin
        return path


class _Unpacker(pickle.Unpickler):
    files: UnpackedFiles

    def persistent_load(self, saved: tuple[bool, str, _Contents]) -> Path | str:
        is_path, origin, contents = saved
        path = self.files.put(origin, contents)
        return path if is_path else str(path)
