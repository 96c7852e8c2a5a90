"""Our C++ rules: the native ones, with XLA and warnings as errors."""

WARNINGS = ["-Wall", "-Wextra", "-Werror"]

# Each folder of xla_ml_pass may use only those before it.
_LAYERS = [
    "support",
    "module",
    "analysis",
    "rules",
    "rewrites",
    "cpu",
    "guards",
    "actions",
    "policy",
    "embedded",
    "driver",
    "cost",
    "frontends",
]

def xla_ml_layer(name):
    """Makes this package's libraries visible to all but the layers before it."""
    earlier = _LAYERS[:_LAYERS.index(name)]
    native.package_group(
        name = "users",
        packages = ["public"] + ["-//xla_ml_pass/%s/..." % layer for layer in earlier],
    )

def xla_ml_library(name, deps = [], xla = "@prebuilt//:xla", visibility = [":users"], **kwargs):
    native.cc_library(name = name, copts = WARNINGS, deps = deps + [xla], visibility = visibility, **kwargs)

def xla_ml_test(name, deps = [], **kwargs):
    native.cc_test(name = name, copts = WARNINGS, deps = deps + ["@prebuilt//:gtest", "@prebuilt//:xla"], **kwargs)

def xla_ml_binary(name, deps = [], **kwargs):
    native.cc_binary(
        name = name,
        copts = WARNINGS,
        # Our wheel has XLA's library in the same folder.
        linkopts = ["-Wl,-rpath,$$ORIGIN"],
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
