"""The environment, by hand."""
