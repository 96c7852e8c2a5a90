"""The environments beside `.venv`: other versions of JAX, the applications' libraries, and peers.

    environments.py NAME COMMAND...   fetch that one if it is missing, and run the command in it
    environments.py --relock          rewrite their lock files from the packages below

They stay in the cache, and borrow xla_ml and TensorFlow from the checkout. Run `make build` first.
"""

from __future__ import annotations

import fcntl
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from bootstrap import (
    CACHE,
    HERE,
    PYTHON_VERSION,
    ROOT,
    base_python,
    conda_prefix,
    digest,
    installers,
    run,
)


@dataclass(frozen=True)
class Environment:
    jax: str
    python: tuple[int, int] = PYTHON_VERSION
    libraries: str = ""


ENVIRONMENTS = {
    "jax-oldest": Environment("0.10.0"),
    "jax-newest": Environment("0.12.2", (3, 15)),
    # They need a newer NumPy than tf-agents can run with, and jax-cosmo needs `pkg_resources`.
    "applications": Environment(
        "0.10.2",
        libraries="blackjax diffrax distrax dm-haiku dm-pix dynamax dynamiqs e3nn-jax equinox "
        "evosax exponax flax flowjax gpjax gymnax interpax jax-cfd jax-cosmo jax-md jaxley jaxlie "
        "jaxopt jaxwt jraph lineax mctx mujoco-mjx numpyro optax optimistix ott-jax quadax rlax "
        "setuptools<81 tinygp",
    ),
    "peers": Environment("0.10.2", libraries="iree-base-compiler iree-base-runtime numba torch"),
}
OTHER_PACKAGES = ["absl-py", "grpcio", "gymnasium", "hypothesis", "platformdirs", "pytest", "rich"]
COMMAND = """#!/bin/sh
exec "$(dirname "$0")/python" -P -c \\
  'import sys; from xla_ml.cli.main import main; sys.exit(main())' "$@"
"""


def lock_of(name: str) -> Path:
    return HERE / f"{name}.lock"


def python_of(version: tuple[int, int]) -> Path:
    if version == PYTHON_VERSION:
        return base_python()
    return conda_prefix("python", ["python={}.{}".format(*version)]) / "bin" / "python"


def relock(name: str) -> None:
    chosen, wanted = ENVIRONMENTS[name], CACHE / f"{name}.in"
    jax = f"jax=={chosen.jax}", f"jaxlib=={chosen.jax}"
    wanted.write_text("\n".join([*jax, *OTHER_PACKAGES, *chosen.libraries.split()]))
    flags = ["-q", "--no-config", "--no-header", "--no-annotate", "--python-version"]
    uv = installers() / "bin" / "uv"
    version = ".".join(map(str, chosen.python))
    run("resolving", uv, "pip", "compile", wanted, *flags, version, "-o", lock_of(name))


def environment(name: str) -> Path:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "setup.lock", "w") as setting_up:
        fcntl.flock(setting_up, fcntl.LOCK_EX)
        python, lock = python_of(ENVIRONMENTS[name].python), lock_of(name)
        venv = CACHE / f"{name}-{digest(lock.read_text(), str(python), COMMAND)}"
        if not (venv / ".complete").exists():
            uv = installers() / "bin" / "uv"
            run(f"creating {venv}", uv, "venv", "-q", "--allow-existing", "--python", python, venv)
            flags = ["-q", "--no-config", "--no-deps", "--compile-bytecode"]
            run(f"installing {name}", uv, "pip", "install", *flags, "--python", venv, "-r", lock)
            (venv / "bin" / "xla-ml").write_text(COMMAND)
            (venv / "bin" / "xla-ml").chmod(0o755)
            (venv / ".complete").touch()
    return venv


def borrowed() -> Path:
    """A folder for PYTHONPATH. Only TensorFlow's libraries are used, and they suit any Python."""
    folder = ROOT / ".venv" / "borrowed"
    folder.mkdir(exist_ok=True)
    wanted = {"xla_ml": ROOT / "python"}
    for pattern in ("tensorflow", "tensorflow-*.dist-info"):
        wanted.update({p.name: p for p in ROOT.glob(f".venv/lib/*/site-packages/{pattern}")})
    # A link that is right stays, since another command may be running through it.
    for link in folder.iterdir():
        if link.readlink() == wanted.get(link.name):
            del wanted[link.name]
        else:
            link.unlink()
    for name, path in wanted.items():
        (folder / name).symlink_to(path)
    return folder


def variables_of(name: str) -> dict[str, str]:
    """Those of a process that runs in that environment."""
    path = os.pathsep.join([str(environment(name) / "bin"), os.environ["PATH"]])
    return {**os.environ, "PATH": path, "PYTHONPATH": str(borrowed())}


def main() -> None:
    name, *command = sys.argv[1:] or [""]
    if name == "--relock":
        for name in ENVIRONMENTS:
            relock(name)
    elif name in ENVIRONMENTS and command:
        os.execvpe(command[0], command, variables_of(name))
    else:
        sys.exit(f"{__doc__}\nThe names are {', '.join(ENVIRONMENTS)}.")


if __name__ == "__main__":
    main()
