"""Modules from JAX functions, and the built-in and random programs."""

import contextlib
import dataclasses
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import jax

from xla_ml.compiler.arguments import Arguments
from xla_ml.corpus.applications import SPLIT_OF, applications_of
from xla_ml.corpus.builder import Extracted
from xla_ml.corpus.idioms import idiom_program
from xla_ml.corpus.manifest import RANDOM_FAMILY
from xla_ml.corpus.program import Program, Recipe
from xla_ml.corpus.programs import FAMILIES
from xla_ml.corpus.random_programs import kernel_program, random_program, routine_program
from xla_ml.errors import XlaMlError
from xla_ml.jax import internals
from xla_ml.progress import track
from xla_ml.quiet import import_tensorflow, stderr_muted

BUILTIN_SEEDS = range(60)
BUILTIN_KERNEL_SEEDS = range(260)
BUILTIN_ROUTINE_SEEDS = range(140)
RANDOM_SOURCES = {"random": random_program, "idioms": idiom_program}


def extract(function: Callable[..., Any], *arguments: Any) -> tuple[bytes, Arguments]:
    """Returns the HloModuleProto that `jax.jit(function)` would compile, and its real arguments."""
    jitted: Any = function if hasattr(function, "lower") else jax.jit(function)
    lowered = jitted.lower(*arguments)
    arrays = {
        number: internals.as_numpy(leaf, dtype)
        for number, (leaf, dtype) in enumerate(
            internals.lowered_parameters(jitted, lowered, arguments)
        )
        if not isinstance(leaf, jax.ShapeDtypeStruct)
    }
    return lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(), arrays


def builtin_modules(module_filter: str | None = None) -> Iterator[Extracted]:
    """The built-in programs whose "family/variant" matches the regular expression."""
    chosen = [
        (family, program)
        for family, programs in FAMILIES.items()
        for program in programs()
        if re.search(module_filter or "", f"{family}/{program.variant}")
    ]
    yield from _lowered(chosen, "built-in programs", "xla-ml[corpus]")
    yield from random_modules(BUILTIN_SEEDS, module_filter)
    yield from random_modules(BUILTIN_KERNEL_SEEDS, module_filter, kernel_program)
    yield from random_modules(BUILTIN_ROUTINE_SEEDS, module_filter, routine_program)


def application_modules(module_filter: str | None = None) -> Iterator[Extracted]:
    """The applications whose "library/name" matches the regular expression."""
    chosen = [
        (library, program)
        for library in SPLIT_OF
        for program in applications_of(library)
        if re.search(module_filter or "", f"{library}/{program.variant}")
    ]
    for module in _lowered(chosen, "applications", "it"):
        yield dataclasses.replace(module, split=SPLIT_OF[module.family])
        # Or the process would keep all that every library has traced.
        jax.clear_caches()


def _lowered(
    programs: Sequence[tuple[str, Program | Recipe]], what: str, package: str
) -> Iterator[Extracted]:
    for family, program in track(programs, f"Lowering the {what}"):
        try:
            contents, arguments = lower_program(program)
        except ModuleNotFoundError as error:
            raise XlaMlError(
                f"{family}/{program.variant} needs {error.name}; install {package}, or "
                "choose other programs with --module_filter"
            ) from None
        yield Extracted(family, program.variant, contents, arguments=arguments)


def random_modules(
    seeds: Iterable[int],
    module_filter: str | None = None,
    generate: Callable[[int], Program] = random_program,
) -> Iterator[Extracted]:
    """The random programs of these seeds whose "random/NAME" matches the regular expression."""
    for seed in track(seeds, "Lowering random programs"):
        program = generate(seed)
        if re.search(module_filter or "", f"{RANDOM_FAMILY}/{program.variant}"):
            yield Extracted(
                RANDOM_FAMILY, program.variant, lower_program(program)[0], split="train"
            )


@contextlib.contextmanager
def settings_of(program: Program | Recipe) -> Iterator[None]:
    # Some libraries change the precision when they are imported, for all programs after them.
    with jax.enable_x64(program.x64), jax.default_matmul_precision(None):
        yield


def lower_program(program: Program | Recipe) -> tuple[bytes, Arguments]:
    with settings_of(program):
        if isinstance(program, Program):
            return extract(program.function, *program.arguments)
        if not program.tensorflow:
            return extract(*program.build())
    # The programs import `keras`, which is Keras 3 even where `tf.keras` is the legacy one.
    os.environ["KERAS_BACKEND"] = "tensorflow"
    import_tensorflow(legacy_keras=False)
    from xla_ml.corpus import from_tensorflow

    # TensorFlow warns of each assertion that it leaves out of a module.
    with stderr_muted():
        return from_tensorflow.extract(*program.build())
