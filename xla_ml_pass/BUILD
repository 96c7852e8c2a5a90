load("//tools/bazel:cc.bzl", "WARNINGS", "xla_ml_binary")

package(default_visibility = ["//visibility:public"])

xla_ml_binary(
    name = "hlo-opt-ml",
    srcs = ["//xla_ml_pass/frontends:hlo_opt_ml_main.cc"],
    deps = [
        "//xla_ml_pass/embedded",
        "//xla_ml_pass/frontends:cli",
        "//xla_ml_pass/frontends:worker",
    ],
)

# It embeds no policy, so it can train the first one.
xla_ml_binary(
    name = "hlo-ml-worker",
    srcs = ["//xla_ml_pass/frontends:hlo_ml_worker_main.cc"],
    deps = ["//xla_ml_pass/frontends:worker"],
)

xla_ml_binary(
    name = "libxla_ml_ops.so",
    srcs = ["//xla_ml_pass/frontends:tensorflow/run_op.cc"],
    linkshared = True,
    deps = ["//xla_ml_pass/cpu"],
)

xla_ml_binary(
    name = "_sessions.so",
    srcs = ["//xla_ml_pass/frontends:python/sessions_module.cc"],
    linkshared = True,
    deps = [
        "//xla_ml_pass/frontends:env",
        "@prebuilt//:pybind11",
    ],
)

# It links no XLA, so it can share a process with jaxlib's.
cc_binary(
    name = "libxla_ml_measuring.so",
    srcs = ["//xla_ml_pass/frontends:python/measuring_library.cc"],
    copts = WARNINGS,
    linkshared = True,
    deps = ["//xla_ml_pass/cpu:measuring"],
)
