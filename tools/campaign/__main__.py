"""Runs random plans, and compares their outputs with stock XLA's. It resumes.

    python tools/campaign --output_dir=DIR [--corpus=CORPUS] [--hlo=FOLDER] [--generated=N]

A case is a program that a plan builds for a module, unlike stock XLA's and unlike the module's
other cases. Each failure is shrunk to its smallest plan. The exit status is 1 if there is one.
"""

import dataclasses
import functools
import json
import os
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from absl import app, flags
from trials import FAILURES, Trial, try_module

from xla_ml.compiler.worker import Subject, Worker, WorkerPool
from xla_ml.corpus.manifest import EXTENSIONS, Corpus
from xla_ml.errors import CompilerError
from xla_ml.files import read_json, write_json
from xla_ml.progress import say, track

_OUTPUT = flags.DEFINE_string("output_dir", None, "Keeps programs and outcomes.", required=True)
_CORPUS = flags.DEFINE_string("corpus", None, "A corpus to try.")
_HLO = flags.DEFINE_string("hlo", None, "A folder of modules to try.")
_GENERATED = flags.DEFINE_integer("generated", 0, "How many small, odd programs to make and try.")
_PLANS = flags.DEFINE_integer("plans", 12, "Cases for each generated program or loose module.")
_CORPUS_PLANS = flags.DEFINE_integer("corpus_plans", 3, "Cases for each module of the corpus.")
_EVERY = flags.DEFINE_integer("corpus_every", 1, "Try one module of the corpus in so many.", 1)
_FORBID = flags.DEFINE_list("forbid", [], "Actions to leave out of the random plans.")
_SEED = flags.DEFINE_integer("seed", 0, "For programs and plans.")
_TIMEOUT = flags.DEFINE_float("timeout_secs", 60, "After which a plan has hung.")

_VERSION = 1


def _subjects(output: Path) -> Iterator[tuple[str, str, Subject, int]]:
    """Each module's source, name, files and number of cases."""
    if _GENERATED.value:
        from programs import write_program

        first = _SEED.value * 10**6
        for seed in track(range(first, first + _GENERATED.value), "Generating"):
            yield "generated", str(seed), write_program(seed, output / "programs"), _PLANS.value
    if _HLO.value:
        for path in sorted(Path(_HLO.value).rglob("*")):
            if path.suffix.lower() in EXTENSIONS:
                yield "hlo", str(path.relative_to(_HLO.value)), Subject(path), _PLANS.value
    if _CORPUS.value:
        modules = Corpus.open(Path(_CORPUS.value)).modules
        for m in modules[_SEED.value % _EVERY.value :: _EVERY.value]:
            yield "corpus", m.name, Subject(m.path, None, m.arguments), _CORPUS_PLANS.value


def _trials(output: Path, worker: Worker, item: tuple[str, str, Subject, int]) -> list[Trial]:
    source, name, subject, count = item
    saved = output / "outcomes" / source / f"{name}.{_SEED.value}.json"
    if saved.exists():
        return [Trial(**trial) for trial in read_json(saved, _VERSION)["trials"]]
    draw = random.Random(f"{_SEED.value} {name}")
    # How XLA splits kernels depends on it.
    subject = dataclasses.replace(subject, threads=draw.choice([1, 2, 2, 8]))
    trials = try_module(worker, subject, count, draw, _FORBID.value)
    write_json(saved, {"version": _VERSION, "trials": [*map(vars, trials)]})
    for trial in trials:
        if trial.outcome in FAILURES:
            say(f"{trial.outcome}: {trial.command}")
    return trials


def main(_: list[str]) -> None:
    os.environ.setdefault("JAX_PLATFORMS", "cpu")
    output = Path(_OUTPUT.value)
    items = list(_subjects(output))
    counts: Counter[tuple[str, str]] = Counter()
    failures = []
    with WorkerPool(timeout_secs=_TIMEOUT.value, embedded=True) as pool:
        found = track(pool.map(functools.partial(_trials, output), items), "Trying", len(items))
        for trials, (source, *_rest) in zip(found, items, strict=True):
            if isinstance(trials, CompilerError):
                raise trials
            counts.update((source, trial.outcome) for trial in trials)
            failures += [trial for trial in trials if trial.outcome in FAILURES]
    summary: dict[str, dict[str, int]] = {source: {} for source, _outcome in counts}
    for (source, outcome), count in sorted(counts.items()):
        summary[source][outcome] = count
    report = {"counts": summary, "failures": [*map(vars, failures)]}
    write_json(output / "report.json", {"version": _VERSION, **report})
    print(json.dumps(report, indent=1))
    sys.exit(bool(failures))


if __name__ == "__main__":
    app.run(main)
