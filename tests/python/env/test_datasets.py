"""Benchmarks by URI, from folders and from JAX, and the environment in tf-agents."""

import gymnasium
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import SQUARES, loop

from xla_ml.compiler.arguments import read_arguments
from xla_ml.corpus.manifest import SPLITS
from xla_ml.env.datasets import DATASETS, resolve
from xla_ml.env.environment import XlaEnv
from xla_ml.errors import XlaMlError


def test_the_splits_share_out_the_built_in_corpus():
    splits = [DATASETS[f"benchmark://builtin-{split}-v0"].names for split in SPLITS]
    assert all(splits)
    assert sorted(name for names in splits for name in names) == sorted(
        DATASETS["benchmark://builtin-v0"].names
    )
    with pytest.raises(XlaMlError, match="has no"):
        resolve(f"benchmark://builtin-train-v0/{splits[2][0]}")


@pytest.mark.parametrize(
    "uri", ["benchmark://builtin-v0/lorenz/n3_steps2000_f64", "benchmark://random-v0/7"]
)
def test_a_generated_benchmark_has_states_that_validate(uri):
    with XlaEnv(uri) as env:
        env.reset()
        env.step("inline+algsimp")
        assert env.state.benchmark == uri
        assert env.validate().okay


def test_a_folder_gives_each_episode_one_of_its_modules(save, tmp_path):
    files = save(SQUARES, "mine/a b.HLO"), save(loop(), "mine/deep/é%20.txt")
    save("not a module", "mine/README.md")
    with XlaEnv(tmp_path / "mine") as env:

        def draws():
            env.reset(seed=3)
            return [env.reset() and env.benchmark.uri for _ in range(8)]

        assert draws() == draws()
        assert {resolve(uri).source for uri in draws()} == set(files)


def test_a_jax_function_keeps_its_arguments():
    x = np.arange(6, dtype=np.float32)
    with XlaEnv((lambda x: jnp.sin(x) * jnp.sin(x), x), reward_space="instruction_count") as env:
        env.reset()
        assert env.step("cse")[1] == 1
        np.testing.assert_array_equal(read_arguments(env.benchmark.path)[0], x)
        assert env.validate().okay


def test_tf_agents_drives_it():
    from xla_ml.trainer.environment import TfAgentsEnv  # isort: skip
    from tf_agents.drivers.dynamic_episode_driver import DynamicEpisodeDriver
    from tf_agents.environments import tf_py_environment, utils
    from tf_agents.metrics.tf_metrics import AverageReturnMetric
    from tf_agents.policies.random_tf_policy import RandomTFPolicy

    options = {"actions": ["dce"], "reward_space": "instruction_count", "max_sequence_length": 2}
    env = TfAgentsEnv(gymnasium.make("xla_ml:xla-v0", **options))
    utils.validate_py_environment(env, episodes=2)
    in_graph, returns = tf_py_environment.TFPyEnvironment(env), AverageReturnMetric()
    policy = RandomTFPolicy(in_graph.time_step_spec(), in_graph.action_spec())
    DynamicEpisodeDriver(in_graph, policy, [returns], num_episodes=2).run()
    in_graph.close()
    assert returns.result() == 1
