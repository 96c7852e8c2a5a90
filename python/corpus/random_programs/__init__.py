"""Seeded random programs, made of the motifs that real ones are made of."""

from xla_ml.corpus.random_programs.composition import (
    kernel_program,
    random_program,
    routine_program,
)

__all__ = ["kernel_program", "random_program", "routine_program"]
