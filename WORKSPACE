workspace(name = "xla_ml")

# Bazel would download these three for its built-in workspace, though we use none of them.
[local_repository(
    name = name,
    path = "tools/bazel/stubs/" + name,
) for name in [
    "bazel_skylib",
    "rules_cc",
    "rules_python",
]]

load("//tools/bazel:policy.bzl", "policy_repository")
load("//tools/bazel:prebuilt.bzl", "prebuilt_repository")
load("//tools/bazel:rules.bzl", "rules_repository")

prebuilt_repository(name = "prebuilt")

rules_repository(name = "rules")

[policy_repository(
    name = objective + "_policy",
    default = "compiler_opt_configs/policies/%s/saved_policy" % objective,
    variable = variable,
) for objective, variable in [
    ("runtime", "XLA_ML_POLICY"),
    ("memory", "XLA_ML_MEMORY_POLICY"),
    ("size", "XLA_ML_SIZE_POLICY"),
]]

register_toolchains("@prebuilt//:clang")
