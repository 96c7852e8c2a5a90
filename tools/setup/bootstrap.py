"""Fetches what the build needs: the locked Python packages, Bazel and clang. Needs no root.

    bootstrap.py            set up whatever is missing, then print the toolchain's folder
    bootstrap.py --relock   rewrite requirements.lock from pyproject.toml

This runs before anything is installed, so it uses the standard library alone.
"""

from __future__ import annotations

import fcntl
import hashlib
import os
import platform
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(os.environ.get("XLA_ML_CACHE") or Path.home() / ".cache" / "xla-ml")
INSTALLERS = ["uv==0.13.15", "py-rattler==0.30.0"]
PYTHON_VERSION = (3, 11)
TOOLCHAIN = [
    "bazel==7.7.1",
    # gcc 12 rejects XLA's headers.
    "clangxx_impl_linux-64==19.1.7",
    "gtest==1.14.0",
    "lld==22.1.6",
    # Old headers, so that the binary runs on the system's own libstdc++ and glibc.
    "libstdcxx-devel_linux-64==12.4.0",
    "libgcc-devel_linux-64==12.4.0",
    "libstdcxx-ng",
    "sysroot_linux-64==2.28",
]


def say(message: str) -> None:
    print(f"xla-ml setup: {message}", file=sys.stderr, flush=True)


def run(what: str, *command: str | Path, python_path: Path | None = None) -> None:
    say(f"{what} ...")
    environment = dict(os.environ)
    # uv and rattler bring their own certificates, which a company proxy is not among.
    system_certificates = ssl.get_default_verify_paths().cafile
    if system_certificates:
        environment.setdefault("SSL_CERT_FILE", system_certificates)
    if python_path:
        environment["PYTHONPATH"] = str(python_path)
    words = [str(word) for word in command]
    if subprocess.run(words, env=environment, cwd=ROOT, stdout=sys.stderr).returncode:
        sys.exit(f"xla-ml setup: {what} failed; see above. Run the same command to try again.")


def digest(*parts: str) -> str:
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:12]


def installers() -> Path:
    """Returns a folder that holds uv and py-rattler."""
    folder = CACHE / f"installers-{digest(*INSTALLERS, platform.python_version())}"
    if not (folder / ".complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        python: str | Path = sys.executable
        if subprocess.run([python, "-m", "pip", "--version"], capture_output=True).returncode:
            with_pip = CACHE / "pip"
            if subprocess.run([python, "-m", "venv", with_pip], capture_output=True).returncode:
                sys.exit(
                    "xla-ml setup: this Python has neither pip nor venv. Install one "
                    "(python3-pip or python3-venv on Debian and Ubuntu) and try again."
                )
            python = with_pip / "bin" / "python"
        pip = [python, "-m", "pip", "install", "-qq", "--target", folder]
        run("fetching the installers", *pip, *INSTALLERS)
        (folder / ".complete").touch()
    return folder


def conda_prefix(name: str, specs: list[str]) -> Path:
    prefix = CACHE / f"{name}-{digest(*specs)}"
    if not (prefix / ".complete").exists():
        install: list[str | Path] = [sys.executable, HERE / "conda_install.py", prefix, *specs]
        run(f"fetching the {name} into {prefix}", *install, python_path=installers())
        (prefix / ".complete").touch()
    return prefix


def base_python() -> Path:
    """The locked packages need one Python version; fetch it where the system has another."""
    if sys.version_info[:2] == PYTHON_VERSION:
        return Path(sys.executable)
    version = ".".join(map(str, PYTHON_VERSION))
    return conda_prefix("python", [f"python={version}"]) / "bin" / "python"


def set_up_venv() -> None:
    venv = ROOT / ".venv"
    lock = HERE / "requirements.lock"
    stamp = venv / ".complete"
    wanted = digest(lock.read_text(), (ROOT / "pyproject.toml").read_text(), str(ROOT))
    if stamp.exists() and stamp.read_text() == wanted:
        return
    uv = installers() / "bin" / "uv"
    run("creating .venv", uv, "venv", "-q", "--allow-existing", "--python", base_python(), venv)
    install: list[str | Path] = [uv, "pip", "install", "-q", "--no-deps", "--python", venv]
    run(
        "installing the Python packages (1 GB to fetch)", *install, "--compile-bytecode", "-r", lock
    )
    run("installing xla_ml", *install, "--no-build-isolation", "-e", ROOT)
    stamp.write_text(wanted)


def relock() -> None:
    lock = HERE / "requirements.lock"
    flags = ["-q", "--all-extras", "--no-header", "--no-annotate"]
    uv = installers() / "bin" / "uv"
    run("resolving", uv, "pip", "compile", "pyproject.toml", *flags, "-o", lock)


def main() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        sys.exit(f"xla-ml runs on Linux x86-64 only; this is {sys.platform} {platform.machine()}.")
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "setup.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if sys.argv[1:] == ["--relock"]:
            relock()
            return
        set_up_venv()
        print(conda_prefix("toolchain", TOOLCHAIN))


if __name__ == "__main__":
    main()
