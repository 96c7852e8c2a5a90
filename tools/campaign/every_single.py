"""python tools/campaign/every_single.py [FUNCTION...]

Checks the vectorised functions of one f32 on every f32 there is, against NumPy's in f64.
"""

import sys
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import runtimes
from accuracy import BOUND, units_off

import xla_ml.jax

CHUNK = 1 << 16
# Each function, with what the argument's sign does to it.
MIRRORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "sin": np.negative,
    "cos": np.positive,
    "tan": np.negative,
    "arctan": np.negative,
}
PERIODIC = "sin", "cos", "tan"
# From here on, `vectorize-in-range` calls the C library.
FAR = 2**26


def compiled(name: str, action: str) -> Any:
    """It gives the function of its argument and of the negative of that."""
    function = getattr(jnp, name)
    with runtimes.planned_by((f"{action}@0",), is_guarded=False) as plans:
        jitted = xla_ml.jax.jit(lambda x: function(jnp.stack([x, -x])))
        program = jitted.lower(np.zeros(CHUNK, np.float32)).compile()
    if not plans[-1]:
        sys.exit(f"{action} found no site in {name}")
    return program


def largest_error(got: np.ndarray, exact: np.ndarray) -> float:
    """A result that is the exact one rounded counts as half a unit off."""
    differs = got.view(np.uint32) != exact.astype(np.float32).view(np.uint32)
    differs &= ~(np.isnan(got) & np.isnan(exact))
    return units_off(got[differs], exact[differs]).max(initial=0.5)


def worst_errors(name: str) -> dict[str, float]:
    actions = ["vectorize", "vectorize-in-range"][: 1 + (name in PERIODIC)]
    programs = {action: compiled(name, action) for action in actions}
    worst = dict.fromkeys(actions, 0.0)
    for first in range(0, 1 << 31, CHUNK):
        x = np.arange(first, first + CHUNK, dtype=np.uint32).view(np.float32)
        exact = getattr(np, name)(x.astype(np.float64))
        for action in actions[: 1 + bool(x[0] < FAR)]:
            got, mirrored = np.asarray(programs[action](x))
            errors = largest_error(got, exact), largest_error(mirrored, MIRRORS[name](exact))
            worst[action] = max(worst[action], *errors)
    return worst


def main() -> None:
    np.seterr(all="ignore")
    is_wrong = False
    for name in sys.argv[1:] or MIRRORS:
        for action, error in worst_errors(name).items():
            print(f"{name} by {action}: {error:.3f} units in the last place", flush=True)
            is_wrong |= bool(error > BOUND)
    sys.exit(is_wrong)


if __name__ == "__main__":
    main()
