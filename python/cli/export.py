"""xla-ml export --root_dir=DIR --output_dir=POLICY

Copies the policy that did best on the validation split out of a training run. Run it with
`hlo-opt-ml --policy=POLICY`, or embed it with `make build POLICY=POLICY`.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli.main import reject_arguments
from xla_ml.trainer.run import Run

_ROOT_DIR = flags.DEFINE_string("root_dir", None, "The training run.", required=True)
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "The policy's folder.", required=True)
_STEP = flags.DEFINE_integer("step", None, "Take this step instead of the best.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    run = Run(Path(_ROOT_DIR.value))
    step = run.best_step() if _STEP.value is None else _STEP.value
    run.export(Path(_OUTPUT_DIR.value), step)
    print(f"Step {step} is in {_OUTPUT_DIR.value}")
