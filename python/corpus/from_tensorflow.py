"""Modules from TensorFlow functions."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf


def extract(function: Callable[..., Any], *arguments: Any) -> bytes:
    """Returns the HloModuleProto of `tf.function(function, jit_compile=True)`."""
    compiled = tf.function(function, jit_compile=True)
    return compiled.experimental_get_compiler_ir(*arguments)(
        stage="hlo_serialized", device_name="/device:CPU:0"
    )
