"""xla-ml export --root_dir=DIR --output_dir=POLICY
xla-ml export --store=FILE --measurements=FILE.jsonl.xz

Copies the policy that did best on the validation split out of a training run. Run it with
`hlo-opt-ml --policy=POLICY`, or embed it with `make build POLICY=POLICY`. With --measurements,
writes the run's store, or another, in the compact form that `xla-ml train` reads.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli.main import optional_path, reject_arguments
from xla_ml.errors import XlaMlError
from xla_ml.measure.store import Store
from xla_ml.trainer.run import Run

_ROOT_DIR = flags.DEFINE_string("root_dir", None, "The training run.")
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "The policy's folder.")
_STEP = flags.DEFINE_integer("step", None, "Take this step instead of the best.")
_STORE = flags.DEFINE_string("store", None, "The measurement store. Default: the run's.")
_MEASUREMENTS = flags.DEFINE_string("measurements", None, "Where to write the store's export.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    output, measurements = optional_path(_OUTPUT_DIR), optional_path(_MEASUREMENTS)
    if not (output or measurements):
        raise flags.Error("give --output_dir, --measurements or both")
    if not _ROOT_DIR.value and (output or not _STORE.value):
        raise flags.Error("give --root_dir")
    run = Run(Path(_ROOT_DIR.value or ""))
    if output:
        step = run.best_step() if _STEP.value is None else _STEP.value
        run.export(output, step)
        print(f"Step {step} is in {output}")
    if measurements:
        path = optional_path(_STORE) or run.store
        if not path.is_file():
            raise XlaMlError(f"{path} is not a measurement store; name one with --store")
        with Store(path) as store:
            store.export(measurements)
            print(f"{store.targets().total()} measurements are in {measurements}")
