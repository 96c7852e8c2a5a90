load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("frontends")

exports_files(glob([
    "*_main.cc",
    "python/*.cc",
    "tensorflow/*.cc",
]))

genrule(
    name = "generate_messages",
    srcs = ["//:python/compiler/messages.py"],
    outs = ["messages.h"],
    cmd = "$(location @prebuilt//:python) $(location //tools/bazel:generate_messages.py) $< > $@",
    tools = [
        "//tools/bazel:generate_messages.py",
        "@prebuilt//:python",
    ],
)

xla_ml_library(
    name = "frontends",
    srcs = ["input.cc"],
    hdrs = glob(["*.h"]) + ["messages.h"],
    deps = [
        "//xla_ml_pass/cost",
        "//xla_ml_pass/driver",
    ],
)

[xla_ml_library(
    name = name,
    srcs = glob([name + "/*.cc"]),
    hdrs = glob([name + "/*.h"]),
    deps = [":frontends"] + deps,
) for name, deps in {
    "cli": ["//xla_ml_pass/support:quiet_start"],
    "env": [],
    "worker": [
        ":env",
        "//xla_ml_pass/support:quiet_start",
    ],
}.items()]
