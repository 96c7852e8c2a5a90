"""xla-ml train --data_path=CORPUS --root_dir=DIR [--gin_files=FILE]

Searches the corpus's train split for good plans, clones them, and improves the policy with PPO.
It measures run time, so leave the machine idle. The same command resumes an interrupted run.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import gin_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.corpus.manifest import Corpus
from xla_ml.trainer.pipeline import train
from xla_ml.trainer.run import Run

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.", required=True)
_ROOT_DIR = flags.DEFINE_string("root_dir", None, "Where the run is kept.", required=True)
_WORKERS = flags.DEFINE_integer("num_workers", None, "Default: one a core.", lower_bound=1)
_TRACES = flags.DEFINE_string("traces", None, "Clone these, from `xla-ml trace`; do not search.")
_VOCAB_DIR = flags.DEFINE_string("vocab_dir", None, "Use this one, from `xla-ml vocab`.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    gin_flags.parse()
    run = Run(Path(_ROOT_DIR.value))
    traces, vocabulary = (Path(f.value) if f.value else None for f in (_TRACES, _VOCAB_DIR))
    train(Corpus.open(Path(_DATA_PATH.value)), run, _WORKERS.value, traces, vocabulary)
    print(f"Best step: {run.policy(run.best_step())}")
