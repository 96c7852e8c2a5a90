"""Measures a policy afresh, beside stock XLA and other ways to choose a plan."""
