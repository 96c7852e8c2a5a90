"""A corpus and its manifest, `corpus_description.json`.

    {"version": 1, "has_thinlto": false,
     "modules": ["FAMILY/NAME", ...],
     "module_info": {"FAMILY/NAME": {"family", "split", "extension", "fingerprint"}, ...}}

`modules` and `has_thinlto` are MLGO's. A manifest that has only those opens too: a module's
family is then its folder. A module with stored arguments also has an "arguments_digest".
"pin" and "forbid" are a user's lists of actions that a policy must, and may not, take on it.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from xla_ml.compiler.arguments import digest_of, folder_of, read_arguments
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, write_json
from xla_ml.measure.case import Module

MANIFEST = "corpus_description.json"
MANIFEST_VERSION = 1
SPLITS = ("train", "validation", "test")
EXTENSIONS = (".pb", ".hlo", ".txt", ".pbtxt")
# Generated programs are not what people run, so they stay in "train" and out of all results.
RANDOM_FAMILY = "random"


def split_of(family: str) -> str:
    """A family's split follows from its name alone, so it never moves as a corpus grows."""
    percentile = int.from_bytes(hashlib.sha256(family.encode()).digest()[:8]) % 100
    return "train" if percentile < 65 else "validation" if percentile < 78 else "test"


@dataclass(frozen=True)
class Corpus:
    root: Path
    modules: tuple[Module, ...]

    @classmethod
    def open(cls, root: Path) -> "Corpus":
        path = root / MANIFEST
        if not path.exists():
            raise XlaMlError(f"{root} has no {MANIFEST}; make a corpus with `xla-ml corpus`")
        manifest = read_json(path, MANIFEST_VERSION)
        names, details = manifest.get("modules"), manifest.get("module_info", {})
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise XlaMlError(f'{path}: "modules" must be a list of paths')
        if not isinstance(details, dict) or not all(isinstance(d, dict) for d in details.values()):
            raise XlaMlError(f'{path}: "module_info" must map each module to an object')
        modules = tuple(_module(root, name, details.get(name, {})) for name in names)
        splits: dict[str, str] = {}
        for module in modules:
            if splits.setdefault(module.family, module.split) != module.split:
                raise XlaMlError(
                    f"{path}: family {module.family!r} is in two splits, which would leak "
                    "training programs into the results; give it one"
                )
        return cls(root, modules)

    def save(self) -> None:
        details = {
            module.name: {
                "family": module.family,
                "split": module.split,
                "extension": module.path.suffix,
                "fingerprint": module.fingerprint,
                **({"arguments_digest": module.arguments_digest} if module.arguments else {}),
                **({"pin": module.pinned} if module.pinned else {}),
                **({"forbid": module.forbidden} if module.forbidden else {}),
            }
            for module in self.modules
        }
        manifest = {"version": MANIFEST_VERSION, "has_thinlto": False, "modules": list(details)}
        write_json(self.root / MANIFEST, {**manifest, "module_info": details})

    def select(self, split: str, module_filter: str | None = None) -> list[Module]:
        """The modules of `split` (or of "all") whose names match the regular expression."""
        try:
            pattern = re.compile(module_filter or "")
        except re.error as error:
            raise XlaMlError(f"the module filter is not a regular expression: {error}") from None
        chosen = [m for m in self.modules if split in ("all", m.split) and pattern.search(m.name)]
        if not chosen:
            matching = f" that match {module_filter!r}" if module_filter else ""
            raise XlaMlError(
                f"{self.root} has no {split} modules{matching}; add some with "
                "`xla-ml corpus --split=...`, or choose another split"
            )
        return chosen


def _files(stem: Path, extensions: Sequence[str]) -> list[Path]:
    """Those that exist, with any letter case of the extension."""
    exact = [Path(f"{stem}{ending}") for ending in extensions if os.path.isfile(f"{stem}{ending}")]
    if exact or not os.path.isdir(stem.parent):
        return exact
    endings = [ending.lower() for ending in extensions]
    return [
        p
        for p in sorted(stem.parent.iterdir())
        if p.stem == stem.name and p.suffix.lower() in endings
    ]


def _module(root: Path, name: str, details: dict[str, Any]) -> Module:
    relative = PurePosixPath(name.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or not relative.parts:
        raise XlaMlError(f"{root / MANIFEST}: module {name!r} must be a path inside the corpus")
    for key in ("extension", "fingerprint", "arguments_digest"):
        if not isinstance(details.get(key, ""), str):
            raise XlaMlError(f'{root / MANIFEST}: "{key}" of {name!r} must be a string')
    extensions = [details["extension"]] if "extension" in details else EXTENSIONS
    paths = _files(root / relative, extensions)
    if not paths:
        raise XlaMlError(f"{root / MANIFEST} lists {name!r}, whose file is missing")
    family = str(details.get("family", relative.parts[0]))
    split = details.get("split", split_of(family))
    if split not in SPLITS:
        raise XlaMlError(f"{root / MANIFEST}: {name!r} has split {split!r}; use one of {SPLITS}")
    folder = folder_of(paths[0])
    digest = details.get("arguments_digest") or digest_of(read_arguments(paths[0]))
    if digest and not folder.is_dir():
        raise XlaMlError(f"{root / MANIFEST} lists arguments for {name!r}, but {folder} is missing")
    fingerprint, arguments = details.get("fingerprint", ""), folder if digest else None
    limits = []
    for key in ("pin", "forbid"):
        actions = details.get(key, [])
        if not isinstance(actions, list) or not all(isinstance(a, str) for a in actions):
            raise XlaMlError(f'{root / MANIFEST}: "{key}" of {name!r} must be a list of actions')
        limits.append(tuple(actions))
    return Module(str(relative), paths[0], family, split, fingerprint, arguments, digest, *limits)
