load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("embedded")

OBJECTIVES = [
    "runtime",
    "memory",
    "size",
]

[genrule(
    name = "compile_" + objective,
    srcs = [
        "@%s_policy//:files" % objective,
        "@%s_policy//:model/saved_model.pb" % objective,
    ],
    outs = [objective + ending for ending in [
        "_policy.h",
        "_policy.o",
        "_policy_constants.o",
        "_policy_metadata.o",
    ]],
    # TensorFlow's messages are shown only if it fails.
    cmd = """
        log=$$($(location @prebuilt//:python) $(location //tools/bazel:compile_policy.py) \
            $$(dirname $(location @%s_policy//:model/saved_model.pb)) $(RULEDIR) %s 2>&1) ||
            { echo "$$log" | tail -n 20 >&2; exit 1; }
    """ % (objective, objective),
    message = "Compiling a policy ahead of time",
    tools = [
        "//tools/bazel:compile_policy.py",
        "@prebuilt//:python",
    ],
) for objective in OBJECTIVES]

xla_ml_library(
    name = "embedded",
    srcs = ["embedded_runner.cc"] + [":compile_" + objective for objective in OBJECTIVES],
    hdrs = ["embedded_runner.h"],
    deps = [
        "//xla_ml_pass/policy",
        "@prebuilt//:aot_runtime",
    ],
)
