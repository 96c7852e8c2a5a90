"""Decisions at each site: in plans, from hosts and policies, and what they leave alone."""

import json

import pytest
from helpers import SQUARES, Host, counting, loop, opt, pairwise, plan_of
from hypothesis import given
from hypothesis import strategies as st

from xla_ml.compiler.training_log import SITE, read_log

TWO_SUMS = """HloModule two_sums
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
ENTRY main {
  x = f32[100,200] parameter(0)
  y = f32[300,400] parameter(1)
  zero = f32[] constant(0)
  first = f32[100] reduce(x, zero), dimensions={1}, to_apply=add
  second = f32[300] reduce(y, zero), dimensions={1}, to_apply=add
  ROOT both = (f32[100], f32[300]) tuple(first, second)
}
"""


CONVERTED = "y = f32[300,400] convert({}[300,400] parameter(1))"


def library_results(hlo):
    return [line.split()[2][:8] for line in hlo.splitlines() if "kind=kCustom" in line]


def test_each_reduction_has_its_own_decision():
    def lowered(actions):
        return opt(f"--actions={actions}", hlo=TWO_SUMS).stdout

    assert len(library_results(lowered(""))) == 2
    assert library_results(lowered("fuse-reduce@0")) == ["f32[300]"]
    assert library_results(lowered("generate-reduce@1")) == ["f32[100]"]
    assert library_results(lowered("fuse-reduce")) == []
    assert lowered("fuse-reduce@0,generate-reduce@1").count(" reduce-window(") == 1


def test_stock_xla_builds_the_same_from_the_rewritten_module_and_its_flags(tmp_path):
    actions = "--actions=fuse-reduce@0,generate-reduce@1"
    plan = tmp_path / "plan.json"
    rewritten = opt(actions, "--stage=rewritten", f"--plan_output={plan}", hlo=TWO_SUMS).stdout
    written = json.loads(plan.read_text())
    assert written["actions"] == actions[10:].split(",")
    stock = opt("--policy=default", hlo=rewritten, env={"XLA_FLAGS": written["xla_flags"]}).stdout
    assert library_results(stock) == [] and stock.count(" reduce-window(") == 1
    assert opt(f"--plan={plan}", hlo=TWO_SUMS).stdout == opt(actions, hlo=TWO_SUMS).stdout


SECOND_FIRST = TWO_SUMS.replace("tuple(first, second)", "tuple(second, first)").replace(
    "(f32[100], f32[300])", "(f32[300], f32[100])"
)


@pytest.mark.parametrize(
    ("hlo", "left"),
    [(SECOND_FIRST, "f32[100]"), (TWO_SUMS.replace("00", "20"), "f32[120]")],
    ids=["reordered", "resized"],
)
def test_a_plans_keys_follow_their_sites(tmp_path, hlo, left):
    plan = tmp_path / "plan.json"
    opt("--actions=fuse-reduce@1", f"--plan_output={plan}", hlo=TWO_SUMS)
    assert library_results(opt(f"--plan={plan}", hlo=hlo).stdout) == [left]


def test_a_number_goes_by_the_order_of_the_program():
    assert library_results(opt("--actions=fuse-reduce@1", hlo=SECOND_FIRST).stdout) == ["f32[300]"]


def test_a_decision_whose_site_is_gone_says_so_and_takes_no_other(tmp_path):
    plan = tmp_path / "plan.json"
    opt("--actions=fuse-reduce@1", f"--plan_output={plan}", hlo=TWO_SUMS)
    done = opt(f"--plan={plan}", hlo=TWO_SUMS.replace("reduce(y,", "reduce(sine(y),"))
    assert "fuse-reduce@1 found no site" in done.stderr
    assert len(library_results(done.stdout)) == 2
    assert "block@7 found no site" in opt("--actions=block@7", hlo=TWO_SUMS).stderr


@pytest.mark.parametrize("actions", ["block@7", "one-kernel", "cse@0"])
def test_with_no_site_to_act_on_the_module_is_untouched(actions):
    same = [
        opt(f, "--stage=rewritten", hlo=pairwise()).stdout
        for f in (f"--actions={actions}", "--policy=default")
    ]
    assert same[0] == same[1]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--actions=block@first", "a site's number must follow"),
        ("--actions=block@-1", "a site's number must follow"),
        ("--forbid=block@1", "without a site"),
        ("--at_sites", "needs --interactive_channel_base"),
    ],
)
def test_wrong_usage(flag, message):
    assert message in opt(flag, hlo=SQUARES, status=2).stderr


def test_a_host_decides_at_each_site(tmp_path):
    host, log = Host(tmp_path, ["stop", "fuse-reduce", "block", "stop"]), tmp_path / "log"
    later = "--forbid=no-library-reduce,vector-bits=512,no-llvm-unrolling"
    flags = host.flag, "--at_sites", later, f"--training_log={log}", "--log_reward=false"
    assert plan_of(tmp_path, *flags, hlo=TWO_SUMS) == ["fuse-reduce@1"]
    [trace] = read_log(log)
    assert trace.columns[SITE][:, 0].tolist() == [1, 2, 1, 0]
    assert trace.columns["site_length"][:2, 0].tolist() == [200, 400]
    assert trace.allowed_actions() == ("fuse-reduce@1",)


def test_a_setting_keeps_its_number_beside_those_that_became_sites_later(tmp_path):
    actions = ["scheduler=memory@0", "no-llvm-unrolling@2", "no-library-reduce@3"]
    assert plan_of(tmp_path, f"--actions={','.join(actions)}", hlo=TWO_SUMS) == actions


@pytest.mark.parametrize(("other", "is_offered"), [("f32", True), ("bf16", False)])
def test_a_policy_is_offered_no_setting_that_would_cost_precision(tmp_path, other, is_offered):
    hlo = TWO_SUMS.replace("y = f32[300,400] parameter(1)", CONVERTED.format(other))
    host = Host(tmp_path, ["no-library-reduce"] * 20)
    plan = plan_of(tmp_path, host.flag, "--at_sites", hlo=hlo)
    assert plan == ["no-library-reduce@3"] * is_offered


def test_the_shipped_policy_respects_limits(tmp_path):
    def actions(*flags, hlo):
        return {step.partition("@")[0] for step in plan_of(tmp_path, *flags, hlo=hlo)}

    [kernel] = actions(hlo=counting()) & {"one-kernel", "few-kernels"}
    assert kernel not in actions(f"--forbid={kernel}", hlo=counting())
    assert "one-kernel" not in actions("--threads=32", hlo=loop(50, 100_000))
    chosen = "--xla_disable_hlo_passes=tree_reduction_rewriter"
    assert "fuse-reduce" not in actions(chosen, hlo=pairwise(1024))


def test_a_library_call_inside_one_kernel_is_an_error():
    done = opt("--actions=one-kernel,library-elementwise", hlo=loop(9, 10_000), status=1)
    assert "one kernel calls a library" in done.stderr


def test_donation_and_layouts_survive():
    hlo = TWO_SUMS.replace("x = f32[100,200]", "z = f32[100] parameter(2)\n x = f32[100,200]{0,1}")
    hlo = hlo.replace("two_sums", "two_sums, input_output_alias={ {0}: (2, {}, may-alias) }")
    header = opt("--actions=fuse-reduce", "--stage=rewritten", "--validate", hlo=hlo).stdout
    assert "(2, {}, may-alias)" in header and "(f32[100,200]{0,1}" in header


def test_a_module_with_an_order_of_its_own_is_left(tmp_path):
    hlo = TWO_SUMS.replace(
        "to_apply=add\n  ROOT", "to_apply=add, control-predecessors={first}\nROOT"
    )
    assert plan_of(tmp_path, "--actions=fuse-reduce@0", hlo=hlo) == []


@given(data=st.data(), hlo=st.sampled_from([TWO_SUMS, pairwise(150), loop(6), counting(9)]))
def test_any_decisions_replay_from_their_log_and_keep_the_result(worker, save, data, hlo):
    module, actions = save(hlo), st.sampled_from(worker.info.site_actions)
    wanted = tuple(f"{a}@{n}" for a in data.draw(st.lists(actions, max_size=9)) for n in (0, 1))
    plan = worker.replay(module, wanted).allowed_actions()
    assert worker.fingerprint_program(module, plan) == worker.fingerprint_program(module, wanted)
    assert not worker.measure(module, plan).mismatch
