"""The learners, on real traces with rewards that the test sets, so that no timing decides."""

import dataclasses
import math

import numpy as np
import pytest
from helpers import layer_norm, pairwise

from xla_ml.compiler.training_log import ACTION, MASK, TAKEN, Trace
from xla_ml.corpus.manifest import Module
from xla_ml.errors import XlaMlError
from xla_ml.search.scorer import Score
from xla_ml.trainer.cloning import clone
from xla_ml.trainer.collection import Episode
from xla_ml.trainer.experience import to_trajectory
from xla_ml.trainer.networks import Actor, Specs
from xla_ml.trainer.ppo import Ppo
from xla_ml.trainer.saving import GREEDY, SAMPLING, Saver
from xla_ml.trainer.traces import read_traces, write_traces
from xla_ml.trainer.vocabulary import Vocabulary

PLAN = ("no-library-reduce",)


@pytest.fixture
def traces(worker, save):
    plans = [(pairwise(n), PLAN) for n in (64, 512)] + [(layer_norm(n), ()) for n in (64, 512)]
    return [worker.replay(save(hlo), plan).with_reward(len(plan)) for hlo, plan in plans]


def test_a_clone_generalises_and_ppo_follows_the_reward(traces, worker, save, tmp_path):
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    specs = Specs(Vocabulary.of(traces))
    actor = Actor(specs)
    ppo = Ppo(actor, specs, learning_rate=3e-3)
    saver = Saver(ppo.agent, specs)
    clone(actor, specs, traces, steps=12)
    saver.save(tmp_path / "0")
    distance, norm = save(pairwise(200), "distance.hlo"), save(layer_norm(200), "norm.hlo")
    assert worker.run_policy(distance, tmp_path / "0" / GREEDY).allowed_actions() == PLAN
    assert worker.run_policy(norm, tmp_path / "0" / GREEDY).allowed_actions() == ()

    # The reward now says the opposite of the teacher.
    for step in range(4):
        episodes = []
        for path, speedup in ((distance, 0.5), (norm, 2.0)):
            for seed in range(60):
                trace = worker.run_policy(path, tmp_path / str(step) / SAMPLING, seed)
                plan = trace.allowed_actions()
                score = Score(*[speedup if plan else 1.0] * 2)
                episodes.append(Episode(Module(path.stem, path, "", ""), plan, score, trace))
        assert math.isfinite(ppo.improve(episodes))
        saver.save(tmp_path / str(step + 1))
    assert worker.run_policy(distance, tmp_path / "4" / GREEDY).allowed_actions() == ()
    assert worker.run_policy(norm, tmp_path / "4" / GREEDY).allowed_actions() == PLAN


def test_traces_survive_the_file_even_with_one_step(traces, tmp_path):
    write_traces(tmp_path / "traces", traces)
    loaded = read_traces(tmp_path / "traces")
    assert [len(trace) for trace in loaded] == [2, 2, 1, 1]
    for before, after in zip(traces, loaded, strict=True):
        assert before.actions == after.actions
        np.testing.assert_equal(before.columns, after.columns)
    (tmp_path / "traces").write_bytes((tmp_path / "traces").read_bytes()[:-9])
    with pytest.raises(XlaMlError, match="damaged"):
        read_traces(tmp_path / "traces")


def test_traces_from_a_compiler_with_another_action_order_train_alike(traces):
    def reverse(trace):
        columns = {**trace.columns, ACTION: len(trace.actions) - 1 - trace.columns[ACTION]}
        columns.update({name: trace.columns[name][:, ::-1] for name in (MASK, TAKEN)})
        return Trace(trace.actions[::-1], columns)

    specs = Specs(Vocabulary.of(traces))
    ours, theirs = to_trajectory(traces, specs), to_trajectory(list(map(reverse, traces)), specs)
    np.testing.assert_array_equal(ours.action, theirs.action)
    np.testing.assert_array_equal(ours.observation[MASK], theirs.observation[MASK])


def test_a_vocabulary_that_lacks_an_action_is_named(traces):
    vocabulary = dataclasses.replace(Vocabulary.of(traces), actions=("stop", "cse"))
    with pytest.raises(XlaMlError, match="no-library-reduce"):
        to_trajectory(traces, Specs(vocabulary))
