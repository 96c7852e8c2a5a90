"""A benchmark: one module, with its arguments, that episodes start from."""

import functools
import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xla_ml.compiler.arguments import Arguments, digest_of, read_arguments, write_arguments
from xla_ml.errors import XlaMlError
from xla_ml.extras import naming_extras
from xla_ml.files import cache_folder, write_bytes

# The others are read as HLO text, as hlo-opt-ml reads them.
FORMATS = (".hlo", ".txt", ".pb", ".pbtxt", ".mlir", ".mlirbc", ".stablehlo")


@dataclass(frozen=True, eq=False)
class Benchmark:
    uri: str
    contents: bytes = field(repr=False)
    extension: str = ".pb"
    arguments: Arguments = field(default_factory=dict, repr=False)
    # Where it came from, if from a file.
    source: Path | None = None

    @classmethod
    def from_file(cls, path: Path) -> "Benchmark":
        path = Path(os.path.abspath(path))
        try:
            contents = path.read_bytes()
        except OSError as error:
            raise XlaMlError(
                f"cannot read {path}: {error.strerror}; name an HLO file, a folder, or a URI from "
                "`xla-ml service`"
            ) from None
        extension = path.suffix.lower() if path.suffix.lower() in FORMATS else ".hlo"
        return cls(path.as_uri(), contents, extension, read_arguments(path), path)

    @classmethod
    def from_jax(cls, function: Callable[..., Any], *arguments: Any) -> "Benchmark":
        """It is saved in the cache folder, so that its states and command lines name a file."""
        with naming_extras("a JAX function as a benchmark"):
            from xla_ml.corpus.from_jax import extract
        contents, arrays = extract(function, *arguments)
        return cls.from_file(cls("", contents, arguments=arrays).path)

    @functools.cached_property
    def path(self) -> Path:
        """A file that hlo-opt-ml can read, with the arguments beside it."""
        if self.source:
            return self.source
        digest = hashlib.sha256(self.contents + digest_of(self.arguments).encode()).hexdigest()
        path = cache_folder() / "benchmarks" / f"{digest[:24]}{self.extension}"
        if not path.exists():
            # A user's constants and arguments may be private.
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_arguments(path, self.arguments)
            write_bytes(path, self.contents)
        return path
