"""xla-ml corpus SOURCE [PATH...] --output_dir=DIR

Adds modules to the corpus in DIR, leaving out duplicates and trivial ones. SOURCE is:

  builtin              the built-in programs
  applications         whole applications on public libraries, which have to be installed
  random               random programs, for training only: see --count and --seed
  idioms               the same, each of one idiom such as a layer, a stencil or a filter
  jax FILE.py          what the file's programs() yields: (family, function, arguments)
  tensorflow FILE.py   the same, for TensorFlow functions
  run SCRIPT.py -- ARGS  what JAX compiles while an unchanged script runs
  dump FOLDER          an --xla_dump_to folder
  hlo FILE_OR_FOLDER   HLO files; each subfolder is a family
  combine CORPUS...    other corpora
"""

import dataclasses
import re
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from xla_ml.corpus import from_files
from xla_ml.corpus.builder import Extracted, add_modules
from xla_ml.corpus.manifest import RANDOM_FAMILY, SPLITS
from xla_ml.errors import XlaMlError
from xla_ml.progress import say
from xla_ml.quiet import import_tensorflow

_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "The corpus.", required=True)
_FILTER = flags.DEFINE_string("module_filter", "", "Keep those whose FAMILY/NAME matches.")
_FAMILY = flags.DEFINE_string("family", None, "Put all new modules in this family.")
_SPLIT = flags.DEFINE_enum("split", None, SPLITS, "For new families (default: by their name).")
_MIN_INSTRUCTIONS = flags.DEFINE_integer(
    "min_instructions", None, "Smaller modules are trivial. Default: 3, or 30 for `run`."
)
_KEEP_ARGUMENTS = flags.DEFINE_bool("keep_arguments", True, "Store real arrays with their module.")
_COUNT = flags.DEFINE_integer("count", 100, "How many random programs.", lower_bound=1)
_SEED = flags.DEFINE_integer("seed", 0, "Of the first random program; the rest count up.", 0)

_GENERATORS = ("builtin", "applications", "random", "idioms")
_READERS = ("jax", "tensorflow", "run", "dump", "hlo", "combine")


def _extract(source: str, path: Path) -> Iterator[Extracted]:
    if not path.exists():
        raise XlaMlError(f"{path} does not exist")
    if source == "jax":
        from xla_ml.corpus import from_jax

        return from_files.from_script(path, from_jax.extract)
    if source == "tensorflow":
        import_tensorflow(legacy_keras=False)
        from xla_ml.corpus import from_tensorflow

        return from_files.from_script(path, from_tensorflow.extract)
    readers = {"dump": from_files.from_dump, "hlo": from_files.from_hlo}
    return readers.get(source, from_files.from_corpus)(path)


def _with_flags(module: Extracted) -> Extracted:
    is_random = (module.family, module.split) == (RANDOM_FAMILY, "train")
    return dataclasses.replace(
        module,
        family=_FAMILY.value or module.family,
        split=module.split if is_random else _SPLIT.value or module.split,
        arguments=module.arguments if _KEEP_ARGUMENTS.value else {},
    )


def main(arguments: list[str]) -> None:
    source, *paths = arguments or [""]
    if source not in (_READERS if paths else _GENERATORS):
        raise flags.Error(
            f"expected {', '.join(_GENERATORS)}, or one of {', '.join(_READERS)} and a path"
        )
    if source in ("random", "idioms") and _SPLIT.value not in (None, "train"):
        raise flags.Error("random programs are for training only; leave --split out")
    try:
        pattern = re.compile(_FILTER.value)
    except re.error as error:
        raise flags.Error(f"--module_filter is not a regular expression: {error}") from None
    if source == "builtin":
        from xla_ml.corpus.from_jax import builtin_modules

        found = builtin_modules(_FILTER.value)
    elif source == "applications":
        from xla_ml.corpus.from_jax import application_modules

        found = application_modules(_FILTER.value)
    elif source in ("random", "idioms"):
        from xla_ml.corpus.from_jax import RANDOM_SOURCES, random_modules

        seeds = range(_SEED.value, _SEED.value + _COUNT.value)
        found = random_modules(seeds, _FILTER.value, RANDOM_SOURCES[source])
    elif source == "run":
        found = from_files.from_run(paths, _KEEP_ARGUMENTS.value)
    else:
        found = (item for path in paths for item in _extract(source, Path(path)))
    kept = (_with_flags(m) for m in found if pattern.search(f"{m.family}/{m.name}"))
    # JAX compiles each operation outside `jit` too, and those are not the script's programs.
    least = _MIN_INSTRUCTIONS.value
    if least is None:
        least = 30 if source == "run" else 3
    tally = add_modules(Path(_OUTPUT_DIR.value), kept, least)
    for reason in tally.unreadable:
        say(f"Left out {reason}")
    summary = (
        f"{tally.added} modules added to {_OUTPUT_DIR.value}; left out {tally.duplicates} "
        f"duplicates, {tally.trivial} trivial and {len(tally.unreadable)} unreadable"
    )
    if not tally.added and not tally.duplicates:
        raise XlaMlError(summary)
    print(summary)
