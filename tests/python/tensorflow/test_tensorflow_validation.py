"""validate=True compares with the user's own function."""

import pytest
import tensorflow as tf

from xla_ml.tensorflow import FallbackWarning, jit
from xla_ml.tensorflow.tracing import Call, compiled

pytestmark = pytest.mark.filterwarnings("error::xla_ml.runtime.fallback.FallbackWarning")

ONE = tf.constant(1.0)


@pytest.fixture
def lower_instead(monkeypatch):
    """A fault in our lowering, which no comparison of one plan with another would show."""

    def install(function):
        hlo = Call.trace(compiled(function), (ONE,), {}).hlo()
        monkeypatch.setattr(Call, "hlo", lambda _: hlo)

    return install


def test_a_wrong_update_is_caught_and_the_right_one_made_once(lower_instead, op_runs):
    total = tf.Variable(0.0, name="total")
    lower_instead(lambda x: (total.assign_add(2 * x), x)[1])
    fast = jit(lambda x: (total.assign_add(x), x)[1], validate=True)
    with pytest.warns(FallbackWarning, match="the variable total:0 is 2.0 instead of 1.0"):
        fast(ONE)
    fast(ONE)
    assert total == 2 and len(op_runs) == 1


def test_no_verdict_is_kept_for_later(lower_instead, op_runs):
    lower_instead(lambda x: x * x)
    assert jit(lambda x: x, validate=True)(ONE) == 1
    with pytest.warns(FallbackWarning, match="output 0 is 9.0 instead of 3.0"):
        assert jit(lambda x: x, validate=True)(3 * ONE) == 3


def test_stateful_random_numbers_cannot_be_compared(op_runs):
    fast = jit(lambda x: x + tf.random.normal([9]), validate=True)
    with pytest.warns(FallbackWarning, match="tf.random.Generator"):
        first = fast(ONE)
    assert (first != fast(ONE)).numpy().all() and not op_runs
