"""Random search on one benchmark, in parallel, and its logs."""

import contextlib
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from xla_ml.env.environment import XlaEnv
from xla_ml.env.searching import random_action, take
from xla_ml.env.states import State, write_states
from xla_ml.files import write_json

SEARCH_VERSION = 1
SUMMARY = "random_search.json"
# Each improvement, as a state.
PROGRESS = "progress.csv"
BEST = "best.csv"


@dataclass(frozen=True)
class RandomSearch:
    budget_secs: float = 10
    # An episode ends after this many steps without beating its own best.
    patience: int = 10
    workers: int = 1
    seed: int = 0
    # Over all workers. With one worker it makes a search repeatable.
    max_episodes: int | None = None

    def run(self, make_env: Callable[[], XlaEnv], output: Path | None = None) -> State:
        """Returns the best state. `output` has it too, from the moment that it is found."""
        with contextlib.ExitStack() as stack:
            first = stack.enter_context(make_env())
            first.reset(seed=self.seed)
            # One worker's compiling would spoil another's timing.
            workers = 1 if first.has_timed_reward else self.workers
            others = [stack.enter_context(make_env()) for _ in range(workers - 1)]
            search = _Search(self, first, output)
            threads = stack.enter_context(ThreadPoolExecutor(1 + len(others)))
            try:
                list(threads.map(search.work, [first, *others]))
            finally:
                search.deadline = 0
                threads.shutdown()
                search.save()
        return search.improvements[-1]


class _Search:
    def __init__(self, settings: RandomSearch, env: XlaEnv, output: Path | None) -> None:
        assert env.reward_space
        self._settings, self._output, self._benchmark = settings, output, env.benchmark
        self._reward = env.reward_space.name
        self._began = time.monotonic()
        self.deadline = self._began + settings.budget_secs
        self.improvements = [env.state]
        self._numbers = itertools.islice(itertools.count(), settings.max_episodes)
        self._episodes = self._steps = self._failures = 0
        self._lock = threading.Lock()
        self.save()

    def work(self, env: XlaEnv) -> None:
        while (
            time.monotonic() < self.deadline and (number := next(self._numbers, None)) is not None
        ):
            env.reset(options={"benchmark": self._benchmark})
            self._episode(env, np.random.default_rng([self._settings.seed, number]))

    def _episode(self, env: XlaEnv, random: np.random.Generator) -> None:
        best, waited = 0.0, 0
        with self._lock:
            self._episodes += 1
        while waited < self._settings.patience and time.monotonic() < self.deadline:
            if not (action := random_action(env, random)):
                return
            error = take(env, action).error
            with self._lock:
                self._steps += 1
                self._failures += bool(error)
            if error:
                return
            reward = env.episode_reward or 0
            best, waited = (reward, 0) if reward > best else (best, waited + 1)
            with self._lock:
                if reward > (self.improvements[-1].reward or 0):
                    walltime = time.monotonic() - self._began
                    self.improvements.append(replace(env.state, walltime=walltime))
                    self.save()

    def save(self) -> None:
        if not self._output:
            return
        write_states(self._output / PROGRESS, self.improvements)
        write_states(self._output / BEST, self.improvements[-1:])
        counts = {"episodes": self._episodes, "steps": self._steps, "failures": self._failures}
        summary = {"version": SEARCH_VERSION, "reward_space": self._reward, **vars(self._settings)}
        write_json(self._output / SUMMARY, {**summary, **counts})
