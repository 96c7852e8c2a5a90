"""xla-ml validate [STATES.csv...]

Replays each state, from the files or from stdin. It checks the reward, in the space that --reward
or --env names, and that the program computes what stock XLA's does. It fails if any state does.
A state's command line is only read, never run.
"""

import contextlib
import queue
import statistics
import sys
from concurrent.futures import ThreadPoolExecutor

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.cores import available_cores
from xla_ml.env.environment import XlaEnv
from xla_ml.env.states import State, parse_states, read_states
from xla_ml.env.validation import Validation, validate
from xla_ml.errors import XlaMlError
from xla_ml.files import decode_text

_NPROC = flags.DEFINE_integer(
    "nproc", None, "Default: one a core, or one if the reward is timed.", 1
)


def _read(name: str) -> list[State]:
    if name != "-":
        return read_states(name)
    return parse_states(decode_text(sys.stdin.buffer.read(), "stdin"), "stdin")


def main(arguments: list[str]) -> None:
    states = [state for name in arguments or ["-"] for state in _read(name)]
    if not states:
        raise XlaMlError("there are no states to validate")
    idle: queue.SimpleQueue[XlaEnv] = queue.SimpleQueue()

    def check(state: State) -> Validation:
        env = idle.get()
        try:
            # A state that names no threads must not get those of the one before.
            env.threads = threads
            return validate(env, state)
        finally:
            idle.put(env)

    results = []
    with contextlib.ExitStack() as stack:
        first = stack.enter_context(env_flags.make_env())
        threads, workers = first.threads, _NPROC.value or available_cores()
        workers = 1 if first.has_timed_reward else min(workers, len(states))
        for number in range(workers):
            idle.put(stack.enter_context(env_flags.make_env()) if number else first)
        executor = ThreadPoolExecutor(workers)
        stack.callback(executor.shutdown, cancel_futures=True)
        for result in executor.map(check, states):
            print(result, flush=True)
            results.append(result)
    held = [result for result in results if result.okay]
    print(f"{len(held)} of {len(results)} states hold")
    if rewards := [result.reward for result in held if result.reward is not None]:
        walltime = statistics.fmean(result.state.walltime for result in held)
        print(f"Mean reward: {statistics.fmean(rewards):.4f}; mean walltime: {walltime:.3f} s")
    if len(held) < len(results):
        raise XlaMlError(f"{len(results) - len(held)} failed")
