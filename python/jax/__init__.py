"""A drop-in for `jax.jit`, whose programs a learned policy optimises for the CPU.

import xla_ml.jax

@xla_ml.jax.jit
def step(state): ...
"""

from xla_ml.extras import naming_extras

with naming_extras("xla_ml.jax"):
    from xla_ml.jax.function import Jitted, jit
from xla_ml.runtime.fallback import FallbackWarning

__all__ = ["FallbackWarning", "Jitted", "jit"]
