load("//tools/bazel:cc.bzl", "xla_ml_library")

xla_ml_library(
    name = "cli",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//xla_ml_pass/actions",
        "//xla_ml_pass/cost",
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/driver",
        "//xla_ml_pass/module",
        "//xla_ml_pass/runners",
        "//xla_ml_pass/support",
        "//xla_ml_pass/support:quiet_start",
    ],
)
