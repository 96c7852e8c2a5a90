"""The unit of the built-in corpus: one function at one set of shapes and types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Program:
    """A function to compile, and its arguments.

    They are pytrees. A `jax.ShapeDtypeStruct` or `tf.TensorSpec` is generated when the module
    runs, and a real array is stored with it.
    """

    variant: str
    function: Callable[..., Any]
    arguments: Sequence[Any]
    x64: bool = False


# A function, followed by its arguments.
Call = tuple[Any, ...]


@dataclass(frozen=True)
class Recipe:
    """A program that has only its name until it is built, so that listing it imports nothing."""

    variant: str
    build: Callable[[], Call]
    x64: bool = False
    tensorflow: bool = False


# A family yields the variants of one kind of program, and is named after its function.
Family = Callable[[], Iterable[Program | Recipe]]
