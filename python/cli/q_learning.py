"""xla-ml q-learning [--benchmark=URI] [--save=AGENT.json] [--plot=CURVE.png]
xla-ml q-learning --load=AGENT.json --benchmark=URI

Trains a tabular Q-learning agent on a benchmark or a dataset, and prints the best sequence that it
found. With --load, a saved agent plays on the benchmark instead.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.cli.main import optional_path, reject_arguments
from xla_ml.env.q_learning import ACTIONS, Agent, Schedule
from xla_ml.extras import require
from xla_ml.files import check_writable
from xla_ml.progress import track

_BENCHMARK = flags.DEFINE_string("benchmark", None, "A URI, file or folder. Default: an example.")
_ACTIONS = flags.DEFINE_list("actions", list(ACTIONS), "Those that the agent may take.")
_EPISODES = flags.DEFINE_integer("episodes", Schedule.episodes, "To train for.", 1)
_LENGTH = flags.DEFINE_integer("episode_length", Agent.episode_length, "The most steps.", 1)
_RATE = flags.DEFINE_float("learning_rate", Schedule.learning_rate, "Of each update.", 0, 1)
_DISCOUNT = flags.DEFINE_float("discount", Schedule.discount, "Of a step's delay.", 0, 1)
_EPSILON = flags.DEFINE_float("last_epsilon", Schedule.last_epsilon, "It decays from 1.", 1e-6, 1)
_SEED = flags.DEFINE_integer("seed", 0, "For the actions and the benchmarks.", 0)
_SAVE = flags.DEFINE_string("save", None, "Write the agent here.")
_LOAD = flags.DEFINE_string("load", None, "Use this agent, and train nothing.")
_PLOT = flags.DEFINE_string("plot", None, "Draw the learning curve here: .png, .svg or .pdf.")


def _play(path: Path) -> None:
    agent = Agent.load(path)
    chosen = {} if env_flags.names_reward() else {"reward_space": agent.reward_space}
    with env_flags.make_env(benchmark=_BENCHMARK.value, actions=agent.actions, **chosen) as env:
        env.reset(seed=_SEED.value)
        state = agent.play(env)
    print(f"Reward: {state.reward:.6g}\n{state.commandline}")


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    saved, plot = optional_path(_SAVE), optional_path(_PLOT)
    if _LOAD.value and (saved or plot):
        raise flags.Error("--load trains nothing, so there is nothing to --save or --plot")
    if _LOAD.value:
        return _play(Path(_LOAD.value))
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise flags.Error("--plot must end in .png, .svg or .pdf")
    if plot:
        require("matplotlib", "--plot")
    for output in filter(None, (saved, plot)):
        check_writable(output)
    schedule = Schedule(_EPISODES.value, _RATE.value, _DISCOUNT.value, last_epsilon=_EPSILON.value)
    with env_flags.make_env(benchmark=_BENCHMARK.value, actions=_ACTIONS.value) as env:
        assert env.reward_space
        agent = Agent(env.reward_space.name, _ACTIONS.value, _LENGTH.value)
        states = list(track(agent.train(env, schedule, _SEED.value), "Training", schedule.episodes))
    best = max(states, key=lambda state: (state.reward, -len(state.commandline)))
    print(f"Best reward: {best.reward:.6g}\n{best.commandline}")
    if saved:
        agent.save(saved)
    if plot:
        from xla_ml.env.plots import plot_learning_curve

        plot_learning_curve([state.reward or 0 for state in states], agent.reward_space, plot)
