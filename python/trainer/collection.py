"""Collects episodes: in parallel workers first, then scored one at a time."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from xla_ml.compiler.measurement import Plan
from xla_ml.compiler.training_log import Trace
from xla_ml.compiler.worker import Worker, WorkerPool
from xla_ml.corpus.manifest import Module
from xla_ml.errors import CompilerError
from xla_ml.progress import say, track
from xla_ml.search.scorer import Score, Scorer


@dataclass(frozen=True)
class Episode:
    module: Module
    plan: Plan
    score: Score
    # Its reward is the log of the speed-up.
    trace: Trace


class Collector:
    def __init__(self, pool: WorkerPool, scorer: Scorer) -> None:
        self._pool = pool
        self._scorer = scorer

    def run_policy(
        self, modules: Sequence[Module], policy: Path, episodes_each: int = 1, seed: int = 0
    ) -> list[Episode]:
        def job(worker: Worker, index: int) -> list[Trace]:
            # A seed for each episode, so that it does not matter which worker takes it.
            first = (seed * len(modules) + index) * episodes_each
            seeds = range(first, first + episodes_each)
            return [worker.run_policy(modules[index].path, policy, seed) for seed in seeds]

        return self._collect(modules, job)

    def replay(self, modules: Sequence[Module], plans: Mapping[str, Plan]) -> list[Episode]:
        """Replays each module's plan, less any action that a policy would find masked."""

        def job(worker: Worker, index: int) -> list[Trace]:
            path, plan = modules[index].path, plans[modules[index].name]
            while (allowed := (trace := worker.replay(path, plan)).allowed_actions()) != plan:
                plan = allowed
            return [trace]

        return self._collect(modules, job)

    def _collect(
        self, modules: Sequence[Module], job: Callable[[Worker, int], list[Trace]]
    ) -> list[Episode]:
        # All traces come first, so that no worker runs while a plan is timed.
        running = self._pool.map(job, range(len(modules)))
        results = list(track(running, "Collecting traces", len(modules)))
        episodes = []
        failures: Counter[str] = Counter()
        for module, traces in track(zip(modules, results, strict=True), "Measuring"):
            if isinstance(traces, CompilerError):
                failures[str(traces)] += 1
                continue
            for trace in traces:
                plan = trace.allowed_actions()
                score = self._scorer.score(module, plan)
                if score.failure:
                    failures[f"{module.name} with {','.join(plan)}: {score.failure}"] += 1
                rewarded = trace.with_reward(math.log(score.speedup))
                episodes.append(Episode(module, plan, score, rewarded))
        if not episodes:
            raise CompilerError(f"no episode succeeded: {next(iter(failures), 'no modules')}")
        for cause, count in failures.most_common(3):
            say(f"Failed {count} times (of {failures.total()} failures): {cause}")
        return episodes
