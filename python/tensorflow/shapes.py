"""XLA's shapes as TensorFlow's specs."""

import math
from typing import Any

import tensorflow as tf
from tensorflow.compiler.xla import xla_data_pb2

from xla_ml.runtime.fallback import Unsupported

_TYPES = {
    "PRED": tf.bool,
    "BF16": tf.bfloat16,
    **{f"F{bits}": tf.as_dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"C{bits}": tf.as_dtype(f"complex{bits}") for bits in (64, 128)},
    **{f"S{bits}": tf.as_dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": tf.as_dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}


def bytes_of(spec: tf.TensorSpec) -> int:
    return math.prod(spec.shape) * spec.dtype.size


def spec_of(shape: Any) -> tf.TensorSpec:
    name = xla_data_pb2.PrimitiveType.Name(shape.element_type)
    if name not in _TYPES or any(shape.is_dynamic_dimension):
        raise Unsupported("it has a result whose shape depends on values, or an unusual type")
    return tf.TensorSpec(shape.dimensions, _TYPES[name])
