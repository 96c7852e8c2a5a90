"""A fork equals its parent, a replay the run, and every way in gives the same module."""

import shlex

import numpy as np
import pytest
from helpers import counting, layer_norm, loop, opt, pairwise
from hypothesis import given, settings
from hypothesis import strategies as st

from xla_ml.env.environment import XlaEnv
from xla_ml.env.example import EXAMPLE
from xla_ml.env.service_server import Service

MODULES = [EXAMPLE, pairwise(40), layer_norm(16, 64), loop(6), counting(9)]
EFFECTIVE = ["call-inliner", "cse", "inline+algsimp", "split-narrow", "fuse-reduce", "unroll"]
AT_SITES = ["fuse-reduce@0", "fuse-reduce@1", "split-narrow@0", "materialize@0", "one-kernel@0"]
ACTIONS = st.lists(
    st.integers(1, 80) | st.sampled_from([*EFFECTIVE, *AT_SITES, "run-late@1"]), max_size=6
)
COMPARED = ["features", "action_mask", "hlo_hash", "xla_flags", "program_hash", "temporary_bytes"]


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a folder's nàme")
    for number, hlo in enumerate(MODULES):
        (folder / f"{number}.hlo").write_text(hlo)
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def envs():
    """In a child process, in a service, and in this process."""
    with (
        Service() as service,
        XlaEnv() as local,
        XlaEnv(service=service.address) as remote,
        XlaEnv(isolated=False) as bound,
    ):
        yield local, remote, bound


def play(env, actions):
    """An action that fails is taken back."""
    rewards = []
    for action in actions:
        _, reward, _, _, info = env.step(action)
        env.undo() if "error" in info else rewards.append(reward)
    return rewards


def seen(env):
    return [np.asarray(env.observe(name)).tolist() for name in COMPARED]


@given(st.integers(0, 4), ACTIONS, ACTIONS, ACTIONS)
def test_a_fork_equals_its_parent_and_goes_its_own_way(envs, paths, module, first, then, aside):
    env = envs[0]
    env.reset(options={"benchmark": paths[module]})
    play(env, first)
    with env.fork() as fork, env.fork() as stray:
        play(stray, aside)
        assert play(fork, then) == play(env, then)
        assert seen(fork) == seen(env)


@given(st.integers(0, 4), ACTIONS, ACTIONS)
def test_a_replay_equals_the_run_and_undo_returns(envs, paths, module, actions, later):
    env = envs[0]
    env.reset(options={"benchmark": paths[module]})
    rewards = play(env, actions)
    state, expected = env.state, seen(env)
    assert state.reward == sum(rewards)
    for _ in play(env, later):
        env.undo()
    assert seen(env) == expected
    assert env.apply(state)[1] == state.reward
    assert seen(env) == expected


@settings(max_examples=8)
@given(st.integers(0, 4), ACTIONS)
def test_the_environment_the_service_and_the_command_line_agree(
    envs, paths, tmp_path, module, actions
):
    outcomes = []
    for env in envs:
        env.reset(options={"benchmark": paths[module]})
        outcomes.append((play(env, actions), seen(env), env.commandline()))
    assert outcomes[0] == outcomes[1] == outcomes[2]
    env = envs[0]
    for stage, observation in ("rewritten", "hlo"), ("hlo", "lowered_hlo"):
        hashes = []
        for hlo in opt(*shlex.split(env.commandline(stage))[1:]).stdout, env.observe(observation):
            (tmp_path / "printed.hlo").write_text(hlo)
            with env.fork() as reader:
                reader.set_reward_space(None)
                reader.reset(options={"benchmark": tmp_path / "printed.hlo"})
                hashes.append(reader.observe("hlo_hash"))
        assert hashes[0] == hashes[1]
