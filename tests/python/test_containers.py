"""A container's limits count, and not its host's. Each test mounts control groups of its own."""

import json
import os
import subprocess
import sys

import pytest
from helpers import HLO_OPT_ML, SQUARES

UNSHARE = ["unshare", "--map-root-user", "--mount"]
pytestmark = pytest.mark.skipif(
    subprocess.run([*UNSHARE, "true"], capture_output=True).returncode != 0,
    reason="this user may not make a mount namespace",
)

MOUNT = 'mount --bind "$1" /sys/fs/cgroup && mount --bind "$2" /proc/$$/cgroup'
CORES = len(os.sched_getaffinity(0))
V1 = "4:memory:/pod/app\n3:cpu,cpuacct:/pod/app\n1:name=systemd:/\n"
V2 = "0::/pod/app\n"


@pytest.fixture
def contained(save, tmp_path):
    def run(memberships, files, *command, stdin=""):
        for name, text in files.items():
            save(text, f"groups/{name}")
        script = ["sh", "-c", f'{MOUNT} && shift 2 && exec "$@"', "sh"]
        mounted = [tmp_path / "groups", save(memberships, "memberships")]
        return subprocess.run(
            [*UNSHARE, *script, *mounted, *command], input=stdin, capture_output=True, text=True
        )

    return run


@pytest.mark.parametrize(
    ("memberships", "files", "cores"),
    [
        (V2, {"pod/app/cpu.max": "max 100000\n", "pod/cpu.max": "50000 100000\n"}, 1),
        ("0::/\n", {"cpu.max": "100000 100000\n"}, 1),
        (V2, {"pod/app/cpu.max": "150000 100000\n"}, min(CORES, 2)),
        (V2, {"pod/app/cpu.max": "max 100000\n"}, CORES),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "900\n", "cpu,cpuacct/cpu.cfs_period_us": "1000"}, 1),
        (V1, {"cpu,cpuacct/cpu.cfs_quota_us": "-1\n", "cpu,cpuacct/cpu.cfs_period_us": "9"}, CORES),
    ],
)
def test_python_and_the_compiler_count_the_same_cores(contained, memberships, files, cores):
    count = "from xla_ml.cores import available_cores; print(available_cores())"
    assert contained(memberships, files, sys.executable, "-c", count).stdout == f"{cores}\n"
    done = contained(memberships, files, HLO_OPT_ML, "--serve", stdin='{"op": "Describe"}\n')
    assert json.loads(done.stdout)["cores"] == cores


@pytest.mark.parametrize(
    ("memberships", "file"), [(V2, "pod/memory.max"), (V1, "memory/pod/app/memory.limit_in_bytes")]
)
def test_a_run_may_take_half_of_the_containers_memory(contained, memberships, file):
    hlo, files = SQUARES.replace("f32[64]", "f32[90000000]"), {file: f"{600 << 20}\n"}
    done = contained(memberships, files, HLO_OPT_ML, "--validate", "-", stdin=hlo)
    assert "the limit of 300 MiB" in done.stderr
