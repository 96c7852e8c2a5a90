"""The whole of training: search, vocabulary, cloning, then learning. Every stage resumes."""

import dataclasses
import statistics
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import gin
import numpy as np
import tensorflow as tf

from xla_ml.compiler.messages import Timer
from xla_ml.compiler.policies import GREEDY, read_policy_spec
from xla_ml.corpus.manifest import Corpus
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.files import write_bytes
from xla_ml.measure.case import Case, Module
from xla_ml.measure.jax_worker import RUNTIMES
from xla_ml.measure.objective import Objective
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store
from xla_ml.progress import say, track
from xla_ml.search.known_plans import KnownPlans
from xla_ml.trainer import dqn, evolution  # noqa: F401 (gin files name their learners)
from xla_ml.trainer.cloning import clone
from xla_ml.trainer.collection import trace_plans
from xla_ml.trainer.learner import Learner
from xla_ml.trainer.measuring import Measuring
from xla_ml.trainer.networks import Actor, make_specs
from xla_ml.trainer.ppo import Ppo
from xla_ml.trainer.predicting import PredictedRewards, Predicting
from xla_ml.trainer.run import Run
from xla_ml.trainer.saving import Saver, load_actor
from xla_ml.trainer.simulator import Simulator
from xla_ml.trainer.sites import PROBLEMS, SiteTraining
from xla_ml.trainer.teaching import Teacher
from xla_ml.trainer.traces import read_traces, write_traces
from xla_ml.trainer.validation import describe, log_summary, summarize, validate
from xla_ml.trainer.vocabulary import INDEX, Vocabulary

make_timer = gin.external_configurable(Timer)
make_objective = gin.external_configurable(Objective)


@gin.configurable
@dataclass(frozen=True)
class Schedule:
    learner: Callable[[Actor], Learner] = Ppo
    rounds: int = 4
    updates_per_round: int = 100
    # Train on one module in this many, to measure less.
    modules_every: int = 1
    # Every module is measured on all cores, and one in this many on one thread too. 0 is none.
    one_thread_every: int = 3
    timeout_secs: float = 30
    seed: int = 0
    # What the policy decides about: the "module", its "sites", or "sites+order", with the order
    # of its kernels. A policy to fine-tune keeps its own.
    problem: str = "module"
    # Whose XLA builds and runs the programs: "xla" is ours, and "jax" is jaxlib's.
    runtime: str = "xla"


@dataclass(frozen=True)
class Sources:
    """What a run starts from, besides its corpus."""

    split: str = "train"
    # The measurement store, if not the run's own, and exports to add to it.
    store: Path | None = None
    measurements: Sequence[Path] = ()
    # Learn from the store alone.
    offline: bool = False
    # A policy to fine-tune, as `load_actor` names it.
    init_policy: str | None = None
    # These replace the teacher's traces, and the vocabulary made of them.
    traces: Path | None = None
    vocabulary: Path | None = None


def train(
    corpus: Corpus,
    run: Run,
    sources: Sources | None = None,
    num_workers: int | None = None,
    farm: Farm | None = None,
) -> None:
    """`farm` measures and traces; by default it is this process, with `num_workers`."""
    sources, schedule = sources or Sources(), Schedule()
    modules = corpus.select(sources.split)
    held_out = [m for m in corpus.modules if m.split == "validation" and m not in modules]
    modules = modules[:: schedule.modules_every]
    if not held_out:
        say("There is no validation split, so steps are compared on the training modules.")
    tf.keras.utils.set_random_seed(schedule.seed)
    initial = load_actor(sources.init_policy) if sources.init_policy else None
    problem = schedule.problem
    if sources.init_policy:
        problem = read_policy_spec(sources.init_policy).get("problem", "module")
    if problem not in ("module", *PROBLEMS) or schedule.runtime not in RUNTIMES:
        raise XlaMlError(
            "Schedule.problem must be 'module', 'sites' or 'sites+order', and its runtime 'xla' "
            "or 'jax'"
        )
    if problem in PROBLEMS and not initial and (sources.traces or sources.vocabulary):
        raise XlaMlError("a policy for sites clones nothing; leave out --traces and --vocab_dir")
    make_worker = RUNTIMES[schedule.runtime]
    write_bytes(run.config, gin.config_str().encode())
    with Store(sources.store or run.store) as store:
        for export in sources.measurements:
            store.merge(export)
        with (
            nullcontext(farm) if farm else Farm(num_workers, schedule.timeout_secs) as farm,
            Scorer(
                store, make_timer(), schedule.timeout_secs, sources.offline, make_worker, farm
            ) as scorer,
            tf.summary.create_file_writer(str(run.events)).as_default(),
        ):
            if cost_model := Predicting().cost_model:
                # Later, a file that cannot be read would only make every plan fail.
                scorer.worker.predict(modules[0].path, (), cost_model)
            if problem == "module":
                learning = _Training(run, sources, schedule, farm, scorer)
                learning.run(modules, held_out, initial)
                return
            threads = scorer.machine.threads
            cases, judged = (
                [Case(m, threads) for m in ms] for ms in (modules, held_out or modules)
            )
            training = SiteTraining(run, farm, scorer, make_objective(), problem, schedule.seed)
            training.run(cases, judged, schedule.rounds, initial)


class _Training:
    def __init__(
        self,
        run: Run,
        sources: Sources,
        schedule: Schedule,
        farm: Farm,
        scorer: Scorer,
    ) -> None:
        self._run = run
        self._sources = sources
        self._schedule = schedule
        self._farm = farm
        self._scorer = scorer
        self._objective = make_objective()

    def run(
        self, modules: Sequence[Module], held_out: Sequence[Module], initial: Actor | None
    ) -> None:
        teacher = Teacher()
        if initial:
            teacher = dataclasses.replace(teacher, actions=initial.specs.actions[1:])
        all_known = teacher.search(self._cases(modules), self._scorer, self._objective)
        judged = (
            teacher.search(self._cases(held_out), self._scorer, self._objective)
            if held_out
            else all_known
        )
        actor = initial or self._new_actor(teacher, all_known)
        learner = self._schedule.learner(actor)
        step = tf.Variable(0)
        checkpoint = tf.train.Checkpoint(actor=actor, learner=learner.state, step=step)
        checkpoints = tf.train.CheckpointManager(checkpoint, str(self._run.checkpoints), 2)
        if checkpoints.latest_checkpoint:
            _restore(checkpoint, checkpoints.latest_checkpoint)
            say(f"Resuming at step {int(step)}")
        elif learner.clones and not initial:
            loss = clone(actor, read_traces(self._sources.traces or self._run.traces))
            say(f"Cloned the traces, to a loss of {loss:.3f}")
            checkpoints.save()

        info = self._scorer.worker.info
        cases, predicted = list(all_known), None
        if Predicting().cost_model is not None:
            predicted = PredictedRewards(cases, self._farm, self._objective)
        simulator = Simulator(
            cases, [*all_known.values()], actor.specs, self._farm, info, predicted
        )
        saver = Saver(actor, self._scorer.machine.threads)
        while True:
            now = int(step)
            self._refuse_wrong_actions(
                actor, dict(zip(all_known, simulator.all_known, strict=True))
            )
            if now not in self._run.validations():
                saver.save(self._run.policy(now), simulator.best_single_plan())
                summary = validate(self._run.policy(now) / GREEDY, judged, self._farm, self._scorer)
                self._run.record(now, summary)
                log_summary(summary, now)
            if now >= self._schedule.rounds:
                return
            self._round(learner, simulator, now)
            step.assign_add(1)
            checkpoints.save()

    def _cases(self, modules: Sequence[Module]) -> list[Case]:
        threads, every = self._scorer.machine.threads, self._schedule.one_thread_every
        can_vary = threads > 1 and self._schedule.runtime == "xla"
        alone = modules[::every] if every and can_vary else []
        return [*(Case(module, threads) for module in modules), *(Case(m, 1) for m in alone)]

    def _new_actor(self, teacher: Teacher, all_known: dict[Case, KnownPlans]) -> Actor:
        run, sources = self._run, self._sources
        if sources.traces is None and not run.traces.exists():
            plans = teacher.plans(all_known)
            say(f"Search, on {len(plans)} training cases: {describe(summarize(plans, all_known))}")
            traces = trace_plans(self._farm, plans).items()
            write_traces(
                run.traces, (t.with_reward(all_known[c].reward(plans[c])) for c, t in traces)
            )
        if not (run.vocabulary / INDEX).exists():
            if sources.vocabulary:
                Vocabulary.load(sources.vocabulary).save(run.vocabulary)
            else:
                Vocabulary.of(read_traces(sources.traces or run.traces)).save(run.vocabulary)
        specs = make_specs(Vocabulary.load(run.vocabulary))
        if len(specs.actions) < 2:
            raise XlaMlError(
                "no plan in the traces beats stock XLA, so there is nothing to learn; train on "
                "more modules, or search longer, in a new --root_dir"
            )
        self._scorer.worker.check_actions(specs.actions[1:])
        return Actor(specs)

    def _round(self, learner: Learner, simulator: Simulator, step: int) -> None:
        random = np.random.default_rng([self._schedule.seed, step])
        if not self._scorer.offline:
            Measuring().run(learner.actor, simulator, self._scorer, self._objective, random)
        updates = track(range(self._schedule.updates_per_round), "Learning")
        with tf.summary.record_if(False):
            rewards = [learner.improve(simulator, random) for _ in updates]
        tf.summary.scalar("training/reward", statistics.fmean(rewards or [0]), step + 1)

    def _refuse_wrong_actions(self, actor: Actor, all_known: dict[Case, KnownPlans]) -> None:
        for case, known_plans in all_known.items():
            if wrong := known_plans.wrong_actions() & {*actor.specs.actions} - {
                *case.module.forbidden
            }:
                raise XlaMlError(
                    f"the action {min(wrong)} changed the result of {case.name}, and the policy "
                    'has it; "forbid" it for that module in the manifest, or train a policy '
                    "without it in a new --root_dir, from the same --store"
                )


def _restore(checkpoint: tf.train.Checkpoint, path: str) -> None:
    try:
        checkpoint.restore(path).expect_partial()
    except (ValueError, tf.errors.OpError) as error:
        raise XlaMlError(
            f"the checkpoint {path} is damaged, or its network is not this config's; use the "
            f"config that made it, or a new --root_dir ({error})"
        ) from None
