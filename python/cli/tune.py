"""xla-ml tune INPUT --budget=SECONDS --plan_output=FILE

Searches for the best plan for one HLO module, by measuring. Leave the machine idle. The plan is
never slower than the policy's or than stock XLA, unless --max_slowdown allows it. Ctrl-C keeps
the best so far.
With --scorer=model the cost model predicts instead: nothing is run, and nothing is promised.
Replay it with `hlo-opt-ml INPUT --plan=FILE`, or give XLA the plan's xla_flags.

INPUT can be a corpus. Each module then gets the budget, and its plan goes to FILE/MODULE.json.
After an interruption the same command goes on from what was measured.
"""

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from xla_ml.cli import farm_flags
from xla_ml.compiler.arguments import digest_of, folder_of, read_folder
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.corpus.manifest import MANIFEST, SPLITS, Corpus
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.files import check_writable, write_bytes
from xla_ml.measure.case import Case, Module
from xla_ml.measure.jax_worker import RUNTIMES
from xla_ml.measure.objective import Objective
from xla_ml.measure.store import Store
from xla_ml.progress import say
from xla_ml.search.corpus_tuning import Tuning
from xla_ml.search.tuner import SCREENED, TUNER_STRATEGIES, Tuned

_BUDGET = flags.DEFINE_float("budget", 30, "Seconds to search.", 1e-3, 1e7)
_PLAN_OUTPUT = flags.DEFINE_string("plan_output", None, "Where to write the plan.", required=True)
_OBJECTIVE = flags.DEFINE_enum("objective", "runtime", OBJECTIVES, "What to minimise.")
_MAX_SLOWDOWN = flags.DEFINE_float(
    "max_slowdown", 1, "For memory or size: the most run time, over stock XLA's.", 1
)
_SCORER = flags.DEFINE_enum(
    "scorer", "measured", ["measured", "model"], "How candidates are judged."
)
_COST_MODEL = flags.DEFINE_string("cost_model", "", "A model's file. Default: the shipped one.")
_STRATEGY = flags.DEFINE_enum(
    "strategy", SCREENED, TUNER_STRATEGIES, "For measuring. The others use no model."
)
_POLICY = flags.DEFINE_string("policy_path", None, "Makes the first guesses. Default: embedded.")
_THREADS = flags.DEFINE_integer("threads", None, "Default: all cores.", 1, 4096)
_ARGUMENTS = flags.DEFINE_string(
    "arguments",
    None,
    "A folder with 0.npy, 1.npy, ... to run on. Default: INPUT's .arguments folder.",
)
_RUNTIME = flags.DEFINE_enum("runtime", "xla", list(RUNTIMES), "Time in our XLA, or in jaxlib's.")
_PIN = flags.DEFINE_list("pin", [], "Actions that every candidate has.")
_FORBID = flags.DEFINE_list("forbid", [], "Actions that none has.")
_STORE = flags.DEFINE_string("store", None, "Keep measurements in this file, and reuse them.")
_SPLIT = flags.DEFINE_enum("split", "all", [*SPLITS, "all"], "For a corpus: the modules to tune.")
_FILTER = flags.DEFINE_string(
    "module_filter", None, "For a corpus: only modules whose names match."
)


def _module(path: Path) -> Module:
    folder = Path(_ARGUMENTS.value) if _ARGUMENTS.value else folder_of(path)
    return Module(
        str(path),
        path,
        family="",
        split="",
        arguments=folder if _ARGUMENTS.value or folder.is_dir() else None,
        arguments_digest=digest_of(read_folder(folder)),
        pinned=tuple(_PIN.value),
        forbidden=tuple(_FORBID.value),
    )


def _describe(tuned: Tuned) -> str:
    return "\n".join(filter(None, [",".join(tuned.plan), tuned.describe()]))


@contextlib.contextmanager
def _store(output: Path) -> Iterator[Store]:
    """Without --store, measurements are kept beside the output until the search has ended."""
    kept = output.resolve().with_name(f"{output.resolve().name}.unfinished")
    path = None if _SCORER.value == "model" else Path(_STORE.value or kept)
    with Store(path) as store:
        try:
            yield store
        except CompilerError:
            kept.unlink(missing_ok=True)
            raise
    kept.unlink(missing_ok=True)


def _tune_module(tuning: Tuning, path: Path, output: Path) -> None:
    if farm_flags.are_given() or _SPLIT.present or _FILTER.present:
        raise flags.Error(
            "--ray_address, --worker_cores, --split and --module_filter need a corpus"
        )
    if output.resolve() == path.resolve():
        raise flags.Error("--plan_output would overwrite the module")
    check_writable(output)
    case = Case(_module(path), _THREADS.value)
    with _store(output) as store:
        tuned, plan = tuning.of_one(case, store)
        write_bytes(output, plan.encode())
        if tuned.failures:
            say(f"{len(tuned.failures)} candidates were thrown out; the first: {tuned.failures[0]}")
        print(_describe(tuned))
        if tuned.interrupted:
            raise KeyboardInterrupt


def _tune_corpus(tuning: Tuning, corpus: Corpus, output: Path) -> None:
    if _ARGUMENTS.present:
        raise flags.Error("--arguments is for one module; a corpus holds its own")
    if output.is_file():
        raise XlaMlError(f"{output} is a file; name a folder for the corpus's plans")
    cases = []
    for module in corpus.select(_SPLIT.value, _FILTER.value):
        pinned, forbidden = (*module.pinned, *_PIN.value), (*module.forbidden, *_FORBID.value)
        limited = dataclasses.replace(module, pinned=pinned, forbidden=forbidden)
        cases.append(Case(limited, _THREADS.value))
    failures = []
    with farm_flags.farm() as farm, _store(output) as store:
        for case, tuned in tuning.of_all(cases, output, store, farm):
            if isinstance(tuned, CompilerError):
                failures.append(f"{case.module.name}: {tuned}")
            else:
                print(f"{case.module.name}: {_describe(tuned)}", flush=True)
    print(f"{len(cases) - len(failures)} plans are in {output}")
    if failures:
        raise XlaMlError("\n".join(["these modules could not be tuned:", *failures]))


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise flags.Error(f"expected one HLO file or corpus; got {len(arguments)}")
    path, output = Path(arguments[0]), Path(_PLAN_OUTPUT.value)
    if not path.is_file() and not (path / MANIFEST).is_file():
        raise XlaMlError(f"{path} is not a file; name an HLO module, or the folder of a corpus")
    if both := set(_PIN.value) & set(_FORBID.value):
        raise flags.Error(f"cannot pin {min(both)!r} and forbid it too")
    by_model = _SCORER.value == "model"
    for flag in (_STRATEGY, _ARGUMENTS, _RUNTIME, _STORE):
        if by_model and flag.present:
            raise flags.Error(f"--{flag.name} is for measuring, which --scorer=model leaves out")
    tuning = Tuning(
        _BUDGET.value,
        Objective.named(_OBJECTIVE.value, _MAX_SLOWDOWN.value),
        _POLICY.value or _OBJECTIVE.value,
        _STRATEGY.value,
        RUNTIMES[_RUNTIME.value],
        _COST_MODEL.value,
        by_model,
    )
    if path.is_file():
        _tune_module(tuning, path, output)
    else:
        _tune_corpus(tuning, Corpus.open(path), output)
