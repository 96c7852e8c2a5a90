"""xla-ml COMMAND [flags]"""

import importlib
import io
import itertools
import os
import sys
from pathlib import Path

from absl import flags

from xla_ml.errors import XlaMlError, is_full_disk
from xla_ml.extras import naming_extras

COMMANDS = {
    "optimize": "run a script, unchanged, with its programs optimised",
    "tune": "search for the best plan for one module, within a budget of time",
    "corpus": "make, extend or combine corpora",
    "trace": "collect traces, of a policy or of the plans that a search finds",
    "vocab": "compute the features' quantiles from traces",
    "sites": "time each choice at the costliest sites of a corpus, for training",
    "train": "train a policy, by a contextual bandit, cloning, PPO, DQN or evolution",
    "hyperparameters": "search over gin's parameters with Optuna, and write the best config",
    "cost-model": "train a model of run time on measurements",
    "effort": "train the model of how much effort each program of a script is worth",
    "rules": "learn, prove and list the local rewrites that `combine` applies",
    "embeddings": "learn vectors for opcodes, types and operands from a corpus",
    "importance": "show which features decide a policy's choices, by SHAP values",
    "export": "take the best policy out of a run, or export its measurements",
    "evaluate": "measure a policy beside stock XLA, the fixed plan and the tuner",
    "features": "print the feature record of a module, or of each in a folder",
    "report": "write an HTML page of what each step of a plan does to a module",
    "shell": "explore the environment by hand",
    "service": "list the environment's spaces and datasets, or serve it over gRPC",
    "random-search": "search the environment at random, in parallel",
    "replay": "show the reward of each action of a search's best sequence",
    "validate": "replay states, and check their rewards and their programs' results",
    "q-learning": "train a tabular agent in the environment, or use a saved one",
}


def run(arguments: list[str]) -> int:
    """Returns the exit status: 0 done, 1 failed, 2 wrong usage."""
    if not arguments or arguments[0] not in COMMANDS:
        wants_help = arguments[:1] in (["-h"], ["--help"])
        listing = "".join(f"  {name:17}{text}\n" for name, text in COMMANDS.items())
        stream = sys.stdout if wants_help else sys.stderr
        print(f"usage: {__doc__}\n\n{listing}\nxla-ml COMMAND --help lists its flags.", file=stream)
        return 0 if wants_help else 2
    name = arguments[0]
    try:
        with naming_extras("it"):
            _run_command(name, arguments)
    except flags.Error as error:
        print(f"xla-ml {name}: {error}\nxla-ml {name} --help lists the flags.", file=sys.stderr)
        return 2
    except Exception as error:
        # TensorFlow has its own errors for it.
        if is_full_disk(error):
            print(f"xla-ml {name}: {error}; make room, and run this again", file=sys.stderr)
        elif isinstance(error, XlaMlError | OSError):
            print(f"xla-ml {name}: {error}", file=sys.stderr)
        else:
            raise
        return 1
    except KeyboardInterrupt:
        print(f"xla-ml {name}: interrupted", file=sys.stderr)
        return 130
    return 0


def _run_command(name: str, arguments: list[str]) -> None:
    command = importlib.import_module(f"xla_ml.cli.{name.replace('-', '_')}")
    # All that follows a user's script, or "--", is not for us.
    runs_script = name == "optimize"
    ours = itertools.takewhile(
        lambda word: word != "--" and (word.startswith("-") or not runs_script), arguments[1:]
    )
    if {"-h", "--help"} & set(ours):
        print(command.__doc__)
        for module in (
            command,
            *(sys.modules.get(f"xla_ml.cli.{n}_flags") for n in ("gin", "env", "farm")),
        ):
            if module:
                print(flags.FLAGS.module_help(module).strip().partition("\n")[2])
        return
    if not runs_script:
        # Nothing here uses an accelerator, and looking for one is slow and noisy.
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
        if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
            sys.stdout.reconfigure(errors="backslashreplace")
    flags.FLAGS.set_gnu_getopt(not runs_script)
    command.main(flags.FLAGS(arguments)[1:])


def main(*command: str) -> None:
    sys.exit(run([*command, *sys.argv[1:]]))


def optional_path(flag: flags.FlagHolder[str | None]) -> Path | None:
    return Path(flag.value) if flag.value else None


def reject_arguments(arguments: list[str]) -> None:
    if arguments:
        raise flags.Error(f"unexpected argument {arguments[0]!r}")
