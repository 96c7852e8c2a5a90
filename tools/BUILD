load("//tools/bazel:cc.bzl", "xla_ml_binary")

xla_ml_binary(
    name = "benchmark_overhead",
    srcs = ["benchmark_overhead.cc"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/driver",
        "//xla_ml_pass/embedded",
        "//xla_ml_pass/module",
        "//xla_ml_pass/support",
        "//xla_ml_pass/support:quiet_start",
    ],
)
