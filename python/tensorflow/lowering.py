"""One signature of a TensorFlow function, as HLO, and how tensors and variables map onto that."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2
from tensorflow.compiler.xla.service import hlo_pb2

from xla_ml.compiler.worker import Worker
from xla_ml.corpus.arguments import Arguments
from xla_ml.planning.fallback import Unsupported

_TYPES = {
    "PRED": tf.bool,
    "BF16": tf.bfloat16,
    **{f"F{bits}": tf.as_dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"C{bits}": tf.as_dtype(f"complex{bits}") for bits in (64, 128)},
    **{f"S{bits}": tf.as_dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": tf.as_dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}


def is_array(leaf: Any) -> bool:
    return isinstance(leaf, tf.Tensor | np.ndarray | np.generic)


def hlo_of(compiled: Any, arguments: Sequence[Any]) -> bytes:
    """The HloModuleProto of a function with `jit_compile=True`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "device_name is being deprecated")
        stages = compiled.experimental_get_compiler_ir(*arguments)
        return stages(stage="hlo_serialized", device_name="/device:CPU:0")


def captured_by(concrete: Any) -> list[Any]:
    """The variables and tensors that follow a concrete function's arguments."""
    variables = {id(variable.handle): variable for variable in concrete.variables}
    return [variables.get(id(tensor), tensor) for tensor in concrete.captured_inputs]


class Lowered:
    """A `Program` for the planner. Raises Unsupported where HLO alone cannot stand for the call."""

    option_names = ""

    def __init__(self, name: str, function: Callable[..., Any], args: Any, kwargs: Any) -> None:
        self.name = name
        leaves = tf.nest.flatten((args, kwargs))
        self.places = [place for place, leaf in enumerate(leaves) if is_array(leaf)]
        self._inputs = [tf.convert_to_tensor(leaves[place]) for place in self.places]
        if any(isinstance(x, tf.RaggedTensor | tf.SparseTensor | tf.IndexedSlices) for x in leaves):
            raise Unsupported("it takes a ragged or sparse tensor")

        def on_arrays(*arrays: tf.Tensor) -> Any:
            given = dict(zip(self.places, arrays, strict=True))
            filled = [given.get(place, leaf) for place, leaf in enumerate(leaves)]
            positional, keywords = tf.nest.pack_sequence_as((args, kwargs), filled)
            return function(*positional, **keywords)

        compiled = tf.function(on_arrays, jit_compile=True)
        try:
            concrete = compiled.get_concrete_function(*self._inputs)
            self._hlo = hlo_of(compiled, self._inputs)
        except (tf.errors.OpError, ValueError) as error:
            raise Unsupported(f"XLA cannot compile it: {str(error).strip()[:300]}") from None
        self.captured = captured_by(concrete)
        self.structure = concrete.structured_outputs
        self._match(hlo_pb2.HloModuleProto.FromString(self._hlo))

    def _match(self, module: Any) -> None:
        shape = module.host_program_shape
        parameters = [*self._inputs, *self.captured]
        if any(value.shape.num_elements() == 0 for value in parameters):
            raise Unsupported("it has an empty array, which XLA takes for a constant")
        if [*map(_spec, shape.parameters)] != [tf.TensorSpec(p.shape, p.dtype) for p in parameters]:
            raise Unsupported(
                "XLA needs the value of an argument to compile it; pass that as a Python value"
            )
        is_tuple = shape.result.element_type == xla_data_pb2.TUPLE
        self.results = [*map(_spec, shape.result.tuple_shapes if is_tuple else [shape.result])]
        # The new value of each variable that it assigns follows the outputs.
        self.assigned = {
            (*alias.output_shape_index, 0)[0]: parameters[alias.parameter_number]
            for alias in module.input_output_alias.entries
        }
        outputs = [leaf for leaf in tf.nest.flatten(self.structure) if leaf is not None]
        kept = [spec.dtype for i, spec in enumerate(self.results) if i not in self.assigned]
        if not all(map(is_array, outputs)) or kept != [output.dtype for output in outputs]:
            raise Unsupported("it returns a constant, or something other than dense tensors")

    def identity(self) -> bytes:
        return hlo_pb2.HloModuleProto.FromString(self._hlo).SerializeToString(deterministic=True)

    def hlo(self) -> bytes:
        return self._hlo

    def options(self) -> bytes:
        return b""

    def arguments(self) -> Arguments:
        return dict(
            enumerate(np.asarray(value.numpy()) for value in [*self._inputs, *self.captured])
        )

    def make_worker(self, timeout_secs: float) -> Worker:
        return Worker(timeout_secs)


def _spec(shape: Any) -> tf.TensorSpec:
    name = xla_data_pb2.PrimitiveType.Name(shape.element_type)
    if name not in _TYPES or any(shape.is_dynamic_dimension):
        raise Unsupported("it has a result whose shape depends on values, or an unusual type")
    return tf.TensorSpec(shape.dimensions, _TYPES[name])
