load("//tools/bazel:cc.bzl", "xla_ml_test")

# bazel run //examples/cpp:pipeline
xla_ml_test(
    name = "pipeline",
    size = "small",
    srcs = ["pipeline.cc"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/driver",
        "//xla_ml_pass/embedded",
        # It registers the compiler for `Compiler::GetForPlatform`.
        "@prebuilt//:tensorflow_cc",
    ],
)
