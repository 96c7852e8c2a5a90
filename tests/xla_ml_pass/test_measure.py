import json
import re

import numpy as np
import pytest
from helpers import ADD, FAULTY, SQUARES, loop, opt

QUICK = ("--measure", "--measure_secs=0.01")


def test_measure_prints_one_json_object_and_the_module_goes_to_the_file(tmp_path):
    done = opt(*QUICK, "--actions=small-loops=64KiB", "-o", tmp_path / "out.hlo", hlo=loop())
    record = json.loads(done.stdout)
    low, high = record["speedup_interval"]
    assert 0 < low <= record["speedup"] <= high
    assert record["outputs_agree"]
    for side in ("stock", "optimized"):
        assert min(record[side][key] for key in ("time_secs", "temp_bytes", "instructions")) > 0
    assert "xla_cpu_small_call" in (tmp_path / "out.hlo").read_text()


@pytest.mark.parametrize("result", ["copy(end)", "tuple(end, x)"])
def test_a_loop_in_one_kernel_can_return_its_whole_state(result):
    hlo = loop(width=2000).replace("f32[2000] get-tuple-element(end), index=1", result)
    opt("--validate", "--actions=one-kernel", hlo=hlo)


def test_a_plan_that_changes_nothing_scores_exactly_one():
    record = json.loads(opt(*QUICK, "--actions=dce", hlo=SQUARES).stdout)
    assert (record["speedup"], record["speedup_interval"]) == (1, [1, 1])


@pytest.mark.parametrize("element", ["f64", "f32", "bf16", "f16", "s32", "c64"])
def test_a_wrong_result_is_caught_in_every_type(element):
    hlo = SQUARES.replace("f32", element)
    opt("--validate", "--actions=skip=fusion", hlo=hlo)
    done = opt("--validate", "--actions=miscompile", hlo=hlo, binary=FAULTY, status=1)
    assert "changed the result: output 0" in done.stderr


def test_a_sum_that_cancels_may_be_reassociated():
    # The input is an integer, so only moving the sums' last bits shows how uncertain the result is.
    hlo = f"""HloModule cancelling
{ADD}
ENTRY main {{
  counts = s32[1024] parameter(0)
  x = f32[1024] convert(counts)
  waves = f32[1024] sine(x)
  offset = f32[] constant(1000)
  offsets = f32[1024] broadcast(offset), dimensions={{}}
  terms = f32[1024] add(waves, offsets)
  zero = f32[] constant(0)
  sum = f32[] reduce(terms, zero), dimensions={{0}}, to_apply=add
  expected = f32[] constant(1024000)
  ROOT excess = f32[] subtract(sum, expected)
}}"""
    reordered = "--actions=no-library-reduce,skip=tree_reduction_rewriter"
    record = json.loads(opt(*QUICK, reordered, hlo=hlo).stdout)
    assert record["largest_error"] > 5e-5
    assert record["outputs_agree"]
    assert not json.loads(opt(*QUICK, "--actions=miscompile", hlo=hlo, binary=FAULTY).stdout)[
        "outputs_agree"
    ]


def test_two_calls_that_cancel_may_each_add_in_their_own_order():
    hlo = f"""HloModule symmetric
{ADD}
distance {{
  x = f32[64,1024] parameter(0)
  y = f32[64,1024] parameter(1)
  gaps = f32[64,1024] subtract(x, y)
  squares = f32[64,1024] multiply(gaps, gaps)
  zero = f32[] constant(0)
  sums = f32[64] reduce(squares, zero), dimensions={{1}}, to_apply=add
  ROOT lengths = f32[64] sqrt(sums)
}}
ENTRY main {{
  x = f32[64,1024] parameter(0)
  y = f32[64,1024] parameter(1)
  first = f32[64] call(x, y), to_apply=distance
  second = f32[64] call(y, x), to_apply=distance
  ROOT nothing = f32[64] subtract(first, second)
}}"""
    assert json.loads(opt(*QUICK, "--actions=generate-reduce@0", hlo=hlo).stdout)["outputs_agree"]


def test_one_huge_element_hides_no_error_in_the_others(tmp_path):
    hlo = """HloModule masked
ENTRY main {
  x = f32[64] parameter(0)
  y = f32[64] parameter(1)
  mask = f32[64] parameter(2)
  gaps = f32[64] subtract(x, y)
  ROOT masked = f32[64] add(gaps, mask)
}"""
    np.save(tmp_path / "2.npy", -1e30 * np.eye(1, 64, dtype=np.float32)[0])
    flags = "--validate", "--actions=swap-subtractions", f"--arguments={tmp_path}"
    assert "has an element that is off" in opt(*flags, hlo=hlo, binary=FAULTY, status=1).stderr


def test_the_precise_reference_rounds_only_its_result(worker, save):
    hlo = """HloModule rounding
ENTRY main {
  big = bf16[] constant(1024)
  one = f32[] constant(1e-6)
  wide = f32[] convert(big)
  sum = f32[] add(wide, one)
  ROOT gap = f32[] subtract(sum, wide)
}"""
    assert "f32[] constant(0)" in opt("--passes=constant_folding", hlo=hlo).stdout
    widened = save(worker.widened(save(hlo)), "widened.pb")
    assert re.search(
        r"f32\[\] constant\((1e-06|9\.9999)", opt(widened, "--passes=constant_folding").stdout
    )
    assert worker.widened(save(SQUARES.replace("f32", "f64"))) == b""


def test_a_change_of_layout_survives_outside_any_fusion():
    hlo = """HloModule experts
ENTRY main {
  x = f32[64,16] parameter(0)
  w = f32[4,16,32] parameter(1)
  ROOT y = f32[64,4,32] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={1}
}"""
    opt("--validate", "--actions=skip=fusion,skip=fusion-wrapper", hlo=hlo)


def test_a_donated_argument_still_reaches_the_program():
    # On a zeroed buffer the negated result would agree.
    hlo = SQUARES.replace("squares", "squares, input_output_alias={ {}: (0, {}, may-alias) }")
    record = json.loads(opt(*QUICK, "--actions=miscompile", hlo=hlo, binary=FAULTY).stdout)
    assert not record["outputs_agree"]


def test_inputs_are_chosen_so_that_nan_hides_no_error():
    hlo = SQUARES.replace("multiply(x, x)", "sqrt(x)").replace("f32[64]", "f32[]")
    for seed in range(4):
        flags = ("--validate", "--actions=miscompile", f"--seed={seed}")
        opt(*flags, hlo=hlo, binary=FAULTY, status=1)


def test_a_program_runs_on_the_arguments_that_it_is_given(tmp_path):
    # Negating the result is an error on any input but zero.
    flags = ("--validate", "--actions=miscompile", f"--arguments={tmp_path}")
    np.save(tmp_path / "0.npy", np.zeros(64, np.float32))
    opt(*flags, hlo=SQUARES, binary=FAULTY)
    np.save(tmp_path / "0.npy", np.eye(1, 64, 63, np.float32)[0])
    assert "changed the result" in opt(*flags, hlo=SQUARES, binary=FAULTY, status=1).stderr


@pytest.mark.parametrize(
    ("name", "array", "kept_bytes", "message"),
    [
        ("0.npy", np.zeros(64), None, "holds f8[64], but the module takes f32[64]"),
        ("0.npy", np.zeros(64, np.float32), -4, "cut short"),
        ("0.npy", np.zeros(64, np.float32), 3, "numpy.save"),
        ("1.npy", np.zeros(64, np.float32), None, "takes 1 arrays"),
    ],
)
def test_arguments_that_do_not_fit_are_refused(tmp_path, name, array, kept_bytes, message):
    np.save(tmp_path / name, array)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept_bytes])
    done = opt("--validate", "--policy=default", f"--arguments={tmp_path}", hlo=SQUARES, status=1)
    assert name in done.stderr
    assert message in done.stderr


def test_a_module_with_a_foreign_call_is_rewritten_but_not_run():
    hlo = SQUARES.replace("add(a, b)", 'custom-call(a, b), custom_call_target="lapack_sgetrf"')
    assert "lapack_sgetrf" in opt("--stage=rewritten", hlo=hlo).stdout
    assert "--stage=rewritten" in opt("--measure", hlo=hlo, status=1).stderr


def test_a_program_that_never_ends_is_stopped():
    hlo = loop().replace("compare(i, n), direction=LT", "compare(i, i), direction=EQ")
    done = opt("--validate", "--policy=default", "--run_timeout_secs=2", hlo=hlo, status=1)
    assert "did not finish in 2 s" in done.stderr
