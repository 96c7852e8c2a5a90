"""The episodes that a site policy learns from: timed, predicted, or with bytes counted."""

import dataclasses
import functools
import itertools
import math
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.training_log import ACTION, MASK, REWARD, SITE, Trace
from xla_ml.compiler.worker import Worker
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm import Farm, shipped
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective
from xla_ml.measure.scored_jobs import results_of
from xla_ml.measure.scorer import Scorer
from xla_ml.progress import track
from xla_ml.trainer.advantages import Episode
from xla_ml.trainer.exploring import Exploring
from xla_ml.trainer.predicting import Predicting
from xla_ml.trainer.traces import read_traces, write_traces

Actions = tuple[str, ...]

# A plan that fails or is very slow should not outweigh all the others of its module.
_WORST_GAIN = -2.0
# The column that says, in saved traces, which case each is of.
_CASE = "case"
# A round of unmeasured plans is saved after every so many cases, to resume from.
_CASES_PER_PART = 50


class SiteEpisodes:
    """`actions` are the policy's, from `stop` on."""

    def __init__(
        self, cases: Sequence[Case], actions: tuple[str, ...], farm: Farm, scorer: Scorer
    ) -> None:
        self._cases, self._actions, self._farm, self._scorer = cases, actions, farm, scorer
        self._traces: dict[tuple[Case, Plan], Trace | None] = {}
        self._lowered: dict[Path, list[Episode]] = {}

    def measure(self, policy: Path, step: int, seed: int) -> None:
        """Adds a round of the sampling `policy`'s plans, and others near them, to the store."""
        exploring = Exploring()
        chosen = list(enumerate(self._cases))[step % exploring.cases_every :: exploring.cases_every]
        jobs = {
            case: functools.partial(
                _measure, exploring, self._actions, policy, case, (seed, step, number)
            )
            for number, case in chosen
        }
        for case, traces in results_of(
            self._scorer, jobs, f"Measuring for step {step + 1}"
        ).items():
            self._traces.update({(case, plan): trace for plan, trace in traces.items()})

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
        replay = functools.partial(_replay, self._actions)
        replays = track(self._farm.map(replay, missing), "Replaying", len(missing))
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
        if saved not in self._lowered:
            if not saved.exists():
                settings = Exploring(), self._actions, policy, seed, count, model and shipped(model)
                self._collect(functools.partial(_lower, *settings), saved)
            self._lowered[saved] = [
                Episode(int(t.columns[_CASE][0, 0]), t, float(t.columns[REWARD].sum()))
                for t in read_traces(saved)
            ]
        return self._lowered[saved]

    def _collect(self, job: Callable[[Worker, tuple[int, Case]], list[Trace]], saved: Path) -> None:
        folder = saved.with_suffix(".parts")
        parts = [folder / str(number // _CASES_PER_PART) for number in range(len(self._cases))]
        left = [item for item in enumerate(self._cases) if not parts[item[0]].exists()]
        found = zip(track(self._farm.map(job, left), "Lowering", len(left)), left, strict=True)
        for part, groups in itertools.groupby(found, lambda pair: parts[pair[1][0]]):
            write_traces(part, [t for own, _ in groups if isinstance(own, list) for t in own])
        filled = [part for part in dict.fromkeys(parts) if part.stat().st_size]
        write_traces(saved, (trace for part in filled for trace in read_traces(part)))
        shutil.rmtree(folder)


def _measure(
    exploring: Exploring,
    actions: Actions,
    policy: Path,
    case: Case,
    seed: Sequence[int],
    scorer: Scorer,
) -> dict[Plan, Trace]:
    start, found = time.monotonic(), {}
    traces = exploring.traces(scorer.worker, case, policy, np.random.default_rng(seed))
    stock, programs = scorer.program(case, ()), set()
    for trace in itertools.islice(traces, 3 * exploring.programs_per_case):
        plan = trace.allowed_actions()
        found[plan] = _at_sites(actions, trace)
        has_failed = scorer.score(case, plan).failure
        programs |= {has_failed or scorer.program(case, plan)} - {stock}
        is_late = time.monotonic() - start > exploring.secs_per_case
        if len(programs) >= (2 if is_late else exploring.programs_per_case):
            break
    return found


def _lower(
    exploring: Exploring,
    actions: Actions,
    policy: Path,
    seed: Sequence[int],
    count: int,
    model: str | None,
    worker: Worker,
    item: tuple[int, Case],
) -> list[Trace]:
    number, case = item
    random = np.random.default_rng([*seed, number])
    traces = exploring.traces(worker, case, policy, random, model is None, model)
    deadline = time.monotonic() + (math.inf if model is None else exploring.secs_per_case)
    in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, traces)
    distinct = {trace.allowed_actions(): trace for trace in itertools.islice(in_time, count + 1)}
    return [_at_sites(actions, trace, {_CASE: number}) for trace in distinct.values()]


def _replay(actions: Actions, worker: Worker, key: tuple[Case, Plan]) -> Trace | None:
    trace = worker.replay(key[0].subject, key[1], at_sites=True)
    return _at_sites(actions, trace) if {*trace.allowed_actions()} == {*key[1]} else None


def _at_sites(actions: Actions, trace: Trace, labels: dict[str, int] | None = None) -> Trace:
    """With the sites' own features alone. Given the module's, a policy learns it by heart."""
    order = [trace.actions.index(action) for action in actions]
    columns = {
        name: column.copy()
        for name, column in trace.columns.items()
        if name.startswith("site_") or name in (SITE, REWARD)
    }
    columns[MASK] = trace.columns[MASK][:, order]
    columns[ACTION] = (trace.columns[ACTION] == order).argmax(1)[:, None]
    columns.update({k: np.full((len(trace), 1), v) for k, v in (labels or {}).items()})
    return Trace(actions, columns)
