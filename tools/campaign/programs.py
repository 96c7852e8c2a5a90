"""Makes a small program from a seed.

The corpus has what people run. These are for what they seldom do.
"""

from random import Random

import hazards
import numpy as np
from chains import chain
from oracle import NO_SIMPLIFIER, Program

_MAKERS = {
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


def make_program(seed: int, has_flags: bool) -> Program:
    """With `has_flags`, some have flags of the user's own, which only JAX takes for one program."""
    draw, numbers = Random(seed), np.random.default_rng(seed)
    [maker] = draw.choices(list(_MAKERS), list(_MAKERS.values()))
    parts = [maker(draw, numbers)]
    # A rewrite in one part must leave the meaning of another.
    has_no_sites = maker in (hazards.narrow_constants, hazards.plain)
    if has_no_sites or (maker is not chain and draw.random() < 0.15):
        parts.append(hazards.smooth(draw, numbers))
    options: dict[str, object] = {"donate_argnums": 0} if draw.random() < 0.2 else {}
    if has_flags and maker is not chain and draw.random() < (0.5 if has_no_sites else 0.1):
        options["compiler_options"] = NO_SIMPLIFIER
    return Program(parts, options)
