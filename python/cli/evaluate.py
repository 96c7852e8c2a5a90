"""xla-ml evaluate --data_path=CORPUS [--policy_path=POLICY] [--compare_to=POLICY]

Measures a policy on a corpus, beside stock XLA, the fixed plan, the best single plan of its
training split and, with --tune_secs, the tuner. Leave the machine idle. A POLICY is runtime, memory
or size for an embedded one, or a folder.

It fails if a module cannot be measured, if the policy changes an output, or if it regresses from
--compare_to (by default, from stock XLA).

xla-ml evaluate --compare_reports=FIRST.json,SECOND.json compares two runs that had --counters.
"""

from collections import Counter
from pathlib import Path

from absl import flags
from rich.console import Console

from xla_ml.cli import farm_flags
from xla_ml.cli.main import optional_path, reject_arguments
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.corpus.manifest import RANDOM_FAMILY, SPLITS, Corpus
from xla_ml.errors import XlaMlError
from xla_ml.evaluation.comparison import Contest
from xla_ml.evaluation.counters import counter_ratios, ratio_table, unavailable
from xla_ml.evaluation.plot import FORMATS, plot_report
from xla_ml.evaluation.tables import print_report
from xla_ml.extras import require
from xla_ml.measure.jax_worker import RUNTIMES
from xla_ml.progress import say
from xla_ml.search.tuner import SCREENED, TUNER_STRATEGIES

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.")
_POLICY = flags.DEFINE_string("policy_path", None, "Default: the embedded one for --objective.")
_OBJECTIVE = flags.DEFINE_enum("objective", "runtime", OBJECTIVES, "For regressions and the tuner.")
_COMPARE_TO = flags.DEFINE_string("compare_to", None, "Another policy.")
_MAX_REGRESSION = flags.DEFINE_float(
    "max_regression", 0.1, "The share by which a module's cost may grow; a fifth of it overall.", 0
)
_TUNE_SECS = flags.DEFINE_float("tune_secs", 0, "Also tune each module for so long.", 0)
_STRATEGY = flags.DEFINE_enum("strategy", SCREENED, TUNER_STRATEGIES, "The tuner's.")
_SCORER = flags.DEFINE_enum("scorer", "measured", ["measured", "model"], "The tuner's.")
_PROFILE = flags.DEFINE_bool("profile_loops", False, "First count trips that depend on data.")
_COUNTERS = flags.DEFINE_bool("counters", False, "Also read cycles, instructions and cache misses.")
_REPORTS = flags.DEFINE_list("compare_reports", [], "Compare these two by their counters.")
_ABLATE = flags.DEFINE_bool("ablate", False, "Also take each of its actions from the policy.")
_SPLIT = flags.DEFINE_enum("split", "test", [*SPLITS, "all"], "The modules to measure.")
_FILTER = flags.DEFINE_string("module_filter", None, "Only modules whose names match.")
_PER_FAMILY = flags.DEFINE_integer("modules_per_family", None, "Only the first so many.", 1)
_THREADS = flags.DEFINE_integer("threads", None, "Default: all cores.", 1, 4096)
_RUNTIME = flags.DEFINE_enum("runtime", "xla", list(RUNTIMES), "Time in our XLA, or in jaxlib's.")
_MEASURE_SECS = flags.DEFINE_float("measure_secs", 0.5, "Seconds to time each ratio.", 1e-3)
_OUTPUT_JSON = flags.DEFINE_string("output_json", None, "Write the report here, as it grows.")
_RESUME = flags.DEFINE_bool("resume", False, "Keep the modules that --output_json has already.")
_OUTPUT_PLOT = flags.DEFINE_string("output_plot", None, f"Draw it here: {', '.join(FORMATS)}.")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    if _REPORTS.value:
        if len(_REPORTS.value) != 2:
            raise flags.Error("--compare_reports takes two files, with a comma between")
        Console().print(ratio_table(counter_ratios(*map(Path, _REPORTS.value))))
        return
    if not _DATA_PATH.value:
        raise flags.Error("--data_path must name a corpus")
    if _COUNTERS.value and _RUNTIME.value != "xla":
        raise flags.Error("--counters are read only with --runtime=xla")
    if _OUTPUT_PLOT.value and not _OUTPUT_PLOT.value.lower().endswith(FORMATS):
        raise flags.Error(f"--output_plot must end in one of {', '.join(FORMATS)}")
    if _OUTPUT_PLOT.value:
        require("matplotlib", "--output_plot")
    if _RESUME.value and not _OUTPUT_JSON.value:
        raise flags.Error("--resume needs --output_json")
    found = Corpus.open(Path(_DATA_PATH.value)).select(_SPLIT.value, _FILTER.value)
    taken: Counter[str] = Counter()
    modules = []
    for module in [m for m in found if m.family != RANDOM_FAMILY] or found:
        taken[module.family] += 1
        if taken[module.family] <= (_PER_FAMILY.value or len(found)):
            modules.append(module)

    contest = Contest(
        policy=_POLICY.value or _OBJECTIVE.value,
        other_policy=_COMPARE_TO.value,
        objective=_OBJECTIVE.value,
        max_regression=_MAX_REGRESSION.value,
        tune_secs=_TUNE_SECS.value,
        tuner_strategy=_STRATEGY.value,
        threads=_THREADS.value,
        measure_secs=_MEASURE_SECS.value,
        runtime=_RUNTIME.value,
        ablate=_ABLATE.value,
        counters=_COUNTERS.value,
        tuner_scorer=_SCORER.value,
        profile_loops=_PROFILE.value,
    )
    with farm_flags.farm() as farm:
        report = contest.run(modules, optional_path(_OUTPUT_JSON), _RESUME.value, farm)
    print_report(report)
    if note := unavailable(report):
        say(f"Not counted: {note}")
    if _OUTPUT_PLOT.value:
        plot_report(report, Path(_OUTPUT_PLOT.value))
    if faults := [*report.faults(), *(f"regression: {r}" for r in contest.regressions(report))]:
        raise XlaMlError("\n".join(faults))
