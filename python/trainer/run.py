"""The folder of a training run, and what can be taken from it."""

import shutil
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.policies import GREEDY
from xla_ml.errors import XlaMlError
from xla_ml.files import read_json, replacing, write_json
from xla_ml.measure.objective import Score

RUN_VERSION = 1
# Validation rewards this close are equal, to within the noise of timing.
_REWARD_NOISE = 0.02


@dataclass(frozen=True)
class Summary:
    reward: float
    speedup: float
    worst_speedup: float
    memory: float
    size: float
    # Plans that an offline run could only estimate.
    unmeasured: int

    @classmethod
    def of(
        cls, reward: float, found: Sequence[Score | None], are_estimates: bool = False
    ) -> "Summary":
        scores = [score for score in found if score] or [Score()]
        return cls(
            reward=reward,
            speedup=statistics.geometric_mean(score.speedup for score in scores),
            worst_speedup=min(score.speedup for score in scores),
            memory=statistics.geometric_mean(score.memory for score in scores),
            size=statistics.geometric_mean(score.size for score in scores),
            unmeasured=len(found) if are_estimates else found.count(None),
        )


def check_exportable(output: Path) -> None:
    if output.exists() and any(output.iterdir()) and not (output / "saved_model.pb").exists():
        raise XlaMlError(f"{output} holds other files than a policy; name a new folder")


class Run:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.store = root / "measurements.sqlite"
        self.traces = root / "teacher.tfrecord"
        self.vocabulary = root / "vocabulary"
        self.checkpoints = root / "checkpoints"
        self.events = root / "events"
        self.config = root / "config.gin"
        self._validation = root / "validation.json"

    def policy(self, step: int) -> Path:
        """Step 0 is what the run starts from, and each later one is a round."""
        return self.root / "policy" / str(step)

    def validations(self) -> dict[int, Summary]:
        if not self._validation.exists():
            return {}
        steps = read_json(self._validation, RUN_VERSION)["steps"]
        return {int(step): Summary(**scores) for step, scores in steps.items()}

    def record(self, step: int, validation: Summary) -> None:
        steps = {step: vars(v) for step, v in {**self.validations(), step: validation}.items()}
        write_json(self._validation, {"version": RUN_VERSION, "steps": steps})

    def best_step(self) -> int:
        """The step with the best validation reward; of equals, the latest.

        It is never one that did worse than step 0, from which the run started.
        """
        validations = self.validations()
        if not validations:
            raise XlaMlError(f"{self.root} has no trained policy; run `xla-ml train` first")
        best = max(summary.reward for summary in validations.values())
        least = max(best - _REWARD_NOISE, validations[min(validations)].reward)
        return max(step for step, summary in validations.items() if summary.reward >= least)

    def export(self, output: Path, step: int) -> None:
        """Copies a step's greedy policy to `output`."""
        if not self.policy(step).exists():
            raise XlaMlError(f"{self.root} has no step {step}; it has {list(self.validations())}")
        check_exportable(output)
        with replacing(output) as draft:
            shutil.copytree(self.policy(step) / GREEDY, draft)
