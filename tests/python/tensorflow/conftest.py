import pytest

from xla_ml.runtime import fallback


@pytest.fixture(autouse=True)
def forget_warnings():
    fallback._warned.clear()


@pytest.fixture
def op_runs(force_plan, monkeypatch):
    """Has an entry for each call that our op ran. The empty plan would leave it to TensorFlow."""
    from xla_ml.tensorflow.running import Executable

    force_plan("no-library-reduce")
    run, runs = Executable.run, []
    monkeypatch.setattr(Executable, "run", lambda self, call: runs.append(1) or run(self, call))
    return runs
