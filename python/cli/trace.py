"""xla-ml trace --data_path=CORPUS --output_path=FILE [--policy_path=POLICY]

Writes an episode for each module, with its measured reward. Without a policy, these are the plans
that a search finds: stock XLA always says `stop`, so its own traces teach nothing. Measurements
are kept in FILE.work, so the same command resumes.
"""

import csv
import io
import math
import random
from pathlib import Path

from absl import flags

from xla_ml.cli.main import reject_arguments
from xla_ml.compiler.worker import WorkerPool
from xla_ml.corpus.manifest import SPLITS, Corpus
from xla_ml.files import write_bytes
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.collection import Collector, Episode
from xla_ml.trainer.run import Run
from xla_ml.trainer.teaching import teacher_episodes
from xla_ml.trainer.traces import write_traces

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.", required=True)
_OUTPUT_PATH = flags.DEFINE_string("output_path", None, "The TFRecord file.", required=True)
_PERFORMANCE = flags.DEFINE_string("output_performance_path", None, "A CSV of the speed-ups.")
_POLICY = flags.DEFINE_string("policy_path", None, "A saved policy to trace.")
_SPLIT = flags.DEFINE_enum("split", "train", [*SPLITS, "all"], "The modules to trace.")
_FILTER = flags.DEFINE_string("module_filter", None, "Only modules whose names match.")
_RATE = flags.DEFINE_float("sampling_rate", 1, "The share of the modules to take.", 1e-9, 1)
_WORKERS = flags.DEFINE_integer("num_workers", None, "Default: one a core.", lower_bound=1)
_TIMEOUT = flags.DEFINE_float("compilation_timeout", 60, "Seconds for one plan.", 1e-3)
_SEARCH_SECS = flags.DEFINE_float("search_secs", 8, "Seconds to search each module.", 0)
_SEED = flags.DEFINE_integer("seed", 0, "For sampling modules and actions.", lower_bound=0)


def _performance_csv(episodes: list[Episode]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["module", "speedup", "actions"])
    for episode in episodes:
        name = episode.module.name
        # A spreadsheet would run such a name as a formula.
        inert = f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
        writer.writerow([inert, f"{episode.score.speedup:.3f}", ",".join(episode.plan)])
    return text.getvalue().encode()


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    modules = Corpus.open(Path(_DATA_PATH.value)).select(_SPLIT.value, _FILTER.value)
    modules = random.Random(_SEED.value).sample(modules, math.ceil(_RATE.value * len(modules)))
    work = Run(Path(f"{_OUTPUT_PATH.value}.work"))
    with (
        WorkerPool(_WORKERS.value, _TIMEOUT.value) as pool,
        Scorer(work.store, timeout_secs=_TIMEOUT.value) as scorer,
    ):
        collector = Collector(pool, scorer)
        if _POLICY.value:
            episodes = collector.run_policy(modules, Path(_POLICY.value), seed=_SEED.value)
        else:
            episodes = teacher_episodes(
                modules, collector, scorer, work.teacher_plans, search_secs=_SEARCH_SECS.value
            )
    write_traces(Path(_OUTPUT_PATH.value), (episode.trace for episode in episodes))
    if _PERFORMANCE.value:
        write_bytes(Path(_PERFORMANCE.value), _performance_csv(episodes))
    print(f"{len(episodes)} traces are in {_OUTPUT_PATH.value}")
