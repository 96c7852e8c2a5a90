"""The whole of training: search, vocabulary, cloning, PPO. Every stage resumes."""

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import gin
import tensorflow as tf

from xla_ml.compiler.worker import Timer, WorkerPool
from xla_ml.corpus.manifest import Corpus, Module
from xla_ml.errors import XlaMlError
from xla_ml.files import write_bytes
from xla_ml.progress import say
from xla_ml.search.scorer import Scorer
from xla_ml.trainer.cloning import clone
from xla_ml.trainer.collection import Collector, Episode
from xla_ml.trainer.networks import Actor, Specs
from xla_ml.trainer.ppo import Ppo, reward
from xla_ml.trainer.run import Run, Summary
from xla_ml.trainer.saving import GREEDY, SAMPLING, Saver
from xla_ml.trainer.teaching import teacher_episodes
from xla_ml.trainer.traces import read_traces, write_traces
from xla_ml.trainer.vocabulary import INDEX, Vocabulary

make_timer = gin.external_configurable(Timer)


@gin.configurable
@dataclass(frozen=True)
class Schedule:
    ppo_rounds: int = 10
    modules_per_round: int = 256
    episodes_per_module: int = 8
    timeout_secs: float = 30
    seed: int = 0


def train(
    corpus: Corpus,
    run: Run,
    num_workers: int | None = None,
    traces: Path | None = None,
    vocabulary: Path | None = None,
) -> None:
    """Trains on the corpus's train split. `traces` and `vocabulary` replace those stages."""
    schedule = Schedule()
    modules = corpus.select("train")
    held_out = [module for module in corpus.modules if module.split == "validation"]
    if not held_out:
        say("The corpus has no validation split, so steps are compared on the training modules.")
    write_bytes(run.config, gin.config_str().encode())
    with (
        WorkerPool(num_workers, schedule.timeout_secs) as pool,
        Scorer(run.store, make_timer(), schedule.timeout_secs) as scorer,
        tf.summary.create_file_writer(str(run.events)).as_default(),
    ):
        collector = Collector(pool, scorer)
        if traces is None and not run.traces.exists():
            episodes = teacher_episodes(modules, collector, scorer, run.teacher_plans)
            say(f"Search: {_describe(_summarize(episodes))} on {len(episodes)} training modules")
            write_traces(run.traces, (episode.trace for episode in episodes))
        traces = traces or run.traces
        if not (run.vocabulary / INDEX).exists():
            made = Vocabulary.load(vocabulary) if vocabulary else Vocabulary.of(read_traces(traces))
            made.save(run.vocabulary)
        _learn(run, schedule, collector, traces, modules, held_out or modules)


def _learn(
    run: Run,
    schedule: Schedule,
    collector: Collector,
    traces: Path,
    modules: Sequence[Module],
    held_out: Sequence[Module],
) -> None:
    specs = Specs(Vocabulary.load(run.vocabulary))
    if len(specs.actions) < 2:
        raise XlaMlError(
            "no plan in the traces beats stock XLA, so there is nothing to learn; train on more "
            "modules, or search longer, in a new --root_dir"
        )
    tf.keras.utils.set_random_seed(schedule.seed)
    actor = Actor(specs)
    ppo = Ppo(actor, specs)
    step = tf.Variable(0)
    checkpoint = tf.train.Checkpoint(agent=ppo.agent, step=step)
    checkpoints = tf.train.CheckpointManager(checkpoint, str(run.checkpoints), max_to_keep=2)
    if checkpoints.latest_checkpoint:
        try:
            checkpoint.restore(checkpoints.latest_checkpoint).expect_partial()
        except (ValueError, tf.errors.OpError) as error:
            raise XlaMlError(
                f"the checkpoint in {run.checkpoints} is damaged, or its network is not this "
                f"config's; use the config that made it, or a new --root_dir ({error})"
            ) from None
        say(f"Resuming at step {int(step)}")
    else:
        say(f"Cloned the traces, to a loss of {clone(actor, specs, read_traces(traces)):.3f}")
        checkpoints.save()

    saver = Saver(ppo.agent, specs)
    while True:
        now = int(step)
        if now not in run.validations():
            saver.save(run.policy(now))
            validation = _summarize(collector.run_policy(held_out, run.policy(now) / GREEDY))
            run.record(now, validation)
            _log("validation", validation, now)
        if now >= schedule.ppo_rounds:
            return
        seed = schedule.seed * 100_003 + now
        sample = random.Random(seed).sample(modules, min(schedule.modules_per_round, len(modules)))
        episodes = collector.run_policy(
            sample, run.policy(now) / SAMPLING, schedule.episodes_per_module, seed
        )
        _log("sampled", _summarize(episodes), now)
        tf.summary.scalar("ppo/loss", ppo.improve(episodes), now)
        step.assign_add(1)
        checkpoints.save()


def _summarize(episodes: Sequence[Episode]) -> Summary:
    speedups = [episode.score.speedup for episode in episodes]
    mean_reward = statistics.fmean(reward(episode) for episode in episodes)
    return Summary(mean_reward, statistics.geometric_mean(speedups), min(speedups))


def _describe(summary: Summary) -> str:
    return (
        f"{summary.speedup:.2f}x stock XLA, worst {summary.worst_speedup:.2f}x, "
        f"reward {summary.reward:.3f}"
    )


def _log(kind: str, summary: Summary, step: int) -> None:
    say(f"Step {step}, {kind}: {_describe(summary)}")
    for name, value in vars(summary).items():
        tf.summary.scalar(f"{kind}/{name}", value, step)
    tf.summary.flush()
