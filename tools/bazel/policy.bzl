"""@OBJECTIVE_policy: a SavedModel to embed. --repo_env=VARIABLE=DIR names another than ours."""

_BUILD = """
exports_files(["model/saved_model.pb"])

filegroup(name = "files", srcs = glob(["model/**"]), visibility = ["//visibility:public"])
"""

def _policy_repository(ctx):
    folder = ctx.getenv(ctx.attr.variable) or ctx.attr.default
    model = ctx.path(folder) if folder.startswith("/") else ctx.workspace_root.get_child(folder)
    for name in ["saved_model.pb", "policy_spec.json"]:
        if not model.get_child(name).exists:
            fail("%s has no %s. Name a policy that `xla-ml export` wrote." % (model, name))
    ctx.symlink(model, "model")
    ctx.file("BUILD", _BUILD)

policy_repository = repository_rule(
    implementation = _policy_repository,
    attrs = {"default": attr.string(), "variable": attr.string()},
    local = True,
)
