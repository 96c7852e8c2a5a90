"""Bazel's own packages load this; nothing that we build uses it."""

def bzl_library(**_kwargs):
    pass
