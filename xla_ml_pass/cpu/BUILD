load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("cpu")

MEASURING = glob([
    "agreement.*",
    "array.*",
    "timer.*",
])

xla_ml_library(
    name = "measuring",
    srcs = [file for file in MEASURING if file.endswith(".cc")],
    hdrs = [file for file in MEASURING if file.endswith(".h")],
    xla = "@prebuilt//:headers",
)

xla_ml_library(
    name = "cpu",
    srcs = glob(
        ["*.cc"],
        exclude = MEASURING,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = MEASURING,
    ),
    deps = [
        ":measuring",
        "//xla_ml_pass/analysis",
    ],
)
