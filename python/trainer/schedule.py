"""What a training run does, and what it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gin

# The values of `Schedule.problem` for a policy that decides at each site.
SITE_PROBLEMS = "sites", "sites+order"


@gin.configurable
@dataclass(frozen=True)
class Schedule:
    # @Bandit, @Cloning, @Ppo, @Dqn or @Evolution. None is the bandit for sites, and else PPO.
    learner: Any = None
    rounds: int = 4
    updates_per_round: int = 100
    # Train on one module in this many, to measure less.
    modules_every: int = 1
    # For whole modules: one in this many is measured on one thread too. 0 is none.
    one_thread_every: int = 3
    timeout_secs: float = 30
    seed: int = 0
    # What the policy decides about: the "module", its "sites", or "sites+order", with the order
    # of its kernels. A policy to fine-tune keeps its own.
    problem: str = "module"
    # Whose XLA builds and runs the programs: "xla" is ours, and "jax" is jaxlib's. By default it
    # is jaxlib's for "sites", and for a corpus with calls that only JAX can make.
    runtime: str = ""


@dataclass(frozen=True)
class Sources:
    """What a run starts from, besides its corpus."""

    split: str = "train"
    # The measurement store, if not the run's own, and exports to add to it.
    store: Path | None = None
    measurements: Sequence[Path] = ()
    # Learn from the store alone.
    offline: bool = False
    # A policy to fine-tune, as `load_actor` names it.
    init_policy: str | None = None
    # These replace the teacher's traces, and the vocabulary made of them.
    traces: Path | None = None
    vocabulary: Path | None = None
