load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("support")

xla_ml_library(
    name = "support",
    srcs = [
        "files.cc",
        "json.cc",
        "limits.cc",
        "text.cc",
    ],
    hdrs = [
        "files.h",
        "json.h",
        "lifetime.h",
        "limits.h",
        "objective.h",
        "text.h",
        "version.h",
    ],
)

# For executables only.
xla_ml_library(
    name = "quiet_start",
    srcs = ["quiet_start.cc"],
    hdrs = ["quiet_start.h"],
)
