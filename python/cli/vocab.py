"""xla-ml vocab --input=TRACES --output_dir=DIR

Writes each feature's quantiles, and the names of the actions that the traces take.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli.main import reject_arguments
from xla_ml.trainer.traces import read_traces
from xla_ml.trainer.vocabulary import Vocabulary

_INPUT = flags.DEFINE_string("input", None, "A file from `xla-ml trace`.", required=True)
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "The vocabulary's folder.", required=True)
_BUCKETS = flags.DEFINE_integer("num_buckets", 50, "Quantiles of each feature.", lower_bound=2)


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    vocabulary = Vocabulary.of(read_traces(Path(_INPUT.value)), _BUCKETS.value)
    vocabulary.save(Path(_OUTPUT_DIR.value))
    counts = f"{len(vocabulary.buckets)} features and {len(vocabulary.actions)} actions"
    print(f"{counts} are in {_OUTPUT_DIR.value}")
