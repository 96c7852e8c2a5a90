import json
from importlib import metadata

import pytest
from helpers import SQUARES, layer_norm, loop, opt, pairwise
from hypothesis import assume, given
from hypothesis import strategies as st

MODULES = [loop(trips=6), pairwise(48), layer_norm(64, 96)]


def stencils(count):
    """Each step reads the last at two places, so fusing them all takes exponential time."""
    lines = [f"x0 = f32[{100 + count}] parameter(0)"]
    for i in range(count):
        size = 99 + count - i
        lines += [
            f"left{i} = f32[{size}] slice(x{i}), slice={{[0:{size}]}}",
            f"right{i} = f32[{size}] slice(x{i}), slice={{[1:{size + 1}]}}",
            f"x{i + 1} = f32[{size}] add(left{i}, right{i})",
        ]
    return "HloModule stencils\nENTRY main {\n" + "\n".join(lines) + "\n}\n"


def test_a_written_plan_replays_to_the_same_module(save, tmp_path):
    module, plan = save(loop()), tmp_path / "plan.json"
    first = opt(module, "--actions=cse,small-loops=64KiB", f"--plan_output={plan}")
    written = json.loads(plan.read_text())
    assert written["version"] == 1
    assert written["actions"] == ["cse", "small-loops=64KiB"]
    assert written["xla_version"] == f"tensorflow-{metadata.version('tensorflow')}"
    replayed = opt(module, f"--plan={plan}")
    assert (replayed.stdout, replayed.stderr) == (first.stdout, "")
    assert first.stdout != opt(module, "--policy=default").stdout
    assert "another module" in opt(f"--plan={plan}", hlo=SQUARES).stderr


def test_stock_xla_with_the_plans_flags_builds_the_same_module(tmp_path):
    actions = "--actions=no-library-reduce,skip=tree_reduction_rewriter,skip=fusion"
    ours = opt(actions, f"--plan_output={tmp_path}/plan.json", hlo=layer_norm())
    flags = json.loads((tmp_path / "plan.json").read_text())["xla_flags"]
    stock = opt("--policy=default", hlo=layer_norm(), env={"XLA_FLAGS": flags})
    assert stock.stdout == ours.stdout
    assert stock.stdout != opt("--policy=default", hlo=layer_norm()).stdout


def test_a_plan_from_windows_and_by_hand(save):
    plan = save('{"version": 1,\r\n"actions": ["cse"]}'.encode("utf-16"), "plan.json")
    done = opt(f"--plan={plan}", "--stage=rewritten", hlo=SQUARES)
    assert done.stdout.count("multiply(") == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not valid JSON"),
        ("[]", '"version"'),
        ('{"version": 2, "actions": []}', "upgrade"),
        ('{"version": 1, "actions": "cse"}', "list of strings"),
        ('{"version": 1, "actions": ["magic"]}', "unknown action 'magic'"),
        ('{"version": 1, "actions": [], "sites": [{}]}', '"sites"'),
    ],
)
def test_a_bad_plan_is_refused(save, text, message):
    done = opt(f"--plan={save(text, 'plan.json')}", hlo=SQUARES, status=1)
    assert "plan.json" in done.stderr
    assert message in done.stderr


def test_masks(worker, save):
    def allowed(hlo, plan=()):
        trace = worker.replay(save(hlo), plan)
        mask = trace.columns["action_mask"][-1]
        return {name for name, bit in zip(trace.actions, mask, strict=True) if bit}

    assert "small-loops=64KiB" in allowed(loop()) - allowed(SQUARES)
    assert "small-loops=1MiB" not in allowed(loop(), ("small-loops=64KiB",))
    assert "cse" in allowed(SQUARES) - allowed(SQUARES, ("cse",))
    long_sum = layer_norm(2, 100_000)
    assert "skip=tree_reduction_rewriter" in allowed(layer_norm()) - allowed(long_sum)
    assert "fuse-without-duplicating" in allowed(stencils(2)) - allowed(stencils(12))
    scheduled = opt("--policy=default", "--stage=hlo-backend", hlo=loop()).stdout
    assert allowed(scheduled) == {"stop"}


def test_every_action_keeps_the_result(worker, save):
    for index, hlo in enumerate(MODULES):
        module = save(hlo, f"{index}.hlo")
        for action in worker.info.setting_keys:
            assert not worker.measure(module, (action,)).mismatch, action


@given(data=st.data(), hlo=st.sampled_from(MODULES))
def test_any_plan_replays_alike_and_keeps_the_result(worker, save, data, hlo):
    actions = st.sampled_from(list(worker.info.setting_keys)[1:])
    plan = tuple(data.draw(st.lists(actions, max_size=5)))
    # A mask keeps policies and searches from this pair, which is an error.
    assume(not {"one-kernel", "library-elementwise"} <= {*plan})
    module = save(hlo)
    first = worker.fingerprint_program(module, plan)
    assert not worker.measure(module, plan).mismatch
    assert worker.fingerprint_program(module, plan) == first
