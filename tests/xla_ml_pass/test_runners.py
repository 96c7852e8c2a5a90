import json
import math

import pytest
from helpers import SQUARES, Host, layer_norm, loop, opt, pairwise, plan_of

from xla_ml.compiler.messages import Decider
from xla_ml.compiler.policies import OBJECTIVES, policy_folder
from xla_ml.compiler.training_log import LOGITS, read_log


def save_model(folder, actions, inputs, logits_of, sampling=False, **spec):
    """A policy written by hand in plain TensorFlow. `inputs` maps names to shapes."""
    import tensorflow as tf

    specs = {
        name: tf.TensorSpec([1, *shape], tf.int64 if name == "action_mask" else tf.float32, name)
        for name, shape in inputs.items()
    }

    @tf.function
    def action(**observation):
        logits = logits_of(observation)
        return {"action": tf.argmax(logits, axis=-1), "logits": logits}

    signatures = {"action": action.get_concrete_function(**specs)}
    tf.saved_model.save(tf.Module(), str(folder), signatures)
    outputs = [("action", 0), (LOGITS, 1)][: 1 + sampling]
    output_spec = [
        {"logging_name": name, "tensor_spec": {"name": "PartitionedCall", "port": port}}
        for name, port in outputs
    ]
    (folder / "output_spec.json").write_text(json.dumps(output_spec))
    (folder / "policy_spec.json").write_text(json.dumps({"version": 1, "actions": actions, **spec}))
    return f"--policy={folder}"


def first_allowed(observation):
    import tensorflow as tf

    return tf.cast(observation["action_mask"], tf.float32)


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_the_embedded_and_the_development_runner_choose_the_same_actions(tmp_path, objective):
    modules = [SQUARES, layer_norm(), layer_norm(4096, 8), pairwise(64), pairwise(1024)]
    modules += [loop(trips, width) for trips in (4, 2000) for width in (200, 3000, 10**6)]
    embedded, development = (
        [
            plan_of(tmp_path, source, f"--objective={objective}", "--threads=2", hlo=hlo)
            for hlo in modules
        ]
        for source in ("--policy=embedded", f"--policy={policy_folder(objective)}")
    )
    assert embedded == development
    assert len(set(map(tuple, embedded))) > 1


def test_a_model_that_knows_a_few_actions_in_its_own_order_runs(tmp_path):
    actions = ["small-loops=1MiB", "skip=fusion", "stop"]
    flag = save_model(tmp_path / "model", actions, {"action_mask": [3]}, first_allowed)
    assert plan_of(tmp_path, flag, hlo=loop()) == ["small-loops=1MiB", "skip=fusion"]
    assert plan_of(tmp_path, flag, hlo=SQUARES) == ["skip=fusion"]
    assert plan_of(tmp_path, flag, "--max_steps=1", hlo=loop()) == ["small-loops=1MiB"]


def test_a_policy_leaves_the_users_own_flags_alone(tmp_path):
    actions = ["small-loops=1MiB", "no-library-reduce", "stop"]
    flag = save_model(tmp_path / "model", actions, {"action_mask": [3]}, first_allowed)
    threshold = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=0"
    assert plan_of(tmp_path, flag, threshold, hlo=loop()) == []
    assert plan_of(tmp_path, flag, hlo=pairwise()) == ["no-library-reduce"]
    assert plan_of(tmp_path, flag, "--xla_cpu_experimental_ynn_fusion_type=", hlo=pairwise()) == []


def test_a_pin_comes_first_and_a_forbidden_action_is_never_taken(tmp_path):
    actions = ["small-loops=1MiB", "skip=fusion", "stop"]
    flag = save_model(tmp_path / "model", actions, {"action_mask": [3]}, first_allowed)
    assert plan_of(tmp_path, flag, "--forbid=small-loops=1MiB", hlo=loop()) == ["skip=fusion"]
    pinned = plan_of(tmp_path, flag, "--pin=small-loops=8KiB", hlo=loop())
    assert pinned == ["small-loops=8KiB", "skip=fusion"]


def test_on_far_more_threads_than_in_training_a_policy_keeps_parallelism(tmp_path):
    actions = ["small-loops=16MiB", "small-loops=64KiB", "skip=cpu-parallel-task-assigner", "stop"]
    inputs = {"action_mask": [4]}
    flag = save_model(tmp_path / "model", actions, inputs, first_allowed, trained_threads=2)
    assert plan_of(tmp_path, flag, "--threads=4", hlo=loop()) == [actions[0], actions[2]]
    assert plan_of(tmp_path, flag, "--threads=32", hlo=loop()) == [actions[1]]
    assert plan_of(tmp_path, f"--actions={actions[0]}", "--threads=32", hlo=loop()) == [actions[0]]


def test_a_model_that_does_not_fit_is_refused_with_every_difference(tmp_path):
    inputs = {"action_mask": [2], "moon_phase": [], "cost": [7]}
    flag = save_model(tmp_path / "model", ["stop", "teleport"], inputs, first_allowed)
    message = opt(flag, hlo=SQUARES, status=1).stderr
    assert "no action 'teleport'" in message
    assert "no feature 'moon_phase'" in message
    assert "'cost' as float[1], not float[7]" in message


def test_a_folder_that_is_no_policy_is_refused(tmp_path):
    assert "no SavedModel" in opt(f"--policy={tmp_path}", hlo=SQUARES, status=1).stderr


def test_sampling_follows_the_logits_the_mask_and_the_seed(tmp_path, worker, save):
    def logits_of(observation):
        return first_allowed(observation) * 0 + [[0, math.log(3), 50]]

    folder, module = tmp_path / "model", save(SQUARES)
    save_model(folder, ["stop", "dce", "small-loops=1MiB"], {"action_mask": [3]}, logits_of, True)
    plans = [
        worker.decide(module, Decider(policy=str(folder), seed=seed)).plan for seed in range(200)
    ]
    assert set(plans) == {(), ("dce",)}
    assert plans.count(("dce",)) == pytest.approx(150, abs=20)
    for seed in (plans.index(()), plans.index(("dce",))):
        again = plan_of(tmp_path, f"--policy={folder}", f"--seed={seed}", hlo=SQUARES)
        assert tuple(again) == plans[seed]


def test_a_host_decides_over_the_pipes(tmp_path):
    host = Host(tmp_path, ["cse", "scatter_expander", "skip=fusion", "stop"])
    assert plan_of(tmp_path, host.flag, hlo=SQUARES) == ["cse", "skip=fusion"]
    assert host.header["advice"] == {"name": "action", "port": 0, "shape": [1], "type": "int64_t"}
    assert "score" not in host.header
    assert host.context == {"context": "default"}
    assert [event for event, _ in host.observations] == [{"observation": n} for n in range(4)]


@pytest.mark.parametrize(("advice", "message"), [([9999], "9999"), (["cse"], "closed its pipe")])
def test_a_bad_host_is_an_error(tmp_path, advice, message):
    assert message in opt(Host(tmp_path, advice).flag, hlo=SQUARES, status=1).stderr


def test_the_training_log_holds_the_episode_and_its_reward(tmp_path):
    log = tmp_path / "log"
    flags = ["--actions=cse,skip=fusion", "--objective=size", "--measure", "--measure_secs=0.01"]
    record = json.loads(opt(*flags, f"--training_log={log}", hlo=SQUARES).stdout)
    (trace,) = read_log(log)
    assert trace.allowed_actions() == ("cse", "skip=fusion")
    shrinkage = record["stock"]["instructions"] / record["optimized"]["instructions"]
    assert trace.columns["reward"][:, 0] == pytest.approx([0, 0, math.log(shrinkage)])
    assert trace.columns["actions_taken"][-1, trace.actions.index("cse")] == 1

    opt("--policy=default", f"--training_log={log}", "--log_reward=false", hlo=SQUARES)
    assert "reward" not in read_log(log)[0].columns
