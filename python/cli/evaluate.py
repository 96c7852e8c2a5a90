"""xla-ml evaluate --data_path=CORPUS [--policy_path=POLICY]

Measures a policy on a corpus, beside stock XLA and the fixed plan. Leave the machine idle.
Fails if a module cannot be measured, or if the policy changes an output.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli.main import reject_arguments
from xla_ml.corpus.manifest import SPLITS, Corpus
from xla_ml.errors import XlaMlError
from xla_ml.evaluation import evaluate
from xla_ml.files import write_json

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.", required=True)
_POLICY = flags.DEFINE_string("policy_path", "embedded", "A saved policy.")
_SPLIT = flags.DEFINE_enum("split", "test", [*SPLITS, "all"], "The modules to measure.")
_FILTER = flags.DEFINE_string("module_filter", None, "Only modules whose names match.")
_MEASURE_SECS = flags.DEFINE_float("measure_secs", 0.5, "Seconds to time each ratio.", 1e-3)
_OUTPUT_JSON = flags.DEFINE_string("output_json", None, "Write the report here too.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    modules = Corpus.open(Path(_DATA_PATH.value)).select(_SPLIT.value, _FILTER.value)
    report = evaluate(modules, _POLICY.value, _MEASURE_SECS.value)
    if _OUTPUT_JSON.value:
        write_json(Path(_OUTPUT_JSON.value), report.to_json())
    report.print()
    if faults := report.faults():
        raise XlaMlError("\n".join(faults))
