load("//tools/bazel:cc.bzl", "xla_ml_binary")

xla_ml_binary(
    name = "libxla_ml_ops.so",
    srcs = ["run_op.cc"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/module",
        "//xla_ml_pass/support",
    ],
)
