load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("module")

xla_ml_library(
    name = "module",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = ["//xla_ml_pass/support"],
)
