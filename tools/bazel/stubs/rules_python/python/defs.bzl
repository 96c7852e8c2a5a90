"""Bazel's own packages load this; nothing that we build uses it."""

def _nothing(**_kwargs):
    pass

py_binary = _nothing
py_library = _nothing
py_test = _nothing
