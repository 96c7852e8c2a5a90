"""The cost model, loop profiles and counters, from the command line."""

import base64
import json
import math

import numpy as np
import pytest
from helpers import CONFIGS, SQUARES, halving, loop, opt, pairwise
from hypothesis import given, settings
from hypothesis import strategies as st

SHIPPED = CONFIGS / "cost_model/model.json"


def predict(hlo, *flags):
    return json.loads(opt("--predict", *flags, hlo=hlo).stdout)


def amounts(worker, path, plan=()):
    graph = worker.graph(path, plan)[1]
    return dict(zip(worker.info.kernel_amounts, graph.amounts.sum(0).tolist(), strict=True))


def test_stock_xla_scores_exactly_1_and_a_plan_has_a_doubt():
    stock = predict(pairwise(512), "--policy=default")
    assert (stock["speedup"], stock["doubt"]) == (1, 0)
    ours = predict(pairwise(512), "--actions=no-library-reduce", f"--cost_model={SHIPPED}")
    assert ours == predict(pairwise(512), "--actions=no-library-reduce")
    assert ours["speedup_interval"][0] < ours["speedup"] < ours["speedup_interval"][1]
    assert ours["speedup"] == pytest.approx(math.exp(np.mean(ours["log_speedups"])))
    assert ours["stock"] == stock["stock"]


def test_time_grows_with_trips():
    short, long = (predict(loop(n), "--policy=default")["stock"]["time_secs"] for n in (50, 5000))
    assert 30 < long / short < 300


def test_a_module_that_cannot_run_here_is_predicted():
    hlo = SQUARES.replace("ROOT ", "").rstrip().removesuffix("}")
    hlo += '  ROOT z = f32[4] custom-call(), custom_call_target="elsewhere"\n}'
    assert "not here" in opt("--measure", hlo=hlo, status=1).stderr
    assert predict(hlo)["speedup"] > 0


@settings(max_examples=8)
@given(st.integers(9, 40), st.integers(9, 40), st.booleans())
def test_a_fusion_counts_what_its_loop_does(worker, save, rows, columns, along_rows):
    hlo = f"""HloModule m
ENTRY main {{
  x = f32[{columns if along_rows else rows}] parameter(0)
  y = f32[{rows},{columns}] parameter(1)
  s = sine(x)
  b = f32[{rows},{columns}] broadcast(s), dimensions={{{int(along_rows)}}}
  ROOT z = add(b, y)
}}"""
    counted = amounts(worker, save(hlo))
    assert counted["float_operations"] == rows * columns
    assert counted["bytes_written"] >= 4 * rows * columns
    # Fused, the sine is taken once a row at least.
    assert counted["sines"] in ((columns, rows * columns) if along_rows else (rows,))


@pytest.mark.parametrize("trips", [0, 7, 90])
def test_a_profile_counts_trips_that_depend_on_data(worker, save, tmp_path, trips):
    np.save(save(b"", "arguments/0.npy"), np.float32(0.75 * 2.0**trips))
    flags = ["--profile_loops", f"--arguments={tmp_path}/arguments", "--validate"]
    opt(*flags, "--policy=default", "--stage=rewritten", "-o", tmp_path / "p.hlo", hlo=halving())
    assert f'xla_ml_trips="{trips}"' in (tmp_path / "p.hlo").read_text()
    # It outlives our rewrites and XLA's passes.
    assert amounts(worker, tmp_path / "p.hlo", ("one-kernel",))["float_operations"] == trips
    assert worker.replay(tmp_path / "p.hlo", ()).columns["hot_loop_trips"][0] == trips


def test_a_profile_leaves_counted_loops_alone():
    assert opt("--profile_loops", hlo=loop()).stdout == opt(hlo=loop()).stdout


def test_each_counter_is_read_or_said_to_be_missing():
    done = opt("--measure", "--measure_secs=0.01", "--actions=no-library-reduce", hlo=pairwise())
    counters = json.loads(done.stdout)["counters"]
    for name in ("cycles", "instructions", "cache_misses", "cpu_nanos"):
        is_read = name in counters["stock"] and name in counters["optimized"]
        assert is_read != (name in counters.get("unavailable", ""))
    assert counters["stock"].get("cpu_nanos", 1) > 0


def _without_a_weight(model):
    layer = model["networks"][0][1]
    layer["weights"] = base64.b64encode(base64.b64decode(layer["weights"])[4:]).decode()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda model: model.update(version=99), "upgrade"),
        (lambda model: model.update(networks=[]), "no networks"),
        (lambda model: model["features"][0].__setitem__(0, "colour"), "'colour'"),
        (lambda model: model["features"].append(3), "no range"),
        (lambda model: model["networks"][0][0].update(biases=7), "cannot be read"),
        (_without_a_weight, "do not fit"),
    ],
)
def test_a_damaged_model_is_named(save, damage, message):
    model = json.loads(SHIPPED.read_text())
    damage(model)
    path = save(json.dumps(model), "model.json")
    done = opt("--predict", f"--cost_model={path}", hlo=SQUARES, status=1)
    assert message in done.stderr
    assert "model.json" in done.stderr
