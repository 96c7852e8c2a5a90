"""The one training loop: measure, learn, save, validate, and again. Every stage resumes."""

import dataclasses
import statistics
from contextlib import nullcontext

import gin
import numpy as np
import tensorflow as tf

from xla_ml.compiler.messages import Timer
from xla_ml.compiler.policies import GREEDY, read_policy_spec
from xla_ml.corpus.manifest import Corpus
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.files import write_bytes
from xla_ml.measure.jax_worker import RUNTIMES, calls_into_jax
from xla_ml.measure.objective import Objective
from xla_ml.measure.scorer import Scorer
from xla_ml.measure.store import Store
from xla_ml.progress import say, track
from xla_ml.trainer import dqn, evolution  # noqa: F401 (gin files name their learners)
from xla_ml.trainer.bandit import Bandit
from xla_ml.trainer.cloning import clone
from xla_ml.trainer.course import Course, Setting
from xla_ml.trainer.module_course import ModuleCourse
from xla_ml.trainer.networks import Actor
from xla_ml.trainer.ppo import Ppo
from xla_ml.trainer.run import Run
from xla_ml.trainer.saving import Saver, load_actor
from xla_ml.trainer.schedule import SITE_PROBLEMS, Schedule, Sources
from xla_ml.trainer.site_course import SiteCourse
from xla_ml.trainer.validation import log_summary

make_timer = gin.external_configurable(Timer)
make_objective = gin.external_configurable(Objective)


def train(
    corpus: Corpus | None,
    run: Run,
    sources: Sources | None = None,
    num_workers: int | None = None,
    farm: Farm | None = None,
) -> None:
    """`farm` measures and traces; by default it is this process, with `num_workers`.

    Records of sites hold all that there is to learn, so an offline run on them needs no `corpus`.
    """
    sources = sources or Sources()
    schedule = _schedule(sources, corpus)
    is_at_sites = schedule.problem in SITE_PROBLEMS
    if corpus is None and not (is_at_sites and sources.offline):
        raise XlaMlError("a policy for whole modules needs its corpus; name that with --data_path")
    modules = corpus.select(sources.split) if corpus else []
    others = [module for module in corpus.modules if module not in modules] if corpus else []
    held_out = [module for module in others if module.split == "validation"]
    if corpus and not held_out:
        say("There is no validation split, so steps are compared on the training modules.")
    tf.keras.utils.set_random_seed(schedule.seed)
    initial = load_actor(sources.init_policy) if sources.init_policy else None
    write_bytes(run.config, gin.config_str().encode())
    with Store(sources.store or run.store) as store:
        for export in sources.measurements:
            store.merge(export)
        # Offline, the records of every machine count, and the scorer stands for none.
        stands_for_store = sources.offline and not is_at_sites
        worker = RUNTIMES[schedule.runtime]
        with (
            nullcontext(farm) if farm else Farm(num_workers, schedule.timeout_secs) as farm,
            Scorer(
                store, make_timer(), schedule.timeout_secs, stands_for_store, worker, farm
            ) as scorer,
            tf.summary.create_file_writer(str(run.events)).as_default(),
        ):
            setting = Setting(
                run,
                sources,
                schedule,
                make_objective(),
                scorer,
                modules[:: schedule.modules_every],
                held_out,
                {module.family: module.split for module in others},
            )
            _learn(
                (SiteCourse if is_at_sites else ModuleCourse)(setting, initial), setting, initial
            )


def _schedule(sources: Sources, corpus: Corpus | None) -> Schedule:
    schedule = Schedule()
    problem = schedule.problem
    if sources.init_policy:
        problem = read_policy_spec(sources.init_policy).get("problem", "module")
    needs_jax = problem == "sites" or any(map(calls_into_jax, corpus.modules if corpus else ()))
    runtime = schedule.runtime or ("jax" if needs_jax else "xla")
    if problem not in ("module", *SITE_PROBLEMS) or runtime not in RUNTIMES:
        raise XlaMlError(
            "Schedule.problem must be 'module', 'sites' or 'sites+order', and its runtime 'xla' "
            "or 'jax'"
        )
    learner = schedule.learner or (Ppo if problem == "module" else Bandit)
    return dataclasses.replace(schedule, problem=problem, learner=learner, runtime=runtime)


def _learn(course: Course, setting: Setting, initial: Actor | None) -> None:
    run, schedule = setting.run, setting.schedule
    actor = initial or Actor(schedule.learner.shaped(course.new_specs()))
    learner, step = schedule.learner(actor), tf.Variable(0)
    playground = course.playground(actor.specs)
    checkpoint = tf.train.Checkpoint(actor=actor, learner=learner.state, step=step)
    checkpoints = tf.train.CheckpointManager(checkpoint, str(run.checkpoints), 2)
    if checkpoints.latest_checkpoint:
        _restore(checkpoint, checkpoints.latest_checkpoint)
        say(f"Resuming at step {int(step)}")
    elif learner.clones and not initial:
        say(f"Cloned the best decisions, to a loss of {clone(actor, playground):.3f}")
        checkpoints.save()

    saver = Saver(actor, course.threads, schedule.problem)
    while True:
        now = int(step)
        if now not in run.validations():
            saver.save(run.policy(now), course.best_single_plan())
            summary = course.validate(actor, run.policy(now) / GREEDY)
            run.record(now, summary)
            log_summary(summary, now)
        if now >= schedule.rounds:
            return
        random = np.random.default_rng([schedule.seed, now])
        if not setting.sources.offline:
            course.measure(actor, now, random)
            playground = course.playground(actor.specs)
        updates = track(range(schedule.updates_per_round), "Learning")
        with tf.summary.record_if(False):
            rewards = [learner.improve(playground, random) for _ in updates]
        tf.summary.scalar("training/reward", statistics.fmean(rewards or [0]), now + 1)
        step.assign_add(1)
        checkpoints.save()


def _restore(checkpoint: tf.train.Checkpoint, path: str) -> None:
    try:
        checkpoint.restore(path).expect_partial()
    except (ValueError, tf.errors.OpError) as error:
        raise XlaMlError(
            f"the checkpoint {path} is damaged, or its network is not this config's; use the "
            f"config that made it, or a new --root_dir ({error})"
        ) from None
