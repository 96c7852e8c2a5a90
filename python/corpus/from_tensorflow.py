"""Modules from TensorFlow functions."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2
from tensorflow.compiler.xla.service import hlo_pb2

from xla_ml.compiler.arguments import Arguments

_INPUTS = (tf.TensorSpec, tf.Tensor, tf.Variable, np.ndarray, np.generic)
_XLA_TYPES = {"bool": "PRED", "bfloat16": "BF16"}
_XLA_KINDS = {"f": "F", "i": "S", "u": "U", "c": "C"}


def extract(function: Callable[..., Any], *arguments: Any) -> tuple[bytes, Arguments]:
    """Returns the HloModuleProto of `tf.function(function, jit_compile=True)`, and its real arrays.

    The variables and tensors that the function captures are among them, after its arguments.
    """
    compiled = tf.function(function, jit_compile=True)
    given = arguments
    if not all(isinstance(argument, tf.TensorSpec) for argument in arguments):
        # TensorFlow takes specs or tensors, but not both.
        given = tf.nest.map_structure(_zeros_for_spec, arguments)
    proto = _hlo_of(compiled, given)
    leaves = tf.nest.flatten(arguments)
    inputs = [leaf for leaf in leaves if isinstance(leaf, _INPUTS)]
    inputs += _captured_by(compiled.get_concrete_function(*given))
    return proto, _number_arrays(inputs, proto)


def _hlo_of(compiled: Any, arguments: Sequence[Any]) -> bytes:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "device_name is being deprecated")
        stages = compiled.experimental_get_compiler_ir(*arguments)
        return stages(stage="hlo_serialized", device_name="/device:CPU:0")


def _captured_by(concrete: Any) -> list[Any]:
    """The variables and tensors that follow a concrete function's arguments."""
    variables = {id(variable.handle): variable for variable in concrete.variables}
    return [variables.get(id(tensor), tensor) for tensor in concrete.captured_inputs]


def _zeros_for_spec(leaf: Any) -> Any:
    return tf.zeros(leaf.shape, leaf.dtype) if isinstance(leaf, tf.TensorSpec) else leaf


def _number_arrays(inputs: Sequence[Any], proto: bytes) -> Arguments:
    """Pairs parameters with inputs, from which XLA has dropped those that it needs as constants.

    Where the types and shapes leave a doubt, the parameter is left to be generated.
    """
    shapes = hlo_pb2.HloModuleProto.FromString(proto).host_program_shape.parameters
    wanted = [(xla_data_pb2.PrimitiveType.Name(s.element_type), *s.dimensions) for s in shapes]
    offered = [(_xla_type(value.dtype), *value.shape) for value in inputs]
    earliest = _first_match(wanted, offered)
    latest = [len(offered) - 1 - i for i in _first_match(wanted[::-1], offered[::-1])][::-1]
    return {
        number: np.array(inputs[first])
        for number, (first, last) in enumerate(zip(earliest, latest, strict=True))
        if first == last and not isinstance(inputs[first], tf.TensorSpec)
    }


def _first_match(wanted: Sequence[Any], offered: Sequence[Any]) -> list[int]:
    """The earliest places of `wanted` as a subsequence of `offered`; none if it is not one."""
    places: list[int] = []
    for place, item in enumerate(offered):
        if len(places) < len(wanted) and item == wanted[len(places)]:
            places.append(place)
    return places if len(places) == len(wanted) else []


def _xla_type(dtype: Any) -> str:
    numpy = np.dtype(tf.as_dtype(dtype).as_numpy_dtype)
    return _XLA_TYPES.get(numpy.name, f"{_XLA_KINDS.get(numpy.kind)}{8 * numpy.itemsize}")
