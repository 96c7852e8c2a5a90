import itertools
import json
import shlex

import jax.numpy as jnp
import numpy as np
import pytest
import runtimes
from helpers import ROOT, SQUARES, python
from oracle import Oracle, Part, Program, Rule, same
from programs import make_program
from trials import Trial, shrink

from xla_ml.jax import FallbackWarning

CAMPAIGN = ROOT / "tools/campaign"
FAULTS = "abort,hang,blow-up,eat-memory,ill-type,miscompile,break-lowering"


def test_generated_programs_agree_in_each_runtime_and_a_second_run_adds_nothing(tmp_path):
    flags = "--cases=16", "--plans=3", "--jobs=1", f"--output_dir={tmp_path}"
    report = json.loads(python(CAMPAIGN, *flags).stdout)
    assert report["counts"]["jax"]["agrees"] >= 8 and report["counts"]["xla"]["agrees"] >= 8
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("outcomes/*/*")}
    assert json.loads(python(CAMPAIGN, *flags).stdout) == report
    assert written == {path: path.stat().st_mtime_ns for path in tmp_path.glob("outcomes/*/*")}


def test_a_broken_pass_is_caught_and_its_plan_shrunk(faulty_compiler, save, tmp_path):
    save(SQUARES.replace("multiply(x, x)", "sine(x)", 1).replace("add(", "subtract("), "hlo/m.hlo")
    flags = f"--hlo={tmp_path}/hlo", f"--output_dir={tmp_path}/out", f"--forbid={FAULTS}"
    failures = json.loads(python(CAMPAIGN, *flags, "--plans=50", status=1).stdout)["failures"]
    assert {failure["outcome"] for failure in failures} == {"wrong"}
    assert ["swap-subtractions"] in [failure["plan"] for failure in failures]


def test_a_broken_pass_is_caught_in_each_runtime(faulty_compiler, tmp_path):
    seed = next(
        s for s in itertools.count() if "layer norm in float" in make_program(s, True).parts[0].name
    )
    flags = f"--output_dir={tmp_path}", f"--program={seed}", "--actions=swap-subtractions"
    report = json.loads(python(CAMPAIGN, *flags, status=1).stdout)
    assert report["counts"] == {"jax": {"wrong": 1}, "xla": {"wrong": 1}}
    assert set(flags) < set(shlex.split(report["failures"][0]["command"]))


def test_a_fallback_is_no_pass(faulty_compiler):
    program = Program([Part("sine", jnp.sin, [np.ones(9, np.float32)], Rule.BITS)])
    for _ in range(2):
        with pytest.raises(FallbackWarning):
            runtimes.run_in_jax(program, ("abort",))


@pytest.mark.parametrize(
    ("got", "want", "rules"),
    [
        (np.nan, -np.nan, {*Rule}),
        (0.0, -0.0, {Rule.VALUES, Rule.CLOSE}),
        (0.0, 1e-40, {Rule.VALUES, Rule.CLOSE}),
        (1.0000001, 1.0, {Rule.CLOSE}),
        (1.001, 1.0, set()),
        (3e38, np.inf, set()),
        (np.nan, 1.0, set()),
    ],
)
def test_what_each_rule_lets_pass(got, want, rules):
    assert {rule for rule in Rule if same(np.float32([got]), np.float32([want]), rule)} == rules


def test_a_result_is_stock_xlas_or_the_one_as_written():
    x = np.float32([1.5, 2.5])
    program = Program([Part("shifts", lambda x: (x + 1e8) - 1e8, [x], Rule.BITS)])
    oracle = Oracle(program, runtimes.run_stock_jax(program))
    assert not oracle.mismatch([[np.float32([1.5, 0])]])
    assert "1 of 2 differ; [1] is 8.0" in oracle.mismatch([[np.float32([1.5, 8])]])


def test_the_right_result_comes_from_the_spelled_out_function_if_there_is_one():
    x = np.int32([1, 2])
    program = Program([Part("doubles", lambda x: 2 * x, [x], Rule.BITS, spelled_out=jnp.negative)])
    oracle = Oracle(program, [[np.int32([0, 0])]])
    assert not oracle.mismatch([[np.int32([0, -2])]])
    assert "the right one -2" in oracle.mismatch([[np.int32([0, 4])]])


def test_shrinking_ends_where_a_replay_brings_dropped_steps_back():
    failure = Trial("wrong", ("run-late", "run-late@0", "run-late@1"))
    replays = iter([failure] * 20)
    assert shrink(failure, lambda plan: next(replays)) == failure
