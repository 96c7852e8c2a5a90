"""@rules: the rules to embed. --repo_env=XLA_ML_RULES=FILE names others than ours."""

def _rules_repository(ctx):
    name = ctx.getenv("XLA_ML_RULES") or "compiler_opt_configs/rules/rules.json"
    file = ctx.path(name) if name.startswith("/") else ctx.workspace_root.get_child(name)
    if not file.exists:
        fail("There is no %s. Name a file that `xla-ml rules learn` wrote." % file)
    ctx.symlink(file, "rules.json")
    ctx.file("BUILD", 'exports_files(["rules.json"])')

rules_repository = repository_rule(implementation = _rules_repository, local = True)
