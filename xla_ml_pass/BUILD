load("//tools/bazel:cc.bzl", "xla_ml_binary")

package(default_visibility = ["//visibility:public"])

xla_ml_binary(
    name = "hlo-opt-ml",
    srcs = ["hlo_opt_ml_main.cc"],
    deps = [
        "//xla_ml_pass/cli",
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/embedded",
        "//xla_ml_pass/worker",
    ],
)

alias(
    name = "tensorflow_ops",
    actual = "//xla_ml_pass/tensorflow:libxla_ml_ops.so",
)

alias(
    name = "python_module",
    actual = "//xla_ml_pass/python:_sessions.so",
)

# It embeds no policy, so it can train the first one.
xla_ml_binary(
    name = "hlo-ml-worker",
    srcs = ["hlo_ml_worker_main.cc"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/worker",
    ],
)
