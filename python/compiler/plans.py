"""Plans and their steps."""

from xla_ml.compiler.messages import Plan

# The two flags that help most programs. A policy has to beat applying them to everything.
FIXED_PLAN: Plan = ("small-loops=64KiB", "no-library-reduce")


def action_of(step: str) -> str:
    """A plan's step without its site: "block" for "block@2"."""
    return step.partition("@")[0]
