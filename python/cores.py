"""How many cores this process can keep busy. xla_ml_pass/support/limits.cc counts them alike."""

import functools
import math
import os
from pathlib import Path


def available_cores() -> int:
    """Those that it may run on, or fewer if its container has a quota of processor time."""
    return min([len(os.sched_getaffinity(0)), *_quotas()])


@functools.cache
def _quotas() -> list[int]:
    """Of each control group around this process, in either version of Linux's interface."""
    quotas = []
    for line in _text_of(Path("/proc/self/cgroup")).splitlines():
        _, controllers, name = line.split(":", 2)
        innermost = Path(name.lstrip("/"))
        for group in (innermost, *innermost.parents):
            folder = Path("/sys/fs/cgroup", controllers, group)
            files = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
            match " ".join(_text_of(folder / file) for file in files).split():
                case [quota, period] if quota.isdigit():
                    quotas.append(math.ceil(int(quota) / int(period)))
    return quotas


def _text_of(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if os.access(path, os.R_OK) else ""
