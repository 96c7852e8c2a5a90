"""Searches with the cost model. Nothing here depends on a timing."""

import json
import math
import time

import numpy as np
import pytest
from helpers import case_of, counting, layer_norm, opt, pairwise, xla_ml
from hypothesis import given, settings
from hypothesis import strategies as st

from xla_ml.compiler.messages import Decider, Steering
from xla_ml.compiler.plans import action_of
from xla_ml.compiler.worker import Worker
from xla_ml.farm import Farm
from xla_ml.measure.objective import Objective
from xla_ml.search.forecasts import Forecast, Forecasts
from xla_ml.search.model_errors import Evidence, ModelErrors
from xla_ml.search.moves import after, moves_from
from xla_ml.search.tuner import tune, tune_by_model


@pytest.fixture(scope="module")
def embedded():
    with Worker(embedded=True) as worker:
        yield worker


@settings(max_examples=12)
@given(st.sampled_from([pairwise(256), counting(), layer_norm()]), st.data())
def test_a_steered_plan_obeys_and_replays(embedded, save, hlo, data):
    path, steering, keys = save(hlo), Steering(), embedded.info.setting_keys
    found = embedded.predict(path, Decider(policy="runtime", steering=steering))
    for _ in range(3):
        whole = ["small-loops=64KiB", "no-library-reduce", "cse"]
        moves = moves_from(found, Objective(), whole, embedded.info.promising_actions)
        steering = after(steering, data.draw(st.sampled_from(list(moves))), keys, ())
        found = embedded.predict(path, Decider(policy="runtime", steering=steering))
        chosen = {*found.plan[len(steering.pinned) :]} - steering.preferred
        assert not {*chosen, *map(action_of, chosen)} & steering.avoided
        offered = {f"{choice}@{site.number}" for site in found.sites for choice in site.choices}
        assert offered & steering.preferred <= {*found.plan}
    again = embedded.predict(path, embedded.info.canonical(found.plan))
    assert (again.program, again.speedup) == (found.program, found.speedup)


def test_the_search_starts_from_the_policy_and_improves_on_it_by_the_model(embedded, save):
    path = save(pairwise(512))
    with Farm(1, embedded=True) as pool:
        forecasts = Forecasts(case_of(path), Objective(), "runtime", pool)
        assert forecasts.policy.prediction.plan == embedded.ask_policy(path, "runtime")
        forecasts = Forecasts(case_of(path), Objective(), "default", pool)
        forecasts.search(time.monotonic() + 60, climbs=1)
    assert forecasts.policy.prediction.speedup == 1 < forecasts.ranked()[0].prediction.speedup


def test_by_model_limits_hold_and_the_result_is_right(save):
    path = save(pairwise(256))
    tuned = tune_by_model(case_of(path, pinned=("cse",), forbidden=("fuse-reduce",)), 2)
    assert tuned.is_predicted
    assert tuned.plan[0] == "cse"
    assert "fuse-reduce" not in map(action_of, tuned.plan)
    assert opt(path, f"--actions={','.join(tuned.plan)}", "--validate").stderr == ""


def test_a_masked_setting_is_never_chosen(save):
    with Farm(1, embedded=True) as pool:
        forecasts = Forecasts(case_of(save(counting())), Objective(), "runtime", pool)
        steerings = [Steering((name,)) for name in ("no-llvm-unrolling", "no-library-conv")]
        predictions = [pool.workers[0].predict(save(counting()), s.pinned) for s in steerings]
        both = map(Forecast, steerings, predictions, [forecasts.policy.evidence] * 2)
        assert list(map(forecasts.is_allowed, both)) == [True, False]


def test_the_command_serves_a_module_that_cannot_run_here(save, tmp_path):
    hlo = pairwise(256).rstrip().removesuffix("}")
    hlo += '  z = f32[4] custom-call(), custom_call_target="x", custom_call_has_side_effect=true\n}'
    command = ["tune", save(hlo), "--budget=2", f"--plan_output={tmp_path}/plan.json"]
    assert "not here" in xla_ml(*command, status=1).stderr
    assert "predicted, not measured" in xla_ml(*command, "--scorer=model").stdout
    assert json.loads((tmp_path / "plan.json").read_text())["actions"]
    assert "absent" in xla_ml(*command, "--scorer=model", "--cost_model=absent", status=1).stderr


def test_screening_measures_no_more_than_it_may(save):
    tuned = tune(case_of(save(pairwise(256))), 8, most_programs=2)
    assert 1 <= tuned.programs_tried <= 2
    assert not tuned.is_predicted


def test_a_measurement_corrects_the_plans_that_share_its_move():
    def evidence(*parts):
        return Evidence(np.zeros(3), dict.fromkeys(parts, 1.0))

    model_errors = ModelErrors()
    model_errors.add(evidence(), 0)
    model_errors.add(evidence("a"), math.log(0.5))
    (shared, sure), (other, unsure) = map(model_errors.error, [evidence("a"), evidence("b")])
    assert model_errors.error(evidence("a", "b"))[0] == pytest.approx(shared)
    assert shared < -0.5 < -0.15 < other
    assert sure < unsure
