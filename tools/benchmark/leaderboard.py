"""CORPUS FOLDER

Runs the agents of the environment's leaderboard, and writes their states to FOLDER.
"""

import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from xla_ml.compiler.messages import Plan
from xla_ml.compiler.worker import Worker
from xla_ml.corpus.manifest import RANDOM_FAMILY, Corpus
from xla_ml.env import searching
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.datasets import BenchmarkLike, Dataset
from xla_ml.env.environment import XlaEnv
from xla_ml.env.q_learning import Agent, Schedule
from xla_ml.env.random_search import RandomSearch
from xla_ml.env.states import Command, write_states
from xla_ml.measure.case import Case, Module
from xla_ml.measure.objective import Objective
from xla_ml.search.tuner import tune

REWARD = "memory_stock"
THREADS = 2
BUDGET_SECS = 4
GREEDY_STEPS = 3


def make_env(benchmark: BenchmarkLike) -> XlaEnv:
    return XlaEnv(benchmark, reward_space=REWARD, threads=THREADS)


def firsts(corpus: Corpus, split: str) -> list[Module]:
    modules = [m for m in corpus.select(split) if m.family != RANDOM_FAMILY]
    return sorted({m.family: m for m in reversed(modules)}.values(), key=lambda m: m.name)


def trained_agent(corpus: Corpus) -> Agent:
    paths = [str(module.path) for module in firsts(corpus, "train")]
    agent = Agent(REWARD)
    dataset = Dataset("", "", "", lambda: paths, lambda path: Benchmark.from_file(Path(path)))
    with make_env(dataset) as env:
        list(agent.train(env, Schedule(episodes=150)))
    return agent


def by_policy(module: Module) -> Plan:
    with Worker(embedded=True) as worker:
        return worker.ask_policy(Case(module, THREADS).subject, "memory")


def contenders(corpus: Corpus) -> dict[str, Callable[[Module], Plan]]:
    agent = trained_agent(corpus)

    def in_env(play: Callable[[XlaEnv], object]) -> Callable[[Module], Plan]:
        def plan(module: Module) -> Plan:
            with make_env(module.path) as env:
                env.reset()
                play(env)
                return env.plan

        return plan

    def at_random(module: Module) -> Plan:
        best = RandomSearch(BUDGET_SECS).run(lambda: make_env(module.path))
        return Command.parse(best.commandline).actions

    return {
        "random": at_random,
        "greedy": in_env(lambda env: list(searching.greedy(env, GREEDY_STEPS))),
        "q_learning": in_env(agent.play),
        "policy": by_policy,
        "tuner": lambda m: (
            tune(Case(m, THREADS), BUDGET_SECS, Objective.named("memory", 1.25), "memory").plan
        ),
    }


def main(modules: str, output: str) -> None:
    corpus, folder = Corpus.open(Path(modules)), Path(output)
    for name, choose in contenders(corpus).items():
        states = []
        for module in firsts(corpus, "test")[::3]:
            start = time.monotonic()
            plan = choose(module)
            walltime = time.monotonic() - start
            with make_env(module.path) as env:
                env.reset()
                env.multistep(plan, force=True)
                command = Command(plan, THREADS).line(module.path)
                uri = f"benchmark://builtin-test-v0/{module.name}"
                states.append(
                    replace(env.state, benchmark=uri, walltime=walltime, commandline=command)
                )
        write_states(folder / f"{name}.csv", states)
        reward = statistics.fmean(state.reward or 0 for state in states)
        print(f"{name}: {reward:.3f}, in {statistics.fmean(s.walltime for s in states):.1f} s each")
