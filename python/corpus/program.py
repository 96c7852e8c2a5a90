"""The unit of the built-in corpus: one JAX function at one set of shapes and types."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Program:
    """A function to compile, with its arguments as pytrees of `jax.ShapeDtypeStruct`."""

    variant: str
    function: Callable[..., Any]
    arguments: Sequence[Any]
    x64: bool = False


# A family yields the variants of one kind of program, and is named after its function.
Family = Callable[[], Iterable[Program]]
