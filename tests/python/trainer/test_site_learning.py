"""The learners for sites, on made-up records whose best decisions are known."""

import dataclasses

import gin
import numpy as np
import pytest

from xla_ml.compiler.training_log import MASK, TAKEN
from xla_ml.corpus.manifest import RANDOM_FAMILY
from xla_ml.errors import XlaMlError
from xla_ml.measure.objective import Objective, Score
from xla_ml.measure.site_records import Effect, SiteRecord
from xla_ml.trainer.bandit import Bandit
from xla_ml.trainer.cloning import Cloning
from xla_ml.trainer.dqn import Dqn
from xla_ml.trainer.networks import FEATURES, NOISE, Actor, Specs
from xla_ml.trainer.ppo import Ppo
from xla_ml.trainer.run import Run, Summary
from xla_ml.trainer.site_simulator import SiteSimulator

SPECS = Specs(("stop", "block"), {"site_length": (1, 1000)}, (16,))


@pytest.fixture(autouse=True)
def config():
    import tensorflow as tf

    tf.keras.utils.set_random_seed(0)
    gin.parse_config(["Fitting.steps=5", "Fitting.sites=64", "Fitting.learning_rate=0.02"])
    gin.parse_config(["Augmentation.feature_noise=0.05", "Schedule.updates_per_round=40"])
    yield
    gin.clear_config()


def record(length, family="f", **effect):
    features, effects = {"site_length": length}, {"block": Effect(**effect)}
    return SiteRecord("m", family, "train", 0.5, "memory" in effect, features, effects)


def timed(length, speedup, family="f"):
    return record(length, family, speedup=speedup, cpu_speedup=speedup)


def learned(make_learner, records, objective=None, **settings):
    actor = Actor(make_learner.shaped(SPECS))
    learner, random = make_learner(actor, **settings), np.random.default_rng(0)
    simulator = SiteSimulator(records, actor.specs, objective or Objective())
    for _ in range(40):
        learner.improve(simulator, random)

    def takes(*lengths):
        features, mask = np.float32(lengths)[:, None], np.ones((len(lengths), 2), np.int64)
        seen = {FEATURES: features, NOISE: 0.0, MASK: mask, TAKEN: np.float32(0 * mask)}
        return np.argmax(actor.logits(seen), 1).astype(bool).tolist()

    return takes


@pytest.mark.parametrize(
    ("make_learner", "settings"),
    [(Bandit, {}), *((each, {"learning_rate": 0.02}) for each in (Cloning, Ppo, Dqn))],
)
def test_each_agent_learns_where_a_choice_gains(make_learner, settings):
    records = [timed(length, 2 if length > 50 else 0.5) for length in (2, 5, 300, 900)]
    assert learned(make_learner, records, **settings)(3, 500) == [False, True]


def test_a_loss_outweighs_an_equal_gain():
    records = [timed(10, 1.3), timed(10, 1.3), timed(10, 1 / 1.3)]
    assert learned(Bandit, records)(10) == [False]
    assert learned(Bandit, records, Objective(slowdown_penalty=0))(10) == [True]


def test_a_feature_that_would_make_all_weights_nan_is_refused():
    with pytest.raises(XlaMlError, match="site_length is negative"):
        Actor(dataclasses.replace(SPECS, ranges={"site_length": (-3, 5)}))


def test_real_programs_outweigh_as_many_generated_ones():
    records = [timed(10, 2), timed(10, 0.5, RANDOM_FAMILY)]
    played = SiteSimulator(records, SPECS, Objective()).sample(np.random.default_rng(0), 1000)
    assert 0.2 < played.mean() < 0.3


def test_it_leaves_a_site_to_xla_where_families_disagree():
    agreed = [timed(900, 1.1, family) for family in "abcd"]
    disputed = [timed(3, 4, "a"), timed(3, 4, "b"), timed(3, 0.9, "c"), timed(3, 0.9, "d")]
    gin.parse_config("Fitting.caution=0")
    assert learned(Bandit, agreed + disputed)(3, 900) == [True, True]
    gin.parse_config("Fitting.caution=3")
    assert learned(Bandit, agreed + disputed)(3, 900) == [False, True]


@pytest.mark.parametrize(
    "price", [{"cpu_speedup": 0.4}, {"cpu_speedup": 1.08, "added_compile_secs": 5}]
)
def test_a_small_gain_does_not_pay_for_cpu_or_compile_time(price):
    def reward(one):
        simulator = SiteSimulator([one], SPECS, Objective())
        return simulator.play(lambda _: np.array([[0, 1]]), np.zeros(1, int)).rewards[0]

    assert reward(record(10, speedup=1.08, **price)) < 0 < reward(timed(10, 1.08))


@pytest.mark.parametrize(("time_weight", "takes"), [(0.2, True), (3, False)])
def test_memory_is_weighed_against_time(time_weight, takes):
    objective = Objective(runtime=time_weight, memory=1, slowdown_penalty=0)
    assert learned(Bandit, [record(10, speedup=0.5, memory=0.5)], objective)(10) == [takes]


def test_no_step_is_exported_that_validated_worse_than_the_first(tmp_path):
    run, summary = Run(tmp_path), Summary.of(0, [Score()])
    for step, reward in enumerate([0.30, 0.29]):
        run.record(step, dataclasses.replace(summary, reward=reward))
    assert run.best_step() == 0
    run.record(2, dataclasses.replace(summary, reward=0.31))
    run.record(3, dataclasses.replace(summary, reward=0.30))
    assert run.best_step() == 3
