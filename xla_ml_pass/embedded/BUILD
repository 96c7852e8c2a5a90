load("//tools/bazel:cc.bzl", "xla_ml_library")

OBJECTS = [
    "policy.o",
    "policy_constants.o",
    "policy_metadata.o",
]

HEADERS = [
    "policy.h",
    "policy_description.h",
]

genrule(
    name = "compile_policy",
    srcs = [
        "@policy//:files",
        "@policy//:model/saved_model.pb",
    ],
    outs = OBJECTS + HEADERS,
    # TensorFlow's messages are shown only if it fails.
    cmd = """
        log=$$($(location @prebuilt//:python) $(location //tools/bazel:compile_policy.py) \
            $$(dirname $(location @policy//:model/saved_model.pb)) $(RULEDIR) 2>&1) ||
            { echo "$$log" | tail -n 20 >&2; exit 1; }
    """,
    message = "Compiling the policy ahead of time",
    tools = [
        "//tools/bazel:compile_policy.py",
        "@prebuilt//:python",
    ],
)

xla_ml_library(
    name = "embedded",
    srcs = ["embedded_runner.cc"] + OBJECTS + HEADERS,
    hdrs = ["embedded_runner.h"],
    visibility = ["//visibility:public"],
    deps = [
        "//xla_ml_pass/runners",
        "//xla_ml_pass/support",
        "@prebuilt//:aot_runtime",
    ],
)
