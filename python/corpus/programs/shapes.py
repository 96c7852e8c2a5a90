"""Argument shapes, and the constructor that names a variant after its settings."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp

from xla_ml.corpus.program import Program

Shape = jax.ShapeDtypeStruct


def _of_type(dtype: Any) -> Callable[..., Shape]:
    return lambda *dimensions: Shape(dimensions, dtype)


bf16 = _of_type(jnp.bfloat16)
f32 = _of_type(jnp.float32)
f64 = _of_type(jnp.float64)
i32 = _of_type(jnp.int32)
u8 = _of_type(jnp.uint8)
u32 = _of_type(jnp.uint32)
pred = _of_type(jnp.bool_)
KEY = u32(2)


def fit_gradient(function: Callable[..., Any]) -> Callable[..., Any]:
    def loss(*arguments: Any) -> jax.Array:
        # The target is not zero, since many programs conserve the norm of their output.
        outputs = jax.tree.leaves(function(*arguments))
        return jnp.asarray(sum(jnp.mean((output - 0.5) ** 2) for output in outputs))

    return jax.value_and_grad(loss)


def program(
    label: str,
    function: Callable[..., Any],
    *arguments: Any,
    batch: int = 0,
    grad: bool = False,
    **static: int,
) -> Program:
    """Builds a variant of `function`, with the keyword arguments `static` bound.

    `grad` differentiates a least-squares fit of the outputs with respect to the first argument.
    `batch` then maps the function over a new leading axis of every argument.
    """
    dtypes = {leaf.dtype.name for leaf in jax.tree.leaves(arguments)}
    name = [label, *(f"{key}{int(value)}" for key, value in static.items())]
    name += [short for full, short in [("float64", "f64"), ("bfloat16", "bf16")] if full in dtypes]
    if static:
        function = partial(function, **static)
    if grad:
        function = fit_gradient(function)
        name.append("grad")
    if batch:
        function = jax.vmap(function)
        arguments = jax.tree.map(lambda leaf: Shape((batch, *leaf.shape), leaf.dtype), arguments)
        name.append(f"batch{batch}")
    return Program("_".join(name), function, arguments, x64="float64" in dtypes)
