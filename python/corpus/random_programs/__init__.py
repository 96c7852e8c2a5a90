"""Seeded random programs, made of the motifs that real ones are made of."""

from xla_ml.corpus.random_programs.composition import random_program

__all__ = ["random_program"]
