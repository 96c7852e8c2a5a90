"""Runs `xla-ml` in forks of a process that has the trainer imported, which takes ten seconds."""

import multiprocessing
import os
import resource
import sys
import tempfile
from pathlib import Path
from subprocess import CompletedProcess

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["xla_ml.trainer.pipeline"])


def xla_ml_forked(*arguments, status=0, cwd=".", most_file_bytes=None):
    words = list(map(str, arguments))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [Path(folder) / name for name in ("stdout", "stderr")]
        child = _FORKS.Process(
            target=_run,
            args=(words, dict(os.environ), outputs, os.path.abspath(cwd), most_file_bytes),
        )
        child.start()
        child.join(900)
        child.kill()
        done = CompletedProcess(words, child.exitcode, *(path.read_text() for path in outputs))
    assert done.returncode == status, done.stderr
    return done


def _run(words, environment, outputs, cwd, most_file_bytes):
    from xla_ml.cli.main import run

    os.environ.update(environment)
    os.chdir(cwd)
    if most_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (most_file_bytes, most_file_bytes))
    for descriptor, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), descriptor)
    sys.exit(run(words))
