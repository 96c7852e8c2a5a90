load("//tools/bazel:cc.bzl", "embedded_text", "xla_ml_library")

embedded_text(
    name = "shipped_model",
    src = "//:compiler_opt_configs/cost_model/model.json",
    constant = "kShippedCostModel",
)

xla_ml_library(
    name = "cost",
    srcs = glob(["*.cc"]) + [":shipped_model"],
    hdrs = glob(["*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        "//xla_ml_pass/features",
        "//xla_ml_pass/sites",
        "//xla_ml_pass/support",
    ],
)
