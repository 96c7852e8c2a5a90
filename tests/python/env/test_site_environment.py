"""An agent that decides at each site."""

import gymnasium
import numpy as np
import pytest
from helpers import SQUARES, Host, fanned, opt, pairwise, plan_of

from xla_ml.compiler.training_log import read_log


def make(benchmark, **named):
    named = {"reward_space": "memory_stock", **named}
    return gymnasium.make("xla_ml:xla-sites-v0", benchmark=benchmark, **named).unwrapped


@pytest.mark.parametrize("seed", range(3))
def test_an_agent_sees_and_does_what_a_host_of_the_compiler_does(save, tmp_path, seed):
    random, seen, choices = np.random.default_rng(seed), [], []
    with make(save(pairwise(256))) as env:
        observation, info = env.reset()
        while info["site"]:
            seen.append(observation)
            choices.append(env.action_names[random.choice(np.flatnonzero(info["action_mask"]))])
            observation, _, terminated, _, info = env.step(choices[-1])
            assert terminated == (info["site"] is None)
        plan, names = list(env.plan), env.site_feature_names
    host, log = Host(tmp_path, [*choices, "stop"]), tmp_path / "log"
    flags = host.flag, "--at_sites", f"--training_log={log}", "--log_reward=false"
    assert plan_of(tmp_path, *flags, hlo=pairwise(256)) == plan != []
    logged = np.hstack([read_log(log)[0].columns[name] for name in names])
    np.testing.assert_allclose(seen, logged[: len(seen)], rtol=1e-5)


def test_stop_leaves_one_site_and_undo_goes_back_to_it(save):
    with make(save(pairwise(256))) as env:
        first = env.reset()[1]["site"]["choices"]
        _, reward, terminated, _, info = env.step("stop")
        assert (reward, terminated, env.plan) == (0, False, ())
        assert info["site"]["choices"] != first
        env.undo()
        assert env.site["choices"] == first


def test_it_can_order_kernels_and_its_command_line_replays(save):
    with make(save(fanned()), orders_kernels=True) as env:
        info = env.reset()[1]
        while info["site"]:
            info = env.step("run-late")[-1]
        assert env.episode_reward > 0.4
        flags = f"--actions={','.join(env.plan)}"
        assert flags in env.commandline()
    assert "control-predecessors" in opt(flags, hlo=fanned()).stdout


def test_a_lowered_module_has_no_site_and_ends_at_its_first_step(save):
    with make(save(opt("--policy=default", hlo=SQUARES).stdout)) as env:
        assert env.reset()[1]["site"] is None
        assert env.step("stop")[2]


def test_a_step_whose_site_is_missing_says_so(save):
    with gymnasium.make("xla_ml:xla-v0", benchmark=save(pairwise())).unwrapped as env:
        env.reset()
        info = env.step("fuse-reduce@9")[-1]
    assert info["action_had_no_effect"]
    assert list(info["steps_without_site"]) == ["fuse-reduce@9"]
