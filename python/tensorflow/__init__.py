"""Runs a `tf.function` or a Keras model as a program that a learned policy optimises for the CPU.

import xla_ml.tensorflow

fast = xla_ml.tensorflow.jit(model)
"""

from xla_ml.extras import naming_extras

# First, so that a hook which waits for TensorFlow finds none of our modules half loaded.
with naming_extras("xla_ml.tensorflow"):
    import tensorflow  # noqa: F401

from xla_ml.runtime.fallback import FallbackWarning
from xla_ml.tensorflow.everywhere import disable, enable
from xla_ml.tensorflow.function import Jitted, jit

__all__ = ["FallbackWarning", "Jitted", "disable", "enable", "jit"]
