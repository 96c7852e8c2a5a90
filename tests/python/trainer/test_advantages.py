"""The site learner, on made-up programs whose best decisions are known."""

import numpy as np
import pytest

from xla_ml.compiler.training_log import ACTION, MASK, SITE, TAKEN, Trace
from xla_ml.trainer.advantages import Cost, Episode, Fitting
from xla_ml.trainer.networks import FEATURES, NOISE, Actor, Specs

ACTIONS = "stop", "block", "one-kernel"
SPECS = Specs(ACTIONS, {"site_length": (1, 1000)}, (16,))


def episode(case, steps, gain):
    """A step is a site's length, the choice that it offers, and whether that was taken."""
    lengths, offered, taken = np.array(steps).T
    columns = {
        "site_length": lengths[:, None].astype(np.float32),
        "site_time_share": np.ones((len(steps), 1), np.float32),
        SITE: np.ones((len(steps), 1), np.float32),
        MASK: np.eye(3, dtype=np.int64)[offered] | [1, 0, 0],
        ACTION: (offered * taken)[:, None],
    }
    return Episode(case, Trace(ACTIONS, columns), gain)


def fitted(*costs):
    actor, fitting = Actor(SPECS), Fitting(members=2, steps=200, learning_rate=0.02)
    fitting.fit(actor, costs)

    def takes(length, action):
        seen = {FEATURES: np.float32([[length]]), NOISE: 0.0, TAKEN: np.zeros((1, 3), np.float32)}
        values = actor.apply(seen)[0]
        return bool(values[action] > values[0])

    return takes


def test_one_reward_is_shared_out_among_sites():
    random, episodes = np.random.default_rng(0), []
    for case in range(40):
        lengths = random.choice([3, 10, 300, 900], 4)
        for taken in random.integers(2, size=(4, 4)):
            gain = (taken * np.where(lengths > 50, 0.3, -0.3)).sum()
            episodes.append(
                episode(case, [(n, 1, t) for n, t in zip(lengths, taken, strict=True)], gain)
            )
    takes = fitted(Cost(episodes))
    assert [takes(length, 1) for length in (3, 10, 300, 900)] == [False, False, True, True]


def test_a_choice_that_loses_alone_gets_credit_for_the_site_that_it_opens():
    alone, both = [(100, 1, 1), (100, 2, 0)], [(100, 1, 1), (100, 2, 1)]
    takes = fitted(
        Cost([episode(0, [(100, 1, 0)], 0), episode(0, alone, -0.5), episode(0, both, 0.5)])
    )
    assert takes(100, 1) and takes(100, 2)


@pytest.mark.parametrize(("time_weight", "takes"), [(0.2, True), (3, False)])
def test_costs_are_weighed_against_each_other(time_weight, takes):
    def cost(gain, weight):
        episodes = [episode(0, [(100, 1, taken)], taken * gain) for taken in (0, 1)]
        return Cost(episodes, weight=weight)

    assert fitted(cost(0.8, 1), cost(-0.8, time_weight))(100, 1) == takes
