"""Our C++ rules: the native ones, with XLA and warnings as errors."""

_WARNINGS = ["-Wall", "-Wextra", "-Werror"]

def xla_ml_library(name, deps = [], **kwargs):
    native.cc_library(name = name, copts = _WARNINGS, deps = deps + ["@prebuilt//:xla"], **kwargs)

def xla_ml_test(name, deps = [], **kwargs):
    native.cc_test(name = name, copts = _WARNINGS, deps = deps + ["@prebuilt//:xla"], **kwargs)

def xla_ml_binary(name, deps = [], **kwargs):
    native.cc_binary(
        name = name,
        copts = _WARNINGS,
        # Where TensorFlow lies once our wheel is installed beside it.
        linkopts = ["-Wl,-rpath,$$ORIGIN/../../tensorflow"],
        deps = deps + ["@prebuilt//:xla"],
        **kwargs
    )
