load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("driver")

xla_ml_library(
    name = "driver",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        "//xla_ml_pass/actions",
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/policy",
    ],
)
