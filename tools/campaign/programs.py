"""Makes a small program from a seed.

The corpus has what people run. These are for what they seldom do.
"""

from random import Random

import arrays
import hazards
import indices
import loops
import numpy as np
from chains import chain
from oracle import NO_SIMPLIFIER, Program

# For a rewrite, what makes programs that have its sites.
SITE_MAKERS = {
    "few-kernels": loops.small_steps,
    "block-lanes": loops.lanes_together,
    "stop-lanes": loops.lanes_apart,
    "mask-updates": loops.undone_updates,
    "hoist-dots": loops.scanned_products,
    "expand-linear-algebra": loops.small_systems,
    "convolve-by-dot": arrays.spreading_convolution,
    "loop-convolution": arrays.long_convolution,
    "reorder-convolution": arrays.looped_convolution,
    "sum-taps": arrays.depthwise_gradient,
    "transpose-dot": arrays.weight_gradient,
    "share-halo": arrays.shifts,
    "fuse-long-reduce": arrays.long_total,
    "block-scatter": arrays.segment_totals,
    "select-ranks": arrays.ranked,
    "vectorize": arrays.functions,
    "vectorize-in-range": arrays.periodic_functions,
    "combine": indices.index_arithmetic,
}
# Our own XLA cannot call LAPACK.
ONLY_IN_JAX = loops.small_systems

_MAKERS = {
    **dict.fromkeys(SITE_MAKERS.values(), 1),
    loops.small_steps: 3,
    indices.index_arithmetic: 4,
    chain: 8,
    hazards.repeated: 4,
    hazards.parted: 6,
    hazards.compensated: 1,
    hazards.narrow_constants: 1,
    hazards.plain: 3,
    hazards.narrow_norm: 1,
    hazards.extremum: 2,
    hazards.matched: 1,
    hazards.scaled_products: 1,
    hazards.smooth: 1,
}


def make_program(seed: int, in_jax: bool) -> Program:
    """With `in_jax`, some have flags of the user's own, which only JAX takes for one program."""
    draw, numbers = Random(seed), np.random.default_rng(seed)
    odds = _MAKERS if in_jax else _MAKERS | {ONLY_IN_JAX: 0}
    [maker] = draw.choices(list(odds), list(odds.values()))
    parts = [maker(draw, numbers)]
    # A rewrite in one part must leave the meaning of another.
    has_no_sites = maker in (hazards.narrow_constants, hazards.plain)
    if has_no_sites or (maker is not chain and draw.random() < 0.15):
        parts.append(hazards.smooth(draw, numbers))
    options: dict[str, object] = {"donate_argnums": 0} if draw.random() < 0.2 else {}
    if in_jax and maker is not chain and draw.random() < (0.5 if has_no_sites else 0.1):
        options["compiler_options"] = NO_SIMPLIFIER
    return Program(parts, options)
