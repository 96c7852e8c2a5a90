"""kill -9 and a full disk."""

import json
import os
import signal
import subprocess
import threading
import uuid

import pytest
from forked import xla_ml_forked
from helpers import (
    SQUARES,
    XLA_ML,
    counting,
    make_corpus,
    processes_with,
    wait_until,
    xla_ml,
)

from xla_ml.compiler.worker import Worker
from xla_ml.measure.store import Store


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    modules = {f"family{number}": counting(1000 + number) for number in range(3)}
    return make_corpus(tmp_path_factory.mktemp("corpus"), modules)


def measured(path):
    if not path.exists():
        return 0
    with Store(path) as store:
        return store.targets().total()


def kill_when(is_due, *arguments, least_children=1):
    mark = uuid.uuid4().hex
    run = subprocess.Popen([XLA_ML, *arguments], env={**os.environ, "MARK": mark})
    try:
        wait_until(lambda: is_due() and len(processes_with(mark)) > least_children)
    finally:
        run.kill()
    assert run.wait() == -signal.SIGKILL
    wait_until(lambda: not processes_with(mark), secs=20)


def test_a_killed_tuner_keeps_its_measurements_until_it_ends(save, tmp_path):
    kept = tmp_path / "plan.json.unfinished"
    command = "tune", save(counting()), f"--plan_output={tmp_path}/plan.json"
    kill_when(lambda: measured(kept) >= 2, *command, "--budget=600")
    assert measured(kept) >= 2
    xla_ml(*command, "--budget=1")
    assert not kept.exists() and json.loads((tmp_path / "plan.json").read_text())["version"]


def test_tuning_a_corpus_goes_on_after_a_kill(corpus, tmp_path):
    command = "tune", corpus, "--budget=1", "--worker_cores=1", f"--plan_output={tmp_path}/plans"
    kill_when(lambda: any(tmp_path.glob("plans/*/m.json")), *command, least_children=3)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("plans/*/m.json")}
    assert "3 plans" in xla_ml(*command).stdout
    assert before == {path: path.stat().st_mtime_ns for path in before}


def test_a_script_ends_with_the_command_that_runs_it(save, tmp_path):
    script = save(f"open({str(tmp_path / 'began')!r}, 'w')\nimport time\ntime.sleep(600)", "s.py")
    kill_when((tmp_path / "began").exists, "corpus", "run", script, f"--output_dir={tmp_path}/c")


def test_training_goes_on_after_a_kill_and_a_full_disk(corpus, tmp_path):
    bindings = ["Schedule.rounds=0", "Teacher.most_programs=2", "clone.steps=5"]
    command = ["train", f"--data_path={corpus}", f"--root_dir={tmp_path}"]
    command += [f"--gin_bindings={b}" for b in [*bindings, "Schedule.one_thread_every=0"]]
    kill_when(lambda: measured(tmp_path / "measurements.sqlite") >= 2, *command)
    # A limit on the size of files stands in for the disk.
    stopped = xla_ml_forked(*command, status=1, most_file_bytes=2_000).stderr
    assert "make room" in stopped and "Traceback" not in stopped, stopped
    done = xla_ml_forked(*command)
    assert "is the best" in done.stdout and "Leaving out" not in done.stderr


def test_a_compiler_that_is_killed_does_not_fail_its_request(save, monkeypatch):
    monkeypatch.setenv("MARK", mark := uuid.uuid4().hex)
    killer = threading.Thread(
        target=lambda: os.kill(wait_until(lambda: processes_with(mark))[0], signal.SIGKILL)
    )
    with Worker() as worker:
        killer.start()
        assert worker.inspect(save(SQUARES)).instructions == 4
        killer.join()
        assert worker.inspect(save(SQUARES)).instructions == 4
        assert worker._process.generation == 2
