"""--gin_files and --gin_bindings."""

import io
import os
import tokenize
from pathlib import Path

import gin
from absl import flags

from xla_ml.compiler.binaries import CONFIGS
from xla_ml.errors import XlaMlError
from xla_ml.files import read_pasted

_FILES = flags.DEFINE_multi_string("gin_files", [], "Configs: files, or shipped ones by name.")
_BINDINGS = flags.DEFINE_multi_string("gin_bindings", [], "Overrides: 'Schedule.rounds=3'.")

_SYNTAX_ERRORS = ValueError, SyntaxError, TypeError, OSError, ImportError, tokenize.TokenError


def _read_includes_as_pasted() -> None:
    # Of gin's own readers, one takes only clean UTF-8, and one logs an error for each miss.
    gin.config._FILE_READERS[:] = [(_open_include, os.path.isfile)]


def _open_include(path: str) -> io.StringIO:
    text = io.StringIO(read_pasted(Path(path)))
    text.name = path
    return text


def _find(name: str) -> Path:
    """The user's own file comes first."""
    relative = name.removeprefix(f"{CONFIGS.name}/")
    for path in (Path(name), CONFIGS / relative, CONFIGS / f"{relative}.gin"):
        if path.exists() and not path.is_dir():
            return path
    shipped = ", ".join(sorted(str(path.relative_to(CONFIGS)) for path in CONFIGS.rglob("*.gin")))
    raise XlaMlError(f"cannot read {name}: there is no such file; the shipped ones are {shipped}")


def parse() -> None:
    _read_includes_as_pasted()
    paths = [*map(_find, _FILES.value)]
    sources = [(str(path), read_pasted(path)) for path in paths]
    # So that a config can include one beside it, or a shipped one.
    for folder in (*(path.parent for path in paths), CONFIGS):
        gin.add_config_file_search_path(str(folder))
    for name, text in [*sources, ("--gin_bindings", "\n".join(_BINDINGS.value))]:
        try:
            gin.parse_config(text)
        except RecursionError:
            raise XlaMlError(f"{name} includes itself, or nests too deeply") from None
        except _SYNTAX_ERRORS as error:
            raise XlaMlError(f"{name}: {error}") from None
