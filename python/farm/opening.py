"""Chooses a farm."""

from xla_ml.extras import naming_extras
from xla_ml.farm.base import Farm


def open_farm(
    ray_address: str | None = None,
    worker_cores: int | None = None,
    timeout_secs: float = 60,
    size: int | None = None,
) -> Farm:
    """Each machine has one worker, or as many as have `worker_cores` each. `size` is Farm's."""
    if not ray_address and not worker_cores:
        return Farm(size, timeout_secs)
    from xla_ml.farm.dispatch import SpreadFarm

    if ray_address:
        with naming_extras("a Ray address"):
            from xla_ml.farm.on_ray import RayCluster
        return SpreadFarm(RayCluster(ray_address, worker_cores), size, timeout_secs)
    from xla_ml.farm.local import ThisMachine

    return SpreadFarm(ThisMachine(worker_cores or 1), size, timeout_secs)
