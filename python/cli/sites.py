"""xla-ml sites --data_path=CORPUS --store=FILE

Cuts the costliest sites out of each module, and times each of their choices in this environment's
jaxlib. `xla-ml train` learns from the records. Leave the machine idle. The same command resumes an
interrupted run. Under `taskset` it measures on fewer cores.
"""

import time
from pathlib import Path

from absl import flags

from xla_ml.cli import farm_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.compiler.policies import OBJECTIVES, read_policy_spec
from xla_ml.corpus.manifest import SPLITS, Corpus
from xla_ml.measure.case import Case
from xla_ml.measure.jax_worker import JaxWorker
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.site_labelling import Labelling
from xla_ml.measure.store import Store

_DATA_PATH = flags.DEFINE_string("data_path", None, "The corpus.", required=True)
_STORE = flags.DEFINE_string("store", None, "The measurement store.", required=True)
_MEASUREMENTS = flags.DEFINE_multi_string("measurements", [], "An export to add to the store.")
_SPLIT = flags.DEFINE_multi_enum(
    "split", ["train", "validation"], SPLITS, "The modules to measure."
)
_FILTER = flags.DEFINE_string("module_filter", None, "Only modules whose names match.")
_OBJECTIVE = flags.DEFINE_enum(
    "objective",
    "runtime",
    OBJECTIVES,
    "The others also count each choice's bytes and instructions.",
)
_POLICY = flags.DEFINE_string(
    "policy_path", None, "Decides at the other sites. Default: the embedded one for --objective."
)
_SITES = flags.DEFINE_integer("sites_per_module", Labelling.sites_per_module, "At most.", 1)
_WHOLE = flags.DEFINE_integer(
    "whole_sites_per_module",
    Labelling.whole_sites_per_module,
    "How many of those may need the whole program timed.",
    0,
)
_ACTIONS = flags.DEFINE_list("actions", [], "Only sites that offer one of these.")
_TRACE = flags.DEFINE_bool("trace", True, "Run each large module first, to see which sites matter.")
_TIMEOUT_SECS = 60


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    modules = Corpus.open(Path(_DATA_PATH.value)).select("all", _FILTER.value)
    cases = [Case(module) for module in modules if module.split in _SPLIT.value]
    if not cases:
        raise flags.Error(f"no such module is in --split={' or '.join(_SPLIT.value)}")
    policy = _POLICY.value or _OBJECTIVE.value
    read_policy_spec(policy)
    labelling = Labelling(
        policy, _OBJECTIVE.value, _SITES.value, _WHOLE.value, _ACTIONS.value, _TRACE.value
    )
    start = time.monotonic()
    with (
        Store(Path(_STORE.value)) as store,
        farm_flags.farm(_TIMEOUT_SECS) as farm,
        Scorer(store, timeout_secs=_TIMEOUT_SECS, make_worker=JaxWorker, farm=farm) as scorer,
    ):
        for export in _MEASUREMENTS.value:
            store.merge(Path(export))
        scorer.worker.check_actions(_ACTIONS.value)
        labelled = labelling.run(scorer, cases)
    print(f"{labelled} choices labelled in {time.monotonic() - start:.0f} s, into {_STORE.value}")
