import pytest
from helpers import SQUARES, layer_norm, loop, pairwise
from hypothesis import given
from hypothesis import strategies as st


@pytest.fixture
def features(worker, save):
    def of(hlo, plan=()):
        columns = worker.replay(save(hlo), plan).columns
        return {name: float(column[-1, 0]) for name, column in columns.items()}

    return of


def test_a_layer_norm_differs_from_a_pairwise_distance_of_the_same_size(features):
    norm, distance = features(layer_norm(128, 384)), features(pairwise(128))
    assert norm["largest_reduce_elements"] == distance["largest_reduce_elements"]
    assert (norm["largest_reduce_expansion"], distance["largest_reduce_expansion"]) == (1, 128)
    assert norm["reduce_expanded_share"] == norm["narrow_trailing_share"] == 0
    assert distance["reduce_expanded_share"] > 0.9
    assert distance["narrow_trailing_share"] > 0.9


@given(trips=st.integers(1, 10**6), width=st.integers(1, 5000))
def test_work_is_weighted_by_trip_counts(features, trips, width):
    found = features(loop(trips, width))
    assert found["hot_loop_trips"] == trips
    assert found["hot_loop_state_bytes"] == 4 + 4 * width
    assert found["transcendental_operations"] == pytest.approx(trips * width)


def test_features_follow_rewrites(features):
    assert features(SQUARES)["elementwise_operations"] == 3 * 64
    after = features(SQUARES, ("cse",))
    assert (after["elementwise_operations"], after["step"]) == (2 * 64, 1)


def test_shared_computations_are_counted_for_each_call_but_read_once(features):
    hlo = "HloModule calls\nlevel0 {\n x = f32[] parameter(0)\n ROOT y = f32[] tanh(x)\n}\n"
    for depth in range(1, 41):
        call = f"to_apply=level{depth - 1}"
        hlo += f"level{depth} {{\n x = f32[] parameter(0)\n a = f32[] call(x), {call}\n"
        hlo += f" ROOT b = f32[] call(a), {call}\n}}\n"
    assert features(hlo)["transcendental_operations"] == 2**40
