import pytest
from hypothesis import HealthCheck, settings

from xla_ml.compiler.worker import Worker

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def worker():
    with Worker() as shared:
        yield shared


@pytest.fixture
def save(tmp_path):
    """Writes text or bytes to a file, and returns its path."""

    def write(contents, name="module.hlo"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents if isinstance(contents, bytes) else contents.encode())
        return path

    return write
