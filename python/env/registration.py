"""The environments that `gymnasium.make` knows."""

DEFAULT_ENV = "xla-v0"
SITES_ENV = "xla-sites-v0"

# Each one's observation and reward, unless `make` is given others.
ENVIRONMENTS = {
    DEFAULT_ENV: ("features", "size"),
    "xla-instructions-v0": ("features", "instruction_count"),
    "xla-size-v0": ("features", "size_stock"),
    "xla-memory-v0": ("features", "memory_stock"),
    "xla-runtime-v0": ("features", "runtime_stock"),
    "xla-predicted-v0": ("features", "predicted_runtime_stock"),
    "xla-graph-size-v0": ("graph", "size_stock"),
    "xla-opcodes-size-v0": ("opcode_counts", "size_stock"),
    SITES_ENV: ("site_features", "predicted_runtime_stock"),
}


def register() -> None:
    # Not at the top, since importing Gymnasium is what calls this.
    import gymnasium

    for name, (observation, reward) in ENVIRONMENTS.items():
        kind = "site_environment:SiteEnv" if name == SITES_ENV else "environment:XlaEnv"
        gymnasium.register(
            name,
            f"xla_ml.env.{kind}",
            nondeterministic=reward.startswith("runtime"),
            kwargs={"observation_space": observation, "reward_space": reward},
        )
