"""The shell's commands. Each one's docstring is its help."""

import cmd
import itertools
import pdb
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from xla_ml.env import searching, tables
from xla_ml.env.datasets import DATASETS, Dataset, resolve
from xla_ml.env.environment import STOP, XlaEnv
from xla_ml.env.rewards import REWARDS
from xla_ml.env.searching import Trial
from xla_ml.env.shell.tutorial import TUTORIAL
from xla_ml.errors import XlaMlError
from xla_ml.progress import say

_SHOWN_SEEDS = 10


class Shell(cmd.Cmd):
    """With `observation`, that is printed after each action."""

    def __init__(
        self, env: XlaEnv, observation: str | None = None, seed: int | None = None
    ) -> None:
        super().__init__()
        self.env = env
        self.has_failed = False
        self._stack: list[Trial] = []
        self._observation = observation
        self._random = np.random.default_rng(seed)
        env.reset(seed=seed)
        self._restart(env.benchmark)

    def onecmd(self, line: str) -> bool:
        try:
            return super().onecmd(line)
        except XlaMlError as error:
            self.has_failed = True
            say(f"error: {error}")
            return False

    def default(self, line: str) -> None:
        if not line.startswith("#"):
            raise XlaMlError(f"unknown command {line.split()[0]!r}; `help` lists them")

    def get_names(self) -> list[str]:
        return [name for name in super().get_names() if name != "do_EOF"]

    def do_tutorial(self, _: str) -> None:
        """A short tour."""
        print(TUTORIAL)

    def do_list_datasets(self, _: str) -> None:
        """The datasets that have a URI. Any folder of modules is one too."""
        tables.print_datasets()

    def do_list_benchmarks(self, line: str) -> None:
        """list_benchmarks [DATASET]: its benchmarks; by default, those of all."""
        for dataset in [resolve(line)] if line else DATASETS.values():
            if not isinstance(dataset, Dataset):
                raise XlaMlError(f"{line} is one benchmark; name a dataset or a folder")
            most = _SHOWN_SEEDS if dataset.names is None else None
            print(*itertools.islice(dataset.benchmark_uris(), most), sep="\n")
            if most:
                print("...")

    def do_list_rewards(self, _: str) -> None:
        """The rewards."""
        tables.print_rewards(self.env)

    def do_list_observations(self, _: str) -> None:
        """The observations."""
        tables.print_observations(self.env)

    def do_list_actions(self, _: str) -> None:
        """The actions."""
        tables.print_actions(self.env)

    def do_set_benchmark(self, line: str) -> None:
        """set_benchmark URI|FILE: starts again on it. Of a dataset or a folder, it takes any."""
        if not line:
            raise XlaMlError("name a benchmark; `list_benchmarks` shows some")
        source = resolve(line.strip("'\""))
        benchmark = source.draw(self._random) if isinstance(source, Dataset) else source
        # A file that is no module must not cost the episode in hand.
        with self.env.fork() as probe:
            probe.reset(options={"benchmark": benchmark})
        self._restart(benchmark)
        print(f"The benchmark is {benchmark.uri}")

    def do_set_default_reward(self, line: str) -> None:
        """set_default_reward NAME: what actions earn, and what the searches go by."""
        self._reward_in(line)
        self.env.set_reward_space(line)
        self._stack = self._replayed([trial.action for trial in self._stack])

    def do_set_default_observation(self, line: str) -> None:
        """set_default_observation [NAME]: prints it after each action; without a name, none."""
        if line:
            self.env.observe(line)
        self._observation = line or None

    def do_action(self, line: str) -> None:
        """action NAME...: takes them in turn. A number is an action too, and - a random one."""
        if not line:
            print("Allowed now:", *searching.allowed_actions(self.env))
        for word in line.replace(",", " ").split():
            action = searching.random_action(self.env, self._random) if word == "-" else word
            if word.isdecimal() and int(word) < len(self.env.action_names):
                action = self.env.action_names[int(word)]
            if action in (None, STOP):
                raise XlaMlError("there is nothing more to take; `commandline` gives the plan")
            self._push([searching.take(self.env, str(action))])

    def do_stack(self, _: str) -> None:
        """The actions so far, the latest first."""
        totals = itertools.accumulate(trial.reward for trial in self._stack)
        rows = [
            (depth + 1, trial.action, _effect(trial), f"{trial.reward:.6g}", f"{total:.6g}")
            for depth, (trial, total) in enumerate(zip(self._stack, totals, strict=True))
        ]
        tables.print_table(["depth", "action", "effect", "reward", "total"], reversed(rows))

    def do_undo(self, _: str) -> None:
        """Takes the last action back."""
        self.env.undo()
        print(f"Undid {self._stack.pop().action}")

    def do_reset(self, _: str) -> None:
        """Takes all actions back."""
        self._restart(self.env.benchmark)

    def do_try_all_actions(self, _: str) -> None:
        """What each allowed action would earn now."""
        rows = (
            (t.action, _effect(t), f"{t.reward:.6g}") for t in searching.try_all_actions(self.env)
        )
        tables.print_table(["action", "effect", "reward"], rows)

    def do_simplify_stack(self, _: str) -> None:
        """Drops each action without which the total is as good."""
        before = len(self._stack)
        self._stack = self._replayed(searching.simplified(self.env))
        print(f"Kept {len(self._stack)} of {before} actions")

    def do_reward(self, line: str) -> None:
        """reward [NAME]: the total so far."""
        assert self.env.reward_space
        name = line or self.env.reward_space.name
        print(f"{name}: {self._reward_in(name):.6g}")

    def do_observation(self, line: str) -> None:
        """observation [NAME]: prints it."""
        name = line or self._observation or self.env.observation_name
        value = self.env.observe(name)
        if isinstance(value, dict):
            value = "\n".join(f"{key}: {item}" for key, item in value.items())
        with np.printoptions(threshold=sys.maxsize, suppress=True):
            print(value)

    def do_commandline(self, _: str) -> None:
        """The hlo-opt-ml command that gives this module."""
        print(self.env.commandline())

    def do_hill_climb(self, line: str) -> None:
        """hill_climb [N]: tries N random actions, and takes those that earn something."""
        self._search(searching.hill_climb(self.env, _count(line), self._random))

    def do_greedy(self, line: str) -> None:
        """greedy [N]: takes the best of all actions, up to N times."""
        self._search(searching.greedy(self.env, _count(line)))

    def do_breakpoint(self, _: str) -> None:
        """Python's debugger, with the environment as `env`. `continue` comes back."""
        env = self.env  # noqa: F841
        pdb.Pdb(nosigint=True).set_trace()
        return

    def do_exit(self, _: str) -> bool:
        """Leaves, as Ctrl-D does."""
        return True

    do_EOF = do_quit = do_exit

    def completedefault(self, *arguments: str | int) -> list[str]:
        text, line = str(arguments[0]), str(arguments[1])
        command = line.split()[0]
        names: Iterable[str] = ()
        if command == "action":
            names = self.env.action_names
        elif command.endswith("reward"):
            names = REWARDS
        elif command.endswith("observation"):
            names = self.env.observation_spaces
        elif command.endswith(("benchmark", "benchmarks")):
            names = _benchmarks_like(text)
        return [name for name in names if name.startswith(text)]

    def _restart(self, benchmark: object) -> None:
        self.env.reset(options={"benchmark": benchmark})
        self._stack = []

    def _replayed(self, actions: Iterable[str]) -> list[Trial]:
        self.env.reset()
        return [searching.take(self.env, action) for action in actions]

    def _reward_in(self, name: str) -> float:
        with self.env.fork() as fork:
            fork.set_reward_space(name or "(none)")
            return fork.episode_reward or 0

    def _search(self, trials: Iterable[Trial]) -> None:
        before = len(self._stack)
        self._push(trials)
        if len(self._stack) == before:
            print("No action that was tried earns anything")

    def _push(self, trials: Iterable[Trial]) -> None:
        for trial in trials:
            if trial.error:
                self.env.undo()
                raise XlaMlError(f"{trial.action} was not taken: {trial.error}")
            self._stack.append(trial)
            remark = "" if trial.had_effect else ", no effect"
            print(f"{trial.action}: reward {trial.reward:.6g}{remark}")
            if self._observation:
                self.do_observation("")


def _effect(trial: Trial) -> str:
    return trial.error or ("yes" if trial.had_effect else "no")


def _count(line: str) -> int:
    if line and not line.isdecimal():
        raise XlaMlError(f"expected a number of steps, not {line!r}")
    return int(line or 1)


def _benchmarks_like(text: str) -> list[str]:
    for uri, dataset in DATASETS.items():
        if text.startswith(f"{uri}/"):
            return list(dataset.benchmark_uris()) if dataset.names else []
    folder = text[: text.rfind("/") + 1]
    paths = Path(folder).iterdir() if Path(folder).is_dir() else ()
    return [*DATASETS, *(f"{folder}{path.name}{'/' * path.is_dir()}" for path in paths)]
