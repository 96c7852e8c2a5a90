"""The Gymnasium environment: its protocol, its spaces, and what it does when the compiler fails."""

import os
import signal
import subprocess
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from helpers import FAULTY, SQUARES, counting, pairwise, python

from xla_ml.env.environment import XlaEnv
from xla_ml.env.registration import ENVIRONMENTS
from xla_ml.env.rewards import REWARDS
from xla_ml.env.site_environment import SITE_FEATURES
from xla_ml.errors import CompilerError, XlaMlError


@pytest.fixture(scope="module")
def shared():
    with XlaEnv() as env:
        yield env


@pytest.fixture
def env(shared, save):
    shared.reset(options={"benchmark": save(SQUARES)})
    with shared.fork() as fork:
        yield fork


@pytest.mark.parametrize("name", ["xla-v0", "xla-graph-size-v0"])
def test_gymnasium_accepts_it(name):
    with gymnasium.make(f"xla_ml:{name}", max_sequence_length=5) as env:
        check_env(env.unwrapped)


def test_every_variant_names_spaces_that_exist(shared):
    for observation, reward in ENVIRONMENTS.values():
        assert observation in {*shared.observation_spaces, SITE_FEATURES} and reward in REWARDS


def test_wrappers_and_vector_environments():
    def wrapped(env):
        env = gymnasium.wrappers.FlattenObservation(env)
        return gymnasium.wrappers.RecordEpisodeStatistics(gymnasium.wrappers.TimeLimit(env, 2))

    options = {"observation_space": "features_by_name", "reward_space": "instruction_count"}
    for mode, starting in ("sync", {}), ("async", {"context": "spawn"}):
        envs = gymnasium.make_vec(
            "xla_ml:xla-v0", 2, mode, starting, [wrapped], actions=["dce", "cse"], **options
        )
        envs.reset(seed=0)
        envs.step([0, 1])
        observations, _, _, truncated, info = envs.step([1, 0])
        envs.close()
        assert truncated.all() and info["episode"]["r"][0] == info["episode"]["r"][1] > 0
        np.testing.assert_array_equal(*observations)


def test_every_observation_is_in_its_space(env):
    for name, space in env.observation_spaces.items():
        assert space.space.contains(env.observe(name)), name
    assert env.observe("features_by_name")["instructions"] == env.observe("instruction_count") == 4
    assert env.observe("features")[env.feature_names.index("argument_bytes")] == 256
    assert env.observe("opcode_counts")[env.opcode_names.index("multiply")] == 2
    assert env.observe("graph").edge_links.tolist() == [
        [0, 1],
        [0, 1],
        [0, 2],
        [0, 2],
        [1, 3],
        [2, 3],
    ]
    assert (env.observe("unlowered_flops"), env.observe("flops")) == (192, 128)
    assert env.observe("peak_memory") == 512 + env.observe("temporary_bytes")


def test_rewards_are_falls_in_cost(env, save):
    env.reset(options={"benchmark": save(pairwise())})
    start, stock, memory = (
        env.observe(n) for n in ("instruction_count", "size", "temporary_bytes")
    )
    rewards = [env.step(action)[1] for action in ("skip=fusion", "no-library-reduce")]
    fall = stock - env.observe("size")
    assert sum(rewards) == fall != 0
    freed = memory - env.observe("temporary_bytes")
    expected = {"size_start": fall / start, "size_stock": fall / stock, "memory": freed}
    for name, reward in {**expected, "memory_stock": freed / (memory + 4096)}.items():
        env.set_reward_space(name)
        assert env.episode_reward == pytest.approx(reward)


def test_time_is_earned_only_by_another_program(env, save):
    env.set_reward_space("runtime_stock")
    env.reset(options={"benchmark": save(counting())})
    assert env.step("cse")[1] == 0
    reward = env.step("one-kernel")[1]
    assert reward == pytest.approx(1 - 1 / env.observe("measurement")["speedup"], rel=1e-6)
    assert reward != 0


def test_a_masked_action_has_no_effect(env):
    before = env.observe("hlo")
    assert not env.action_masks()[env.action_names.index("small-loops=64KiB")]
    _, reward, terminated, _, info = env.step("small-loops=64KiB")
    assert (reward, terminated, info["action_had_no_effect"]) == (0, False, True)
    assert (env.plan, env.observe("hlo"), env.observe("xla_flags")) == ((), before, "")
    assert env.step("dce")[-1]["action_had_no_effect"]
    assert not env.step("cse")[-1]["action_had_no_effect"]


def test_stop_the_limit_and_undo(save):
    with XlaEnv(save(SQUARES), "hlo", actions=["cse", "stop"], max_sequence_length=2) as env:
        start, _ = env.reset()
        assert env.action_space.n == 2
        assert env.step(1)[2:4] == (True, False)
        assert env.step(0)[0] == start
        assert env.undo() == start
        assert env.multistep([0, 0, 0])[2:4] == (False, True)
        assert env.observe("hlo") != start and env.plan == ("cse",)
        assert env.undo() == start and env.observe("instruction_count") == 4
        with pytest.raises(XlaMlError, match="no step to undo"):
            env.undo()


@pytest.mark.parametrize(
    ("action", "cause"),
    [
        ("abort", "crashed: on purpose"),
        ("hang", "took over 2 s"),
        ("blow-up", "blew the module up"),
        ("eat-memory", "went past the limit of 400 MiB"),
        ("ill-type", "action 'ill-type' failed"),
    ],
)
def test_a_failure_ends_only_its_own_episode(save, action, cause, monkeypatch):
    monkeypatch.setenv("XLA_ML_MEMORY_MIB", "400")
    with XlaEnv(save(SQUARES), local_service_binary=FAULTY, timeout_secs=60) as env:
        env.reset()
        mask = env.step("cse")[-1]["action_mask"]
        env._connection.compiler._timeout_secs = 2 if action == "hang" else 60
        with env.fork() as sibling:
            observation, reward, terminated, truncated, info = env.step(action)
            env._connection.compiler._timeout_secs = 60
            assert (terminated, truncated) == (action != "hang", action == "hang")
            assert env.step("dce")[2:4] == (terminated, truncated)
            assert reward == 0 and cause in info["error"]
            np.testing.assert_array_equal(info["action_mask"], mask)
            assert env.observation_space.contains(observation)
            assert sibling.observe("instruction_count") == 3
        env.reset()
        assert env.observe("instruction_count") == 4


def test_a_wrong_result_earns_no_time(save):
    with XlaEnv(save(SQUARES), reward_space="runtime", local_service_binary=FAULTY) as env:
        env.reset()
        assert "changed the result" in env.step("miscompile")[-1]["error"]
        env.set_reward_space("size")
        env.reset()
        env.step("miscompile")
        assert "changed the result" in env.validate().fault


def children():
    found = subprocess.run(["pgrep", "-P", str(os.getpid())], capture_output=True, text=True)
    return {int(pid) for pid in found.stdout.split()}


def test_its_child_may_be_killed_and_goes_with_the_last_fork(save):
    before = children()
    env = XlaEnv(save(SQUARES))
    env.reset()
    env.step("cse")
    fork = env.fork()
    env.close()
    [child] = children() - before
    os.kill(child, signal.SIGKILL)
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    assert fork.observe("instruction_count") == 3
    fork.close()
    assert children() == before


def test_a_forked_process_takes_its_own_steps_and_leaves_the_parents(save):
    script = f"""import os, signal, sys
from xla_ml.env.environment import XlaEnv
signal.alarm(100)
env = XlaEnv({str(save(SQUARES))!r})
env.reset()
if not os.fork():
    signal.alarm(100)
    env.step("cse")
    print(env.observe("instruction_count"))
    sys.exit(env.close())
os.wait()
print(env.observe("instruction_count"))
env.reset()
"""
    assert python(save(script, "script.py")).stdout == "3\n4\n"


def test_steps_forks_and_resets_leave_nothing_behind():
    def resident_kib(episodes):
        for _ in range(episodes):
            env.reset()
            with env.fork() as fork:
                fork.multistep(["call-inliner", "cse"])
        return int(Path(f"/proc/{child}/statm").read_text().split()[1]) * 4

    before = children()
    with XlaEnv(reward_space=None) as env:
        [child] = children() - before
        warm = resident_kib(100)
        # One module that was kept for each episode would be 20 MB.
        assert resident_kib(1000) - warm < 4000


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reward_space": "sizes"}, "similar: size"),
        ({"observation_space": "ir"}, "unknown observation 'ir'"),
        ({"actions": ["cse", "cze"]}, "unknown action 'cze'"),
        ({"actions": []}, "at least one"),
        ({"max_sequence_length": 0}, "1 or more"),
        ({"benchmark": "absent.hlo"}, "cannot read"),
        ({"benchmark": "benchmark://cbench-v1/crc32"}, "no dataset 'cbench-v1'"),
        ({"local_service_binary": "absent"}, "not a program"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(XlaMlError, match=message):
        XlaEnv(**options)


def test_a_file_that_is_no_module_is_named(env, save):
    with pytest.raises(CompilerError, match=r"bad\.hlo:2"):
        env.reset(options={"benchmark": save("HloModule m\nENTRY (", "bad.hlo")})
    env.reset(options={"benchmark": save(SQUARES)})
    with pytest.raises(XlaMlError, match="a number below"):
        env.step(10_000)
