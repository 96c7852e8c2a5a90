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

def embedded_text(name, src, constant):
    """A C++ source that defines `const char xla_ml::CONSTANT[]` as the text of `src`."""
    native.genrule(
        name = name,
        srcs = [src],
        outs = [name + ".cc"],
        cmd = """
            { echo 'namespace xla_ml { extern const char %s[] = R"text('
              cat $<
              echo ')text"; }'; } > $@
        """ % constant,
    )
