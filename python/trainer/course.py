"""What the training loop asks of a problem: whole modules, or sites."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.measure.case import Module
from xla_ml.measure.objective import Objective
from xla_ml.measure.scorer import Scorer
from xla_ml.trainer.experience import Playground
from xla_ml.trainer.networks import Actor, Specs
from xla_ml.trainer.run import Run, Summary
from xla_ml.trainer.schedule import Schedule, Sources


@dataclass(frozen=True)
class Setting:
    run: Run
    sources: Sources
    schedule: Schedule
    objective: Objective
    scorer: Scorer
    modules: Sequence[Module]
    # Steps are compared on these, or on `modules` if there are none.
    held_out: Sequence[Module]
    # By family, for the rest of the corpus.
    other_splits: Mapping[str, str]


class Course(abc.ABC):
    """Making one takes the first measurements. `initial` is a policy to fine-tune."""

    # The most threads that any of its cases was measured with.
    threads: int

    @abc.abstractmethod
    def __init__(self, setting: Setting, initial: Actor | None) -> None: ...

    @abc.abstractmethod
    def new_specs(self) -> Specs:
        """For a policy that starts from nothing."""

    @abc.abstractmethod
    def playground(self, specs: Specs) -> Playground:
        """Plays against all that has been measured so far."""

    @abc.abstractmethod
    def measure(self, actor: Actor, step: int, random: np.random.Generator) -> None:
        """Spends measurements where the policy of that step needs them."""

    @abc.abstractmethod
    def validate(self, actor: Actor, policy: Path) -> Summary:
        """`policy` is the folder that `actor` was saved to."""

    def best_single_plan(self) -> Plan | None:
        return None
