load("//tools/bazel:cc.bzl", "embedded_text", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("analysis")

embedded_text(
    name = "shipped_embeddings",
    src = "//:compiler_opt_configs/embeddings.json",
    constant = "kShippedEmbeddings",
)

xla_ml_library(
    name = "analysis",
    srcs = glob(["*.cc"]) + [":shipped_embeddings"],
    hdrs = glob(["*.h"]),
    deps = ["//xla_ml_pass/module"],
)
