"""The episodes that a site policy learns from: timed, predicted, or with bytes counted."""

import dataclasses
import itertools
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from xla_ml.compiler.measurement import Plan, action_of
from xla_ml.compiler.training_log import ACTION, MASK, REWARD, SITE, Trace
from xla_ml.compiler.worker import Worker, WorkerPool
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.progress import say, track
from xla_ml.search.case import Case
from xla_ml.search.objective import Objective
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.advantages import Episode
from xla_ml.trainer.exploring import Exploring
from xla_ml.trainer.predicting import Predicting
from xla_ml.trainer.traces import read_traces, write_traces

# A plan that fails or is very slow should not outweigh all the others of its module.
_WORST_GAIN = -2.0
# The column that says, in saved traces, which case each is of.
_CASE = "case"


class SiteEpisodes:
    """`actions` are the policy's, from `stop` on."""

    def __init__(
        self, cases: Sequence[Case], actions: tuple[str, ...], pool: WorkerPool, scorer: Scorer
    ) -> None:
        self._cases, self._actions, self._pool, self._scorer = cases, actions, pool, scorer
        self._traces: dict[tuple[Case, Plan], Trace | None] = {}
        self._lowered: dict[Path, list[Episode]] = {}

    def measure(self, policy: Path, step: int, seed: int) -> None:
        """Adds a round of the sampling `policy`'s plans, and others near them, to the store."""
        exploring, scorer = Exploring(), self._scorer
        chosen = list(enumerate(self._cases))[step % exploring.cases_every :: exploring.cases_every]
        for number, case in track(chosen, f"Measuring for step {step + 1}"):
            start, random = time.monotonic(), np.random.default_rng([seed, step, number])
            traces = exploring.traces(scorer.worker, case, policy, random)
            try:
                stock, programs = scorer.program(case, ()), set()
                for trace in itertools.islice(traces, 3 * exploring.programs_per_case):
                    plan = trace.allowed_actions()
                    self._traces[case, plan] = self._at_sites(trace)
                    has_failed = scorer.score(case, plan).failure
                    programs |= {has_failed or scorer.program(case, plan)} - {stock}
                    is_late = time.monotonic() - start > exploring.secs_per_case
                    if len(programs) >= (2 if is_late else exploring.programs_per_case):
                        break
            except CompilerError as error:
                say(f"Skipping {case.name}: {error}")

    def timed(self, objective: Objective) -> list[Episode]:
        """Every measured plan that a policy with these actions could have made."""
        scores = {
            (case, plan): score
            for case in self._cases
            for plan, score in self._scorer.known(case).items()
            if all("@" in step and action_of(step) in self._actions for step in plan)
        }
        for (case, plan), score in scores.items():
            if score.is_wrong and not {*map(action_of, plan)} & {*case.module.forbidden}:
                raise XlaMlError(
                    f"the plan {','.join(plan)} changed the result of {case.name} "
                    f'({score.failure}); "forbid" one of its actions there, in the manifest'
                )
        missing = [key for key in scores if key not in self._traces]
        replays = track(self._pool.map(self._replay, missing), "Replaying", len(missing))
        for key, trace in zip(missing, replays, strict=True):
            self._traces[key] = None if isinstance(trace, CompilerError) else trace
        numbers = {case: number for number, case in enumerate(self._cases)}
        # The fit is to what happened. How wary to be of a loss in speed is `Fitting`'s matter.
        if objective.max_slowdown == 1:
            objective = dataclasses.replace(objective, slowdown_penalty=0)
        return [
            Episode(numbers[key[0]], kept, max(objective.gain(score), _WORST_GAIN))
            for key, score in scores.items()
            if (kept := self._traces[key]) and not score.is_wrong
        ]

    def lowered(self, policy: Path, saved: Path, seed: Sequence[int]) -> list[Episode]:
        """A round of plans with their temporaries as the reward. `saved` keeps it for a resume."""
        return self._unmeasured(policy, saved, seed, Exploring().lowered_per_case)

    def predicted(self, policy: Path, saved: Path, seed: Sequence[int]) -> list[Episode]:
        """The same, with the cost model's speed-up as the reward."""
        settings = Predicting()
        found = self._unmeasured(policy, saved, seed, settings.plans_per_case, settings.cost_model)
        # As cases of their own, since the model's error is much the same for all of a module's.
        return [
            Episode(len(self._cases) + e.case, e.trace, max(e.gain, _WORST_GAIN)) for e in found
        ]

    def _unmeasured(
        self, policy: Path, saved: Path, seed: Sequence[int], count: int, model: str | None = None
    ) -> list[Episode]:
        exploring = Exploring()

        def explore(worker: Worker, number: int) -> list[Trace]:
            random, case = np.random.default_rng([*seed, number]), self._cases[number]
            traces = exploring.traces(worker, case, policy, random, model is None, model)
            deadline = time.monotonic() + (math.inf if model is None else exploring.secs_per_case)
            in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, traces)
            tried = itertools.islice(in_time, count + 1)
            distinct = {trace.allowed_actions(): trace for trace in tried}
            return [self._at_sites(trace, {_CASE: number}) for trace in distinct.values()]

        if saved not in self._lowered:
            if saved.exists():
                traces = read_traces(saved)
            else:
                found = self._pool.map(explore, range(len(self._cases)))
                groups = track(found, "Lowering", len(self._cases))
                traces = [t for group in groups if isinstance(group, list) for t in group]
                write_traces(saved, traces)
            self._lowered[saved] = [
                Episode(int(t.columns[_CASE][0, 0]), t, float(t.columns[REWARD].sum()))
                for t in traces
            ]
        return self._lowered[saved]

    def _replay(self, worker: Worker, key: tuple[Case, Plan]) -> Trace | None:
        trace = worker.replay(key[0].subject, key[1], at_sites=True)
        return self._at_sites(trace) if {*trace.allowed_actions()} == {*key[1]} else None

    def _at_sites(self, trace: Trace, labels: dict[str, int] | None = None) -> Trace:
        """With the sites' own features alone. Given the module's, a policy learns it by heart."""
        order = [trace.actions.index(action) for action in self._actions]
        columns = {
            name: column.copy()
            for name, column in trace.columns.items()
            if name.startswith("site_") or name in (SITE, REWARD)
        }
        columns[MASK] = trace.columns[MASK][:, order]
        columns[ACTION] = (trace.columns[ACTION] == order).argmax(1)[:, None]
        columns.update({k: np.full((len(trace), 1), v) for k, v in (labels or {}).items()})
        return Trace(self._actions, columns)
