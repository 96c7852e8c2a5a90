"""Runs the shipped policies' plans and random ones, and checks their outputs. It resumes.

    python tools/campaign --output_dir=DIR [--cases=N] [--corpus=CORPUS] [--hlo=FOLDER]

A case is a program that a plan builds for a module, unlike stock XLA's and unlike the module's
other cases. A module's first failure is shrunk to its smallest plan. The exit status is 1 if there
is one.
"""

import itertools
import json
import os
import random
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from absl import app, flags
from targets import RUNTIMES, Generated, Loose, draw_threads, make_judge
from trials import AGREES, FAILURES, NOT_RUN, Target, Trial, try_module, try_plan

from xla_ml.compiler.messages import Subject
from xla_ml.compiler.process import Process
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import EXTENSIONS, Corpus
from xla_ml.files import read_json, write_json
from xla_ml.progress import say

_OUTPUT = flags.DEFINE_string("output_dir", None, "Keeps programs and outcomes.", required=True)
_CORPUS = flags.DEFINE_string("corpus", None, "A corpus to try.")
_HLO = flags.DEFINE_string("hlo", None, "A folder of modules to try.")
_CASES = flags.DEFINE_integer("cases", 0, "Of generated programs, shared among the runtimes.")
_RUNTIMES = flags.DEFINE_list("runtimes", [*RUNTIMES], "jax is xla_ml.jax.jit, and xla our own.")
_PLANS = flags.DEFINE_integer("plans", 8, "Cases for each generated program or loose module.")
_CORPUS_PLANS = flags.DEFINE_integer("corpus_plans", 3, "Cases for each module of the corpus.")
_EVERY = flags.DEFINE_integer("corpus_every", 1, "Try one module of the corpus in so many.", 1)
_FORBID = flags.DEFINE_list("forbid", [], "Actions to leave out of the random plans.")
_SEED = flags.DEFINE_integer("seed", 0, "For programs and plans.")
_TIMEOUT = flags.DEFINE_float("timeout_secs", 60, "After which a plan has hung.")
_JOBS = flags.DEFINE_integer("jobs", len(os.sched_getaffinity(0)), "Modules to try at once.", 1)
_PROGRAM = flags.DEFINE_integer("program", None, "Run only this generated program, with --actions.")
_ACTIONS = flags.DEFINE_list("actions", [], "The plan for --program.")
flags.register_validator(_RUNTIMES, lambda names: names and {*names} <= {*RUNTIMES}, "jax or xla")

_VERSION = 2
# JAX keeps something of each program that it has compiled.
_PROGRAMS_PER_JUDGE = 150
# So many programs in a row without a case mean that the runtime does not work.
_MOST_BARREN = 30


@dataclass(frozen=True)
class _Job:
    # A runtime, "hlo" or "corpus".
    source: str
    name: str
    cases: int
    # None for a generated program, whose name is its seed.
    subject: Subject | None = None


class _Tally:
    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.failures: list[Trial] = []
        self.barren: Counter[str] = Counter()

    def add(self, source: str, trials: list[Trial]) -> None:
        before = self.cases(source)
        self.counts[source].update(trial.outcome for trial in trials)
        self.failures += [trial for trial in trials if trial.outcome in FAILURES]
        self.barren[source] = self.barren[source] + 1 if self.cases(source) == before else 0
        if self.cases(source) // 500 > before // 500:
            say(f"{source}: {dict(self.counts[source])}")

    def cases(self, source: str) -> int:
        return self.counts[source].total() - self.counts[source][NOT_RUN]


def _files() -> Iterator[_Job]:
    if _HLO.value:
        for path in sorted(Path(_HLO.value).rglob("*")):
            if path.suffix.lower() in EXTENSIONS:
                yield _Job("hlo", str(path.relative_to(_HLO.value)), _PLANS.value, Subject(path))
    if _CORPUS.value:
        modules = Corpus.open(Path(_CORPUS.value)).modules
        for m in modules[_SEED.value % _EVERY.value :: _EVERY.value]:
            yield _Job("corpus", m.name, _CORPUS_PLANS.value, Subject(m.path, None, m.arguments))


def _generated(tally: _Tally) -> Iterator[_Job]:
    """Until each runtime has had its share. No two runtimes get the same program."""
    share = _CASES.value / len(_RUNTIMES.value)
    for first in itertools.count(_SEED.value * 10**6, len(RUNTIMES)):
        behind = [runtime for runtime in _RUNTIMES.value if tally.cases(runtime) < share]
        if not behind:
            return
        for runtime in behind:
            if tally.barren[runtime] >= _MOST_BARREN:
                sys.exit(f"No program runs in {runtime}; {_OUTPUT.value}/outcomes says why.")
            yield _Job(runtime, str(first + RUNTIMES.index(runtime)), _PLANS.value)


def _outcomes(job: _Job) -> Path:
    return Path(_OUTPUT.value) / "outcomes" / job.source / f"{job.name}.{_SEED.value}.json"


def _try(worker: Worker, judge: Process, job: _Job) -> list[Trial]:
    draw = random.Random(f"{_SEED.value} {job.name}")
    target: Target
    if job.subject:
        target = Loose(worker, Subject(job.subject.path, draw_threads(draw), job.subject.arguments))
    else:
        target = Generated(judge, _TIMEOUT.value, job.source, int(job.name), Path(_OUTPUT.value))
    trials = try_module(worker, target, job.cases, draw, _FORBID.value)
    write_json(_outcomes(job), {"version": _VERSION, "trials": [*map(vars, trials)]})
    if failure := next((trial for trial in trials if trial.outcome in FAILURES), None):
        say(f"{failure.outcome}: {failure.command}\n  {failure.detail}")
    return trials


def _run_all(tally: _Tally) -> None:
    jobs, lock = itertools.chain(_files(), _generated(tally)), threading.Lock()
    stopping = threading.Event()

    def work() -> None:
        with Worker(_TIMEOUT.value, True) as worker, make_judge() as judge:
            for done in itertools.count(1):
                with lock:
                    if stopping.is_set() or not (job := next(jobs, None)):
                        return
                if _outcomes(job).exists():
                    saved = read_json(_outcomes(job), _VERSION)["trials"]
                    trials = [Trial(**trial) for trial in saved]
                else:
                    trials = _try(worker, judge, job)
                with lock:
                    tally.add(job.source, trials)
                if done % _PROGRAMS_PER_JUDGE == 0:
                    judge.stop()

    with ThreadPoolExecutor(_JOBS.value) as threads:
        try:
            for running in [threads.submit(work) for _ in range(_JOBS.value)]:
                running.result()
        finally:
            stopping.set()


def _run_one(tally: _Tally, seed: int) -> None:
    with Worker(_TIMEOUT.value, True) as worker, make_judge() as judge:
        for runtime in _RUNTIMES.value:
            target = Generated(judge, _TIMEOUT.value, runtime, seed, Path(_OUTPUT.value))
            target.prepare()
            trial = try_plan(worker, target, None, tuple(_ACTIONS.value))
            tally.add(runtime, [trial or Trial(AGREES)])


def main(_: list[str]) -> None:
    tally = _Tally()
    if _PROGRAM.value is None:
        _run_all(tally)
    else:
        _run_one(tally, _PROGRAM.value)
    counts = {
        source: dict(sorted(found.items())) for source, found in tally.counts.items() if found
    }
    failures = sorted(tally.failures, key=lambda trial: trial.command)
    report = {"counts": dict(sorted(counts.items())), "failures": [*map(vars, failures)]}
    if _PROGRAM.value is None:
        write_json(Path(_OUTPUT.value) / "report.json", {"version": _VERSION, **report})
    print(json.dumps(report, indent=1))
    sys.exit(bool(failures))


if __name__ == "__main__":
    app.run(main)
