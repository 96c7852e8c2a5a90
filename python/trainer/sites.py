"""Trains a policy that decides at each site. Each round measures plans, then fits to all so far."""

import dataclasses
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

import gin
import numpy as np
import tensorflow as tf

from xla_ml.compiler.measurement import Plan, action_of
from xla_ml.compiler.policies import GREEDY, SAMPLING
from xla_ml.compiler.training_log import SITE, Trace
from xla_ml.compiler.worker import WorkerPool
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.progress import say, track
from xla_ml.search.case import Case
from xla_ml.search.objective import Objective, Score
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.advantages import Episode, Fitting
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.exploring import Exploring
from xla_ml.trainer.networks import Actor, make_specs
from xla_ml.trainer.run import Run, Summary
from xla_ml.trainer.saving import Saver, load_actor
from xla_ml.trainer.validation import log_summary
from xla_ml.trainer.vocabulary import Vocabulary

# A plan that fails or is very slow should not outweigh all the others of its module.
_WORST_GAIN = -2.0


@gin.configurable
@dataclass(frozen=True)
class Sites:
    # What the policy may choose. None is all of the compiler's own rewrites.
    actions: Sequence[str] | None = None
    # Of those, the ones whose measured plans teach, but which the policy does not get.
    withheld: Sequence[str] = ()


class SiteTraining:
    def __init__(
        self, run: Run, pool: WorkerPool, scorer: Scorer, objective: Objective, seed: int
    ) -> None:
        self._run, self._pool, self._scorer = run, pool, scorer
        self._objective, self._seed = objective, seed
        self._traces: dict[tuple[Case, Plan], Trace | None] = {}

    def run(
        self, cases: Sequence[Case], judged: Sequence[Case], rounds: int, initial: Actor | None
    ) -> None:
        info = self._scorer.worker.info
        actions = initial.specs.actions[1:] if initial else Sites().actions or info.site_actions
        info.check_actions(actions)
        self._actions = ("stop", *actions)
        # With nothing new to measure, every later round would fit the same.
        for step in range(2 if self._scorer.offline else rounds + 1):
            if step in self._run.validations():
                continue
            tf.keras.utils.set_random_seed(self._seed + step)
            if step and not self._scorer.offline:
                self._explore(cases, step - 1)
            actor = self._fit(cases, initial, step) if step else initial or self._untrained()
            Saver(actor, self._scorer.machine.threads, "sites").save(self._run.policy(step), None)
            # An untrained policy serves only to explore from.
            if not step and not initial:
                continue
            summary = self._validate(judged, step)
            self._run.record(step, summary)
            log_summary(summary, step)

    def episodes(self, cases: Sequence[Case]) -> list[Episode]:
        """Every measured plan that a policy with these actions could have made."""
        scores = {
            (case, plan): score
            for case in cases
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
        replays = self._pool.map(lambda w, key: w.replay(key[0].subject, key[1], True), missing)
        for key, trace in zip(missing, track(replays, "Replaying", len(missing)), strict=True):
            is_faithful = not isinstance(trace, CompilerError) and trace.allowed_actions() == key[1]
            self._traces[key] = trace if is_faithful and isinstance(trace, Trace) else None
        numbers = {case: number for number, case in enumerate(cases)}
        # The fit is to what happened. How wary to be of a loss in speed is `Fitting`'s matter.
        objective = self._objective
        if objective.max_slowdown == 1:
            objective = dataclasses.replace(objective, slowdown_penalty=0)
        return [
            Episode(numbers[key[0]], kept, max(objective.gain(score), _WORST_GAIN))
            for key, score in scores.items()
            if (kept := self._traces[key]) and not score.is_wrong
        ]

    def _untrained(self) -> Actor:
        return Actor(make_specs(Vocabulary(self._actions, {"site_runs": [0, 1]})))

    def _explore(self, cases: Sequence[Case], step: int) -> None:
        exploring, scorer = Exploring(), self._scorer
        policy = self._run.policy(step) / SAMPLING
        chosen = list(enumerate(cases))[step % exploring.cases_every :: exploring.cases_every]
        for number, case in track(chosen, f"Measuring for step {step + 1}"):
            random = np.random.default_rng([self._seed, step, number])
            try:
                trace = greedy = exploring.greedy(scorer.worker, case, policy)
                programs = {scorer.program(case, ())}
                for _ in range(3 * exploring.programs_per_case):
                    start, plan = time.monotonic(), trace.allowed_actions()
                    self._traces[case, plan] = trace
                    if not scorer.score(case, plan).failure:
                        programs.add(scorer.program(case, plan))
                    is_slow = time.monotonic() - start > exploring.slow_secs
                    if is_slow or len(programs) > exploring.programs_per_case:
                        break
                    trace = exploring.neighbour(scorer.worker, case, policy, greedy, random)
            except CompilerError as error:
                say(f"Skipping {case.name}: {error}")

    def _fit(self, cases: Sequence[Case], initial: Actor | None, step: int) -> Actor:
        episodes = self.episodes(cases)
        if not any(episode.gain for episode in episodes):
            raise XlaMlError(
                "no plan with site decisions was measured, so there is nothing to learn; train on "
                "more modules, or leave out --offline"
            )
        if initial:
            actor = load_actor(str(self._run.policy(0) / GREEDY))
        else:
            vocabulary = vocabulary_of(episodes, self._actions)
            vocabulary.save(self._run.vocabulary)
            actor = Actor(make_specs(vocabulary))
        fitting = Fitting()
        loss = fitting.fit(
            actor, fitting.visits(episodes, actor.specs), keeps_weights=bool(initial)
        )
        tf.summary.scalar("training/loss", loss, step)
        say(f"Fitted {len(episodes)} plans, to a loss of {loss:.3f}")
        return actor.without(Sites().withheld)

    def _validate(self, cases: Sequence[Case], step: int) -> Summary:
        traces = trace_policy(self._pool, cases, self._run.policy(step) / GREEDY)
        found: list[Score | None] = []
        for case, trace in track(traces.items(), "Validating"):
            plan = case.module.pinned + trace.allowed_actions()
            if self._scorer.offline:
                found.append(self._scorer.known(case).get(plan))
            else:
                found.append(self._scorer.score(case, plan))
        scores = [score for score in found if score] or [Score()]
        return Summary.of(statistics.fmean(map(self._objective.gain, scores)), found)


def vocabulary_of(episodes: Sequence[Episode], actions: tuple[str, ...]) -> Vocabulary:
    """A site's own features alone: with the module's too, a policy learns modules by heart."""
    traces = [episode.trace for episode in episodes]
    at_sites = [
        Trace(
            trace.actions,
            {
                name: column[trace.columns[SITE][:, 0] > 0]
                for name, column in trace.columns.items()
                if name.startswith("site_")
            },
        )
        for trace in traces
    ]
    return Vocabulary(actions, Vocabulary.quantiles(at_sites, num_buckets=500))
