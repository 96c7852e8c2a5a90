"""Trains a policy that decides at each site. Each round tries plans, then fits to all so far."""

import dataclasses
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import gin
import tensorflow as tf

from xla_ml.compiler.policies import GREEDY, SAMPLING
from xla_ml.compiler.training_log import SITE, Trace
from xla_ml.errors import CompilerError, XlaMlError
from xla_ml.farm import Farm
from xla_ml.measure.case import Case
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.scored_jobs import score_all
from xla_ml.measure.scorer import Scorer
from xla_ml.progress import say
from xla_ml.trainer.advantages import Cost, Episode, Fitting
from xla_ml.trainer.collection import trace_policy
from xla_ml.trainer.networks import Actor, make_specs
from xla_ml.trainer.predicting import Predicting
from xla_ml.trainer.run import Run, Summary
from xla_ml.trainer.saving import Saver, load_actor
from xla_ml.trainer.site_episodes import SiteEpisodes
from xla_ml.trainer.validation import log_summary
from xla_ml.trainer.vocabulary import Vocabulary

# The values of `Schedule.problem` that are trained here. The second also orders kernels.
PROBLEMS = "sites", "sites+order"


@gin.configurable
@dataclass(frozen=True)
class Sites:
    # What the policy may choose. None is all of the compiler's own rewrites for the problem.
    actions: Sequence[str] | None = None
    # XLA's settings that it decides on beside all those rewrites.
    settings: Sequence[str] = ()


class SiteTraining:
    def __init__(
        self,
        run: Run,
        farm: Farm,
        scorer: Scorer,
        objective: Objective,
        problem: str,
        seed: int,
    ) -> None:
        self._run, self._farm, self._scorer = run, farm, scorer
        self._objective, self._problem, self._seed = objective, problem, seed

    def run(
        self, cases: Sequence[Case], judged: Sequence[Case], rounds: int, initial: Actor | None
    ) -> None:
        actions = initial.specs.actions if initial else self._actions()
        episodes = SiteEpisodes(cases, actions, self._farm, self._scorer)
        # With nothing new to try, every later round would fit the same.
        if self._scorer.offline and not self._objective.memory and Predicting().cost_model is None:
            rounds = 1
        for step in range(rounds + 1):
            if step in self._run.validations():
                continue
            tf.keras.utils.set_random_seed(self._seed + step)
            if step and not self._scorer.offline:
                episodes.measure(self._run.policy(step - 1) / SAMPLING, step - 1, self._seed)
            if step:
                actor = self._fit(self._costs(episodes, step), actions, initial, step)
            else:
                actor = initial or Actor(make_specs(Vocabulary(actions, {"site_runs": [0, 1]})))
            saver = Saver(actor, self._scorer.machine.threads, self._problem)
            saver.save(self._run.policy(step), None)
            # An untrained policy serves only to explore from.
            if not step and not initial:
                continue
            summary = self._validate(judged, step)
            self._run.record(step, summary)
            log_summary(summary, step)

    def _actions(self) -> tuple[str, ...]:
        info = self._scorer.worker.info
        barred = info.kernel_actions if self._problem == "sites" else ()
        rewrites = [action for action in info.site_actions if action not in barred]
        actions = Sites().actions or [*rewrites, *Sites().settings]
        self._scorer.worker.check_actions(actions)
        if misplaced := {*actions} & {*barred}:
            raise XlaMlError(f"{min(misplaced)} needs Schedule.problem = 'sites+order'")
        return "stop", *actions

    def _costs(self, episodes: SiteEpisodes, step: int) -> list[Cost]:
        objective, run, costs = self._objective, self._run, []
        if objective.memory:
            lowered = [
                episode
                for i in range(step)
                for episode in episodes.lowered(
                    run.policy(i) / SAMPLING, run.lowered(i), (self._seed, i)
                )
            ]
            costs.append(Cost(lowered, "site_memory_share", objective.memory))
        if weight := objective.runtime + objective.size:
            parts = {"runtime": objective.runtime / weight, "size": objective.size / weight}
            timed = episodes.timed(dataclasses.replace(objective, memory=0, **parts))
            if Predicting().cost_model is not None and not objective.size:
                # An untrained policy's plans are too far from any that matter.
                for i in range(1, step):
                    timed += episodes.predicted(
                        run.policy(i) / SAMPLING, run.predicted(i), (self._seed, i)
                    )
            costs.append(Cost(timed, "site_time_share", weight))
        return costs

    def _fit(
        self, costs: Sequence[Cost], actions: tuple[str, ...], initial: Actor | None, step: int
    ) -> Actor:
        if not all(any(e.trace.columns[SITE].any() for e in cost.episodes) for cost in costs):
            raise XlaMlError(
                "no plan with site decisions was measured, so there is nothing to learn; train on "
                "more modules, or leave out --offline"
            )
        episodes = [episode for cost in costs for episode in cost.episodes]
        if initial:
            actor = load_actor(str(self._run.policy(0) / GREEDY))
        else:
            vocabulary = vocabulary_of(episodes, actions)
            vocabulary.save(self._run.vocabulary)
            actor = Actor(make_specs(vocabulary))
        loss = Fitting().fit(actor, costs, keeps_weights=bool(initial))
        tf.summary.scalar("training/loss", loss, step)
        say(f"Fitted {len(episodes)} plans, to a loss of {loss:.3f}")
        return actor

    def _validate(self, cases: Sequence[Case], step: int) -> Summary:
        traces = trace_policy(self._farm, cases, self._run.policy(step) / GREEDY)
        plans = {case: case.module.pinned + t.allowed_actions() for case, t in traces.items()}
        found: list[Score | None]
        if self._scorer.offline:
            found = [self._scorer.known(case).get(plan) for case, plan in plans.items()]
        else:
            found = [*score_all(self._scorer, plans, "Validating").values()]
        scores = [score for score in found if score]
        if (model := Predicting().cost_model) is not None:
            unmeasured = [
                item for item, score in zip(traces.items(), found, strict=True) if not score
            ]
            scores += [self._predict(case, trace, model) for case, trace in unmeasured]
        return Summary.of(statistics.fmean(map(self._objective.gain, scores or [Score()])), found)

    def _predict(self, case: Case, trace: Trace, model: str) -> Score:
        worker, asked = self._scorer.worker, (model, bool(self._objective.memory))
        try:
            ours = worker.predict(
                case.subject, case.module.pinned + trace.allowed_actions(), *asked
            )
            return Score.predicted(ours, worker.predict(case.subject, (), *asked))
        except CompilerError as error:
            return Score.failed(str(error))


def vocabulary_of(episodes: Sequence[Episode], actions: tuple[str, ...]) -> Vocabulary:
    at_sites = [
        Trace(
            actions,
            {
                name: column[episode.trace.columns[SITE][:, 0] > 0]
                for name, column in episode.trace.columns.items()
                if name.startswith("site_")
            },
        )
        for episode in episodes
    ]
    return Vocabulary(actions, Vocabulary.quantiles(at_sites, num_buckets=500))
