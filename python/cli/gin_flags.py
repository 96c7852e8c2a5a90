"""--gin_files and --gin_bindings."""

import tokenize
from pathlib import Path

import gin
from absl import flags

from xla_ml.errors import XlaMlError
from xla_ml.files import read_text

_FILES = flags.DEFINE_multi_string("gin_files", [], "Configs, as in compiler_opt_configs/.")
_BINDINGS = flags.DEFINE_multi_string("gin_bindings", [], "Overrides: 'Schedule.rounds=3'.")


def parse() -> None:
    sources = [(path, read_text(Path(path))) for path in _FILES.value]
    # So that a config can include one beside it.
    for path in _FILES.value:
        gin.add_config_file_search_path(str(Path(path).parent))
    for name, text in [*sources, ("--gin_bindings", "\n".join(_BINDINGS.value))]:
        try:
            gin.parse_config(text)
        except (ValueError, SyntaxError, OSError, ImportError, tokenize.TokenError) as error:
            raise XlaMlError(f"{name}: {error}") from None
