"""other_jax.py [PYTEST ARGUMENTS]: runs the JAX tests on the oldest and the newest JAX at once."""

import subprocess
import sys

from bootstrap import ROOT
from environments import ENVIRONMENTS, variables_of

TESTS = ["tests/python/jax", "-m", "not slow"]


def main() -> None:
    pytest = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *(sys.argv[1:] or TESTS)]
    variables = {name: variables_of(name) for name in ("jax-oldest", "jax-newest")}
    runs = {
        name: subprocess.Popen(pytest, cwd=ROOT, env=own, stdout=subprocess.PIPE)
        for name, own in variables.items()
    }
    for name, process in runs.items():
        print(f"JAX {ENVIRONMENTS[name].jax}:\n{process.communicate()[0].decode()}", flush=True)
    sys.exit(any(process.returncode for process in runs.values()))


if __name__ == "__main__":
    main()
