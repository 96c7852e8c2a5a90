"""Runs a `tf.function` or a Keras model as a program that a learned policy optimises for the CPU.

import xla_ml.tensorflow

fast = xla_ml.tensorflow.jit(model)
"""

from xla_ml.runtime.fallback import FallbackWarning
from xla_ml.tensorflow.function import Jitted, jit

__all__ = ["FallbackWarning", "Jitted", "jit"]
