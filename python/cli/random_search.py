"""xla-ml random-search --benchmark=URI [--runtime=SECONDS] [--output_dir=DIR]

Takes random actions, and keeps the best sequence. Ctrl-C loses nothing: --output_dir always has
the best so far, for `xla-ml replay` and `xla-ml validate`.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.cores import available_cores
from xla_ml.env.random_search import BEST, RandomSearch
from xla_ml.errors import XlaMlError
from xla_ml.files import check_writable

_BENCHMARK = flags.DEFINE_string("benchmark", None, "A URI or a file. Default: a small example.")
_RUNTIME = flags.DEFINE_float("runtime", 10, "Seconds to search.", 0, 1e7)
_PATIENCE = flags.DEFINE_integer("patience", 10, "Steps without a gain that end an episode.", 1)
_NPROC = flags.DEFINE_integer(
    "nproc", None, "Default: one a core, or one if the reward is timed.", 1
)
_EPISODES = flags.DEFINE_integer("max_episodes", None, "Stop after so many.", 1)
_SEED = flags.DEFINE_integer("seed", 0, "For the actions.", 0)
_OUTPUT_DIR = flags.DEFINE_string("output_dir", None, "Keep the logs in this new folder.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    output = Path(_OUTPUT_DIR.value) if _OUTPUT_DIR.value else None
    if output:
        check_writable(output / BEST)
        if (output / BEST).exists():
            raise XlaMlError(f"{output} holds another search's result; name a new folder")
    workers = _NPROC.value or available_cores()
    search = RandomSearch(_RUNTIME.value, _PATIENCE.value, workers, _SEED.value, _EPISODES.value)
    best = search.run(lambda: env_flags.make_env(benchmark=_BENCHMARK.value), output)
    print(f"Best reward: {best.reward:.6g}, after {best.walltime:.1f} s\n{best.commandline}")
