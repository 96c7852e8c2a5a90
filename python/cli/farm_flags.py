"""--ray_address and --worker_cores."""

from absl import flags

from xla_ml.farm import Farm, open_farm

_ADDRESS = flags.DEFINE_string(
    "ray_address", None, "Measure on this Ray cluster: HOST:PORT or auto."
)
_CORES = flags.DEFINE_integer(
    "worker_cores", None, "Split each machine among measuring workers of so many cores.", 1
)


def are_given() -> bool:
    return bool(_ADDRESS.value or _CORES.value)


def farm(timeout_secs: float = 60, size: int | None = None) -> Farm:
    return open_farm(_ADDRESS.value, _CORES.value, timeout_secs, size)
