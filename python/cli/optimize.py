"""xla-ml optimize [flags] SCRIPT.py [its arguments]

Runs a Python script, unchanged, with every program that JAX compiles for it going through xla-ml.
Flags before the script are ours, and all after it are the script's. The exit status is its own.
"""

import os

from absl import flags

from xla_ml import launcher
from xla_ml.compiler.policies import OBJECTIVES
from xla_ml.runtime.request import Request

_OBJECTIVE = flags.DEFINE_enum("objective", "runtime", OBJECTIVES, "Which shipped policy decides.")
_POLICY = flags.DEFINE_string("policy_path", None, "The folder of a policy to decide instead.")
_TUNE = flags.DEFINE_float("tune", 0, "Seconds to search, for each program of some size.", 0, 1e7)
_VALIDATE = flags.DEFINE_bool("validate", False, "Check each plan on its first call's arguments.")


def main(arguments: list[str]) -> None:
    if not arguments:
        raise flags.Error("expected a Python script")
    request = Request.checked(_OBJECTIVE.value, _POLICY.value, _TUNE.value, _VALIDATE.value)
    command = launcher.command("optimize_all", [str(request)], arguments)
    os.execv(command[0], command)
