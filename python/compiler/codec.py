"""Dataclasses as JSON, and back by their fields' types."""

import dataclasses
import functools
import json
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def encode(value: Any) -> bytes:
    return _ENCODER.encode(value).encode()


def decode(kind: type[T], value: Any) -> T:
    """Keys that `kind` lacks are ignored. Raises TypeError or ValueError if `value` is not one."""
    return _decoder(typing.cast(Any, kind))(value)


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    return sorted(value) if isinstance(value, frozenset) else vars(value)


_ENCODER = json.JSONEncoder(default=_plain)


@functools.cache
def _decoder(kind: Any) -> Callable[[Any], Any]:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if dataclasses.is_dataclass(kind):
        fields = {name: _decoder(hint) for name, hint in typing.get_type_hints(kind).items()}
        make: Any = kind
        return lambda v: make(**{name: read(v[name]) for name, read in fields.items() if name in v})
    if origin is types.UnionType:
        return lambda v: None if v is None else _decoder(parts[0])(v)
    if origin is tuple and parts[-1] is not Ellipsis:
        return lambda v: tuple(_decoder(part)(item) for part, item in zip(parts, v, strict=True))
    if origin is tuple:
        return lambda v: tuple(map(_decoder(parts[0]), v))
    return kind if kind in (float, int, Path) else lambda v: v
