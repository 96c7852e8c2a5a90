"""CORPUS [STEPS]

Times the environment's steps, and watches its memory over many.
"""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from xla_ml.corpus.manifest import RANDOM_FAMILY, Corpus
from xla_ml.env.environment import XlaEnv

EPISODE_LENGTH = 10
MODULES_A_SIZE = 5


def millis(call: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    call(*arguments)
    return 1e3 * (time.perf_counter() - start)


def time_steps(env: XlaEnv, modules: list[Path], episodes: int) -> str:
    """Actions are drawn from those that are allowed, since a masked one costs nearly nothing."""
    random = np.random.default_rng(0)
    steps, resets, forks = [], [], []
    for module in modules:
        env.reset(options={"benchmark": module})
        for _ in range(episodes):
            resets.append(millis(env.reset))
            for _ in range(EPISODE_LENGTH):
                steps.append(
                    millis(env.step, random.choice(np.flatnonzero(env.action_masks())[1:]))
                )
            forks.append(millis(lambda: env.fork().close()))
    step, reset, fork = map(statistics.median, (steps, resets, forks))
    return (
        f"step {step:.2f} ms (mean {statistics.fmean(steps):.2f}), reset {reset:.2f}, "
        f"fork and close {fork:.2f}"
    )


def resident_mib() -> str:
    children = subprocess.check_output(["pgrep", "-P", str(os.getpid()), "hlo-ml-worker"]).split()
    pages = [Path(f"/proc/{p}/statm").read_text().split()[1] for p in ("self", int(children[0]))]
    return "Python {:.1f} MiB, the compiler {:.1f}".format(*(int(n) / 256 for n in pages))


def watch_memory(module: Path, steps: int) -> None:
    with XlaEnv(module, reward_space="instruction_count", max_sequence_length=50) as env:
        env.action_space.seed(0)
        env.reset()
        for step in range(1, steps + 1):
            if any(env.step(env.action_space.sample())[2:4]):
                env.reset()
            if step % (steps // 10) == 0:
                print(f"after {step} steps: {resident_mib()}")


def main(folder: str, how_many: str = "100000") -> None:
    corpus, steps = Path(folder), int(how_many)
    modules = [m.path for m in Corpus.open(corpus).modules if m.family != RANDOM_FAMILY]
    with XlaEnv(reward_space=None, observation_space="instruction_count") as env:
        sizes = {path: int(env.reset(options={"benchmark": path})[0]) for path in modules}

    def nearest(size: int) -> list[Path]:
        return sorted(modules, key=lambda path: abs(sizes[path] - size))[:MODULES_A_SIZE]

    # First, since `isolated=False` loads TensorFlow into this process.
    if steps:
        watch_memory(nearest(100)[0], steps)
    for size, reward, isolated, episodes in [
        (100, "instruction_count", True, 40),
        (100, "instruction_count", False, 40),
        (2000, "instruction_count", True, 3),
        (100, "size", True, 4),
    ]:
        with XlaEnv(reward_space=reward, isolated=isolated) as env:
            counts = [sizes[path] for path in nearest(size)]
            print(f"{counts} instructions, {reward}, {isolated=}:", end=" ")
            print(time_steps(env, nearest(size), episodes))
