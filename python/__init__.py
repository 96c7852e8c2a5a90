"""MLGO for XLA: learned policies that choose the compiler's passes."""
