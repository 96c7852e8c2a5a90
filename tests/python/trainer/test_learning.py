"""The learners, on the real compiler, with rewards that the test sets so that no timing decides."""

import dataclasses

import numpy as np
import pytest
from helpers import case_of, layer_norm, loop, pairwise

from xla_ml.compiler.messages import Decider
from xla_ml.compiler.policies import GREEDY
from xla_ml.compiler.training_log import ACTION, MASK, TAKEN, Trace
from xla_ml.errors import XlaMlError
from xla_ml.farm import Farm
from xla_ml.measure.objective import Objective, Score
from xla_ml.search.known_plans import KnownPlans
from xla_ml.trainer.cloning import clone
from xla_ml.trainer.dqn import Dqn
from xla_ml.trainer.evolution import Evolution
from xla_ml.trainer.experience import Steps
from xla_ml.trainer.learner import policy_of
from xla_ml.trainer.networks import Actor, make_specs
from xla_ml.trainer.ppo import Ppo
from xla_ml.trainer.predicting import PredictedRewards
from xla_ml.trainer.saving import Saver, load_actor
from xla_ml.trainer.simulator import Simulator
from xla_ml.trainer.teaching import Teacher
from xla_ml.trainer.traces import read_traces, write_traces
from xla_ml.trainer.vocabulary import Vocabulary

PLAN = ("no-library-reduce",)


@pytest.fixture(autouse=True)
def seeded():
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)


@pytest.fixture
def traces(worker, save):
    plans = [(pairwise(n), PLAN) for n in (64, 512)] + [(layer_norm(n), ()) for n in (64, 512)]
    return [worker.replay(save(hlo), plan).with_reward(len(plan)) for hlo, plan in plans]


@pytest.fixture
def unseen(save):
    return [case_of(save(pairwise(200), "distance.hlo")), case_of(save(layer_norm(200), "n.hlo"))]


@pytest.fixture
def pool():
    with Farm(1) as workers:
        yield workers


def test_a_clone_generalises_and_survives_saving(traces, unseen, pool, worker, tmp_path):
    actor = Actor(make_specs(Vocabulary.of(traces)))
    clone(actor, Simulator([], [], actor.specs, pool, worker.info, None, lambda: traces), steps=30)
    Saver(actor, trained_threads=worker.info.cores).save(tmp_path / "0", ())
    policy = tmp_path / "0" / GREEDY
    assert [worker.decide(c.subject, Decider(policy=str(policy))).plan for c in unseen] == [
        PLAN,
        (),
    ]
    loaded = load_actor(str(policy))
    assert loaded.specs == actor.specs
    np.testing.assert_equal(loaded.get_weights(), actor.get_weights())


@pytest.mark.parametrize("make_learner", [Ppo, Dqn, Evolution])
def test_each_learner_follows_the_reward(make_learner, traces, unseen, pool, worker):
    actor = Actor(make_specs(Vocabulary.of(traces)))
    learner = make_learner(actor)
    # The reward says the opposite of the teacher.
    all_known = [KnownPlans({PLAN: Score(speedup)}, Objective(), PLAN) for speedup in (0.5, 2)]
    simulator = Simulator(unseen, all_known, actor.specs, pool, worker.info, None, lambda: traces)
    if learner.clones:
        clone(actor, simulator, steps=3)
    random = np.random.default_rng(0)
    for _ in range(40):
        learner.improve(simulator, random)
    assert simulator.play(policy_of(actor), np.arange(2)).plans == [(), PLAN]


def test_the_simulator_plays_as_the_compiler_does(traces, save, pool, worker, tmp_path):
    actions = ("stop", "call-inliner", "cse", "small-loops=64KiB", "small-loops=1MiB", *PLAN)
    specs = make_specs(dataclasses.replace(Vocabulary.of(traces), actions=actions))
    cases = [case_of(save(hlo, f"{i}.hlo")) for i, hlo in enumerate([loop(), pairwise()])]
    cases.append(case_of(cases[0].module.path, pinned=(actions[3],), forbidden=("cse",)))
    all_known = [KnownPlans({}, Objective(), actions)] * len(cases)
    simulator = Simulator(cases, all_known, specs, pool, worker.info)
    actor, random, seen = Actor(specs), np.random.default_rng(0), set()
    saver = Saver(actor, worker.info.cores)
    for draw in range(5):
        actor.set_weights([random.normal(size=weight.shape) for weight in actor.get_weights()])
        saver.save(tmp_path / str(draw), ())
        played = simulator.play(policy_of(actor), np.arange(len(cases)))
        for case, plan in zip(cases, played.plans, strict=True):
            policy, module = str(tmp_path / str(draw) / GREEDY), case.module
            decider = Decider(module.pinned, policy=policy, forbidden=module.forbidden)
            trace = worker.trace(case.subject, decider)
            assert plan == worker.info.canonical(case.module.pinned + trace.allowed_actions())
            seen.update(plan)
    assert len(seen) >= 4


def test_the_model_rewards_a_plan_until_it_is_measured(traces, unseen, pool, worker):
    specs, case = make_specs(Vocabulary.of(traces)), unseen[0]
    predicted = PredictedRewards([case], pool, Objective())
    known_plans = KnownPlans({}, Objective(), PLAN)
    simulator = Simulator([case], [known_plans], specs, pool, worker.info, predicted)

    def reward():
        def eager(seen):
            return np.where(seen[MASK] > seen[TAKEN], [0, 1e3], -1e9)

        played = simulator.play(eager, np.zeros(8, int), np.random.default_rng(0), sampling=True)
        return played.rewards[played.plans.index(PLAN)]

    expected = Score(worker.predict(case.subject, PLAN).speedup)
    assert reward() == pytest.approx(Objective().reward(expected, 1))
    assert reward() != known_plans.reward(PLAN)
    simulator.all_known[0] = known_plans.updated({PLAN: Score(0.25)})
    assert reward() == Objective().reward(Score(0.25), 1)


def test_an_action_that_was_ever_wrong_is_not_taught(unseen, capsys):
    scores = [Score(3), Score.failed("differs", is_wrong=True)]
    all_known = [
        KnownPlans({PLAN: s, ("cse",): Score(2)}, Objective(), (*PLAN, "cse")) for s in scores
    ]
    assert set(Teacher().plans(dict(zip(unseen, all_known, strict=True))).values()) == {("cse",)}
    assert "Leaving out the action no-library-reduce" in capsys.readouterr().err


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

    specs = make_specs(Vocabulary.of(traces))
    ours, theirs = Steps.of(traces, specs), Steps.of(list(map(reverse, traces)), specs)
    np.testing.assert_equal(vars(ours), vars(theirs))


def test_a_vocabulary_that_lacks_an_action_is_named(traces):
    vocabulary = dataclasses.replace(Vocabulary.of(traces), actions=("stop", "cse"))
    with pytest.raises(XlaMlError, match="no-library-reduce"):
        Steps.of(traces, make_specs(vocabulary))
