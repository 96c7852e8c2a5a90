"""xla-ml trace --data_path=CORPUS --output_path=FILE [--policy_path=POLICY]

Writes an episode for each module, with its measured reward. Without a policy, these are the plans
that a search finds: stock XLA always says `stop`, so its own traces teach nothing. Measurements
are kept in --store, so the same command resumes.
"""

import csv
import io
import math
import random
from pathlib import Path

from absl import flags

from xla_ml.cli import farm_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.compiler.policies import OBJECTIVES, policy_folder
from xla_ml.compiler.training_log import Trace
from xla_ml.corpus.manifest import SPLITS, Corpus
from xla_ml.files import write_bytes
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scored_jobs import score_all
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store
from xla_ml.trainer.collection import trace_plans, trace_policy
from xla_ml.trainer.teaching import Teacher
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
_MOST_PROGRAMS = flags.DEFINE_integer("most_programs", 16, "To search for each module.", 1)
_OBJECTIVE = flags.DEFINE_enum("objective", "runtime", OBJECTIVES, "The reward.")
_STORE = flags.DEFINE_string("store", None, "The measurement store. Default: FILE.sqlite.")
_SEED = flags.DEFINE_integer("seed", 0, "For sampling modules and actions.", lower_bound=0)


def _performance_csv(traces: dict[Case, Trace], scores: dict[Case, Score]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(["module", "speedup", "actions"])
    for case, trace in traces.items():
        name = case.name
        # A spreadsheet would run such a name as a formula.
        inert = f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name
        writer.writerow([inert, f"{scores[case].speedup:.3f}", ",".join(trace.allowed_actions())])
    return text.getvalue().encode()


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    modules = Corpus.open(Path(_DATA_PATH.value)).select(_SPLIT.value, _FILTER.value)
    modules = random.Random(_SEED.value).sample(modules, math.ceil(_RATE.value * len(modules)))
    cases, objective = [Case(module) for module in modules], Objective.named(_OBJECTIVE.value)
    with (
        Store(Path(_STORE.value or f"{_OUTPUT_PATH.value}.sqlite")) as store,
        farm_flags.farm(_TIMEOUT.value, _WORKERS.value) as farm,
        Scorer(store, timeout_secs=_TIMEOUT.value, farm=farm) as scorer,
    ):
        if _POLICY.value:
            traces = trace_policy(farm, cases, policy_folder(_POLICY.value), _SEED.value)
        else:
            teacher = Teacher(most_programs=_MOST_PROGRAMS.value)
            traces = trace_plans(farm, teacher.plans(teacher.search(cases, scorer, objective)))
        pinned = {case: case.module.pinned if _POLICY.value else () for case in traces}
        plans = {case: pinned[case] + trace.allowed_actions() for case, trace in traces.items()}
        scores = score_all(scorer, plans, "Measuring")
    rewarded = (trace.with_reward(objective.gain(scores[case])) for case, trace in traces.items())
    write_traces(Path(_OUTPUT_PATH.value), rewarded)
    if _PERFORMANCE.value:
        write_bytes(Path(_PERFORMANCE.value), _performance_csv(traces, scores))
    print(f"{len(traces)} traces are in {_OUTPUT_PATH.value}")
