"""xla-ml shell [--benchmark=URI] [--observation=NAME] [--reward=NAME]

Explores the environment by hand; `tutorial` gives a tour. It reads piped commands too, and then
fails at the end if any of them did.
"""

import sys

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.env.shell.commands import Shell
from xla_ml.env.shell.terminal import converse, read_pipe
from xla_ml.errors import XlaMlError

_BENCHMARK = flags.DEFINE_string("benchmark", None, "A URI or a file. Default: a small example.")
_OBSERVATION = flags.DEFINE_string("observation", None, "Print this after each action.")
_SEED = flags.DEFINE_integer("seed", None, "For random actions.", 0)


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    with env_flags.make_env(benchmark=_BENCHMARK.value) as env:
        if _OBSERVATION.value:
            env.set_observation_space(_OBSERVATION.value)
        shell = Shell(env, _OBSERVATION.value, _SEED.value)
        if sys.stdin.isatty():
            return converse(shell)
        read_pipe(shell)
    if shell.has_failed:
        raise XlaMlError("some commands failed")
