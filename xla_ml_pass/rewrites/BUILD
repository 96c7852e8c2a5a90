load("//tools/bazel:cc.bzl", "xla_ml_layer", "xla_ml_library")

xla_ml_layer("rewrites")

# So that a rewrite takes one line of list.cc.
genrule(
    name = "include_all_headers",
    srcs = glob(["*.h"]),
    outs = ["all_headers.h"],
    cmd = "printf '#include \"%s\"\\n' $(SRCS) > $@",
)

xla_ml_library(
    name = "rewrites",
    srcs = glob(["**/*.cc"]) + ["all_headers.h"],
    hdrs = glob(["**/*.h"]),
    deps = ["//xla_ml_pass/rules"],
)
