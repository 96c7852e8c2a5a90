exports_files([
    "compiler_opt_configs/cost_model/model.json",
    "compiler_opt_configs/embeddings.json",
    "pyproject.toml",
    "python/compiler/messages.py",
])
