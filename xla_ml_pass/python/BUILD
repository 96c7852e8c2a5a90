load("//tools/bazel:cc.bzl", "xla_ml_binary")

xla_ml_binary(
    name = "_sessions.so",
    srcs = ["sessions_module.cc"],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        "//xla_ml_pass/env",
        "@prebuilt//:pybind11",
    ],
)
