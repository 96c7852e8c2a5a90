load("//tools/bazel:cc.bzl", "xla_ml_library")

xla_ml_library(
    name = "features",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
)
