"""xla-ml replay DIR|STATES.csv

Replays the best sequence of a random search, or each state in a file, with the reward of each
action. A search's own reward is used, unless --reward or --env names another.
"""

from pathlib import Path

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.env.environment import XlaEnv
from xla_ml.env.random_search import BEST, SEARCH_VERSION, SUMMARY
from xla_ml.env.searching import take
from xla_ml.env.states import Command, State, read_states
from xla_ml.env.tables import print_table
from xla_ml.errors import CompilerError
from xla_ml.files import read_json


def _replay(env: XlaEnv, state: State) -> None:
    command = Command.parse(state.commandline)
    env.apply(State(state.benchmark, None, 0, Command((), command.threads).line("-")))
    rows = []
    for step, action in enumerate(command.actions, 1):
        trial = take(env, action, force=True)
        if trial.error:
            raise CompilerError(trial.error)
        effect = "yes" if trial.had_effect else "no"
        rows.append((step, action, effect, f"{trial.reward:.6g}", f"{env.episode_reward:.6g}"))
    print(state.benchmark)
    print_table(["step", "action", "effect", "reward", "total"], rows)


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise flags.Error("expected a search's --output_dir, or a file of states")
    path = Path(arguments[0])
    path = path / BEST if path.is_dir() else path
    states, summary = read_states(path), path.with_name(SUMMARY)
    with env_flags.make_env() as env:
        if summary.exists() and not env_flags.names_reward():
            env.set_reward_space(read_json(summary, SEARCH_VERSION).get("reward_space") or "size")
        for state in states:
            _replay(env, state)
