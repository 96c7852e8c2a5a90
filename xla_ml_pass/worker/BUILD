load("//tools/bazel:cc.bzl", "xla_ml_library")

xla_ml_library(
    name = "worker",
    srcs = ["session.cc"],
    hdrs = ["session.h"],
    visibility = ["//xla_ml_pass:__pkg__"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/driver",
        "//xla_ml_pass/module",
        "//xla_ml_pass/support",
    ],
)
