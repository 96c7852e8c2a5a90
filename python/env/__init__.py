"""XLA as a Gymnasium environment. See docs/environment.md.

env = gymnasium.make("xla_ml:xla-v0", benchmark="module.hlo", reward_space="size")
"""
