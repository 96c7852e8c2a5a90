"""Python's way to the C++ compiler, which alone reads HLO."""
