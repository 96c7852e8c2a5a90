load("//tools/bazel:cc.bzl", "embedded_text", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("cost")

embedded_text(
    name = "shipped_model",
    src = "//:compiler_opt_configs/cost_model/model.json",
    constant = "kShippedCostModel",
)

xla_ml_library(
    name = "cost",
    srcs = glob(["*.cc"]) + [":shipped_model"],
    hdrs = glob(["*.h"]),
    deps = ["//xla_ml_pass/analysis"],
)
