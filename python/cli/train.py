"""xla-ml train --data_path=CORPUS --root_dir=DIR [--gin_files=FILE] [--output_dir=POLICY]

Measures the corpus and learns from that, round by round, with the agent that the gin files name.
With --init_policy it fine-tunes that policy. It measures run time, so leave
the machine idle. The same command resumes an interrupted run.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import farm_flags, gin_flags
from xla_ml.cli.main import optional_path, reject_arguments
from xla_ml.corpus.manifest import Corpus
from xla_ml.trainer.pipeline import train
from xla_ml.trainer.run import Run, check_exportable
from xla_ml.trainer.schedule import Schedule, Sources

_DATA_PATH = flags.DEFINE_string(
    "data_path", None, "The corpus. Records of sites need none with --offline."
)
_ROOT_DIR = flags.DEFINE_string("root_dir", None, "Where the run is kept.", required=True)
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "Export the best step's policy here.")
_INIT_POLICY = flags.DEFINE_string(
    "init_policy", None, "Fine-tune this: runtime, memory, size or a folder."
)
_SPLIT = flags.DEFINE_enum("split", "train", ["train", "all"], "The modules to train on.")
_STORE = flags.DEFINE_string("store", None, "The measurement store. Default: one in --root_dir.")
_MEASUREMENTS = flags.DEFINE_multi_string("measurements", [], "An export to add to the store.")
_OFFLINE = flags.DEFINE_bool("offline", False, "Measure nothing: learn from the store alone.")
_WORKERS = flags.DEFINE_integer("num_workers", None, "Default: one a core.", lower_bound=1)
_TRACES = flags.DEFINE_string("traces", None, "Clone these, from `xla-ml trace`.")
_VOCAB_DIR = flags.DEFINE_string("vocab_dir", None, "Use this one, from `xla-ml vocab`.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    if not _DATA_PATH.value and not _OFFLINE.value:
        raise flags.Error("--data_path must name a corpus")
    gin_flags.parse()
    if output := optional_path(_OUTPUT_DIR):
        check_exportable(output)
    run = Run(Path(_ROOT_DIR.value))
    sources = Sources(
        split=_SPLIT.value,
        store=optional_path(_STORE),
        measurements=[Path(path) for path in _MEASUREMENTS.value],
        offline=_OFFLINE.value,
        init_policy=_INIT_POLICY.value,
        traces=optional_path(_TRACES),
        vocabulary=optional_path(_VOCAB_DIR),
    )
    corpus = Corpus.open(Path(_DATA_PATH.value)) if _DATA_PATH.value else None
    with farm_flags.farm(Schedule().timeout_secs, _WORKERS.value) as farm:
        train(corpus, run, sources, farm=farm)
    step = run.best_step()
    if output:
        run.export(output, step)
    print(f"Step {step} is the best, and is in {output or run.policy(step)}")
