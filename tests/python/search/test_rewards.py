import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.errors import XlaMlError
from xla_ml.measure.objective import Objective, Score
from xla_ml.search.known_plans import KnownPlans

PLANS = st.sets(st.sampled_from("abcd")).map(lambda actions: tuple(sorted(actions)))
RATIOS = st.floats(0.05, 20)


@given(st.floats(1.01, 100))
def test_a_slowdown_costs_more_than_an_equal_gain_earns(ratio):
    gain, loss = Objective().gain(Score(ratio)), Objective().gain(Score(1 / ratio))
    assert 0 < gain < -loss


@given(RATIOS, RATIOS, RATIOS)
def test_a_mix_weighs_all_three_costs(speedup, memory, size):
    mix = Objective(runtime=0.5, memory=0.3, size=0.2, slowdown_penalty=0)
    expected = math.log(speedup**0.5 / memory**0.3 / size**0.2)
    assert mix.gain(Score(speedup, memory=memory, size=size)) == pytest.approx(expected)


@pytest.mark.parametrize("weights", [{"runtime": 0}, {"memory": -1}, {"max_slowdown": 0.5}])
def test_an_objective_that_means_nothing_is_refused(weights):
    with pytest.raises(XlaMlError, match="weights"):
        Objective(**weights)


@given(st.dictionaries(PLANS.filter(bool), RATIOS.map(Score)), PLANS)
def test_an_estimate_never_beats_the_best_measurement(known, plan):
    known_plans = KnownPlans(known, Objective(), "abcd")
    assert known_plans.reward(plan) <= known_plans.reward(known_plans.best())
    assert known_plans.reward(known_plans.best()) >= known_plans.reward(()) == 0
    for measured, score in known.items():
        assert known_plans.reward(measured) == Objective().reward(score, len(measured))


def test_only_the_action_that_changed_a_result_is_blamed():
    wrong = Score.failed("differs", is_wrong=True)
    known = {("a",): Score(2), ("a", "b"): wrong, ("a", "b", "c"): wrong}
    known_plans = KnownPlans({**known, ("d",): Score.failed("crashed")}, Objective(), "abcd")
    assert (known_plans.wrong_actions(), known_plans.best()) == ({"b"}, ("a",))
