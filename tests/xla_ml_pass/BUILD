load("//tools/bazel:cc.bzl", "xla_ml_binary", "xla_ml_test")

xla_ml_test(
    name = "rewrites_test",
    size = "small",
    srcs = glob(["rewrites/*"]),
    deps = ["//xla_ml_pass/frontends"],
)

xla_ml_test(
    name = "driver_test",
    size = "small",
    srcs = glob(["*_test.cc"]),
    deps = [
        "//xla_ml_pass/driver",
        "@prebuilt//:tensorflow_cc",
    ],
)

xla_ml_binary(
    name = "hlo-opt-ml-faulty",
    srcs = ["faulty_main.cc"],
    deps = [
        "//xla_ml_pass/cpu",
        "//xla_ml_pass/embedded",
        "//xla_ml_pass/frontends:cli",
        "//xla_ml_pass/frontends:worker",
    ],
)
