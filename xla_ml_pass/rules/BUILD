load("//tools/bazel:cc.bzl", "embedded_text", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("rules")

genrule(
    name = "check_rules",
    srcs = ["@rules//:rules.json"],
    outs = ["checked_rules.json"],
    cmd = "$(location @prebuilt//:python) $(location //tools/bazel:check_rules.py) $< $@",
    tools = [
        "//tools/bazel:check_rules.py",
        "@prebuilt//:python",
    ],
)

embedded_text(
    name = "embedded_rules",
    src = "checked_rules.json",
    constant = "kEmbeddedRules",
)

xla_ml_library(
    name = "rules",
    srcs = glob(["*.cc"]) + [":embedded_rules"],
    hdrs = glob(["*.h"]),
    deps = ["//xla_ml_pass/analysis"],
)
