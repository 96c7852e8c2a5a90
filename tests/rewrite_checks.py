"""Arrays for the property tests of our rewrites, and the check against stock XLA."""

import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from xla_ml.compiler.worker import Subject, Timer
from xla_ml.corpus.arguments import write_arguments

FLOATS = ["float32", "float64", "bfloat16", "float16"]
INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = st.sampled_from(["float32", *FLOATS, *INTEGERS, "complex64", "complex128"])
TYPES = NUMBERS | st.sampled_from(["float32", "bool"])
SIZES = st.sampled_from([17, 33, 5, 2, 1, 0])
SPECIALS = st.booleans()
ONCE = Timer(budget_secs=0, min_rounds=1)
FEW = settings(max_examples=16)


def array(shape, dtype, specials, compared=False):
    """Small whole numbers, so that most sums are exact in any order.

    What is `compared` gets no NaN: stock XLA's maximum keeps or drops one by its terms' order.
    """
    random = np.random.default_rng(sum(shape))
    values = random.integers(0 if dtype[0] in "ub" else -2, 3, shape).astype(jnp.dtype(dtype))
    if specials and dtype in FLOATS and values.size:
        odd = np.inf if compared else np.nan
        values.flat[random.integers(values.size, size=3)] = odd, np.inf, -np.inf
    if compared and dtype in FLOATS:
        values[values == 0] = 1
    return values


def saved_call(folder, function, *arrays):
    with jax.enable_x64(True):
        lowered = jax.jit(function, keep_unused=True).lower(*arrays)
    path = folder / "module.pb"
    path.write_bytes(lowered.compiler_ir("hlo").as_serialized_hlo_module_proto())
    return Subject(path, 2, write_arguments(path, dict(enumerate(arrays))))


def check_rewrites(worker, actions, function, *arrays, applies=False):
    """`applies` says that the first action must find a site."""
    with tempfile.TemporaryDirectory() as folder:
        subject = saved_call(Path(folder), function, *arrays)
        everywhere = (f"{a}@{site}" for a in actions if "@" not in a for site in range(12))
        plan = (*everywhere, *(action for action in actions if "@" in action))
        if applies:
            assert any(
                actions[0] in step for step in worker.replay(subject, plan).allowed_actions()
            )
        measured = worker.measure(subject, plan, ONCE)
    assert measured["outputs_agree"], measured["mismatch"]
    return measured


def is_wide(dtype):
    return dtype not in ("bfloat16", "float16")
