"""Datasets, and the URIs that name them and their benchmarks."""

import functools
import itertools
import os
import re
import urllib.parse
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from xla_ml.corpus.manifest import MANIFEST, SPLITS, Corpus, split_of
from xla_ml.env.benchmarks import FORMATS, Benchmark
from xla_ml.env.example import EXAMPLE
from xla_ml.errors import XlaMlError
from xla_ml.extras import naming_extras

SCHEME = "benchmark://"
DEFAULT_BENCHMARK = f"{SCHEME}example-v0/kernel_smoother"

_SEEDS = 2**31


@dataclass(frozen=True)
class Dataset:
    uri: str
    description: str
    licence: str
    # The names below its URI; None if they are seeds, and so without end.
    list_names: Callable[[], Sequence[str]] | None
    load: Callable[[str], Benchmark]

    @functools.cached_property
    def names(self) -> Sequence[str] | None:
        return self.list_names() if self.list_names else None

    def benchmark_uris(self) -> Iterable[str]:
        names = map(str, itertools.count()) if self.names is None else self.names
        return (f"{self.uri}/{urllib.parse.quote(name)}" for name in names)

    def draw(self, random: np.random.Generator) -> Benchmark:
        if self.names is None:
            return self.load(str(random.integers(_SEEDS)))
        return self.load(self.names[int(random.integers(len(self.names)))])


# A URI, a file or a folder; or a JAX function and then its arguments.
BenchmarkLike = Benchmark | Dataset | str | os.PathLike[str] | tuple[Any, ...]


def resolve(named: BenchmarkLike) -> Benchmark | Dataset:
    if isinstance(named, Benchmark | Dataset):
        return named
    if isinstance(named, tuple) and named and callable(named[0]):
        return Benchmark.from_jax(*named)
    if not isinstance(named, str | os.PathLike):
        raise XlaMlError(
            "a benchmark is a URI, a file, a folder, or a tuple of a JAX function and its arguments"
        )
    text = os.fspath(named)
    if text.startswith(SCHEME):
        return _in_datasets(text)
    if text.startswith("file://"):
        text = urllib.parse.unquote(text.removeprefix("file://"), errors="surrogateescape")
    return folder_dataset(Path(text)) if Path(text).is_dir() else Benchmark.from_file(Path(text))


def folder_dataset(folder: Path) -> Dataset:
    """A corpus's modules, or else all the HLO files below the folder."""
    folder = Path(os.path.abspath(folder))
    if (folder / MANIFEST).exists():
        paths = [module.path for module in Corpus.open(folder).modules]
    else:
        # A Mac leaves a hidden "._NAME" beside each file that it copies.
        found = sorted(folder.rglob("[!.]*"))
        paths = [path for path in found if path.suffix.lower() in FORMATS and path.is_file()]
    if not paths:
        raise XlaMlError(f"{folder} has no file that ends in {', '.join(FORMATS)}")
    names = [str(path.relative_to(folder)) for path in paths]
    return Dataset(
        folder.as_uri(), "a folder", "", lambda: names, lambda n: Benchmark.from_file(folder / n)
    )


def _in_datasets(uri: str) -> Benchmark | Dataset:
    title, _, name = uri.removeprefix(SCHEME).rstrip("/").partition("/")
    dataset = DATASETS.get(SCHEME + title)
    if dataset is None:
        raise XlaMlError(f"there is no dataset {title!r}; there are {', '.join(DATASETS)}")
    return dataset.load(urllib.parse.unquote(name)) if name else dataset


def _from_jax() -> ModuleType:
    with naming_extras("this dataset"):
        from xla_ml.corpus import from_jax
    return from_jax


def _example(name: str) -> Benchmark:
    if not DEFAULT_BENCHMARK.endswith(f"/{name}"):
        raise XlaMlError(f"there is no example {name!r}; there is {DEFAULT_BENCHMARK}")
    return Benchmark(DEFAULT_BENCHMARK, EXAMPLE.encode(), ".hlo")


def _random(seed: str) -> Benchmark:
    if not re.fullmatch("[0-9]{1,18}", seed):
        raise XlaMlError(f"a random program is named by its seed, a whole number; got {seed!r}")
    contents, _ = _from_jax().lower_program(_from_jax().random_program(int(seed)))
    return Benchmark(f"{SCHEME}random-v0/{int(seed)}", contents)


def _builtin(split: str | None) -> Dataset:
    uri = f"{SCHEME}builtin-{split}-v0" if split else f"{SCHEME}builtin-v0"

    def families() -> dict[str, Any]:
        return {f: p for f, p in _from_jax().FAMILIES.items() if split in (None, split_of(f))}

    def list_names() -> list[str]:
        return [f"{f}/{p.variant}" for f, programs in families().items() for p in programs()]

    @functools.lru_cache(maxsize=64)
    def load(name: str) -> Benchmark:
        family, _, variant = name.partition("/")
        programs = {program.variant: program for program in families().get(family, tuple)()}
        if variant not in programs:
            known = ", ".join(programs or families())
            raise XlaMlError(
                f"{uri} has no {name!r}; {'that family' if programs else 'it'} has {known}"
            )
        with naming_extras(f"{uri}/{name}"):
            contents, arguments = _from_jax().lower_program(programs[variant])
        return Benchmark(f"{uri}/{urllib.parse.quote(name)}", contents, arguments=arguments)

    description = f"its {split} split" if split else "the built-in corpus, less its random programs"
    return Dataset(uri, description, "Apache-2.0", list_names, load)


DATASETS = {
    dataset.uri: dataset
    for dataset in (
        Dataset(
            f"{SCHEME}example-v0",
            "a small module to try things on",
            "Apache-2.0",
            lambda: [DEFAULT_BENCHMARK.rpartition("/")[2]],
            _example,
        ),
        *map(_builtin, (None, *SPLITS)),
        Dataset(
            f"{SCHEME}random-v0", "a random program for each seed", "Apache-2.0", None, _random
        ),
    )
}
