"""The flags of every command that uses the environment."""

from typing import TYPE_CHECKING, Any

from absl import flags

from xla_ml.env import connection
from xla_ml.env.compiler import Compiler
from xla_ml.env.registration import DEFAULT_ENV, ENVIRONMENTS

# It needs Gymnasium, and `connect` does not.
if TYPE_CHECKING:
    from xla_ml.env.environment import XlaEnv

_ENV = flags.DEFINE_enum("env", DEFAULT_ENV, list(ENVIRONMENTS), "Presets observation and reward.")
REWARD = flags.DEFINE_string("reward", None, "In place of that one's reward.")
SERVICE = flags.DEFINE_string("service", None, "HOST:PORT of a service. Its token: $XLA_ML_TOKEN.")
BINARY = flags.DEFINE_string("local_service_binary", None, "Another build of hlo-opt-ml to use.")
_THREADS = flags.DEFINE_integer(
    "threads", None, "That programs run on. Default: all cores.", 1, 256
)
TIMEOUT = flags.DEFINE_float("timeout_secs", 60, "After this, a step has hung.", 1e-3)


flags.mark_flags_as_mutual_exclusive([SERVICE, BINARY])


def connect() -> Compiler:
    return connection.connect(SERVICE.value, binary=BINARY.value, timeout_secs=TIMEOUT.value)


def names_reward() -> bool:
    return bool(REWARD.value or _ENV.present)


def make_env(**options: Any) -> "XlaEnv":
    """`options` go before the flags. A `benchmark` of None is the default one."""
    from xla_ml.env.environment import XlaEnv

    if options.get("benchmark") is None:
        options.pop("benchmark", None)
    observation, reward = ENVIRONMENTS[_ENV.value]
    chosen: dict[str, Any] = {
        "observation_space": observation,
        "reward_space": REWARD.value or reward,
        "service": SERVICE.value,
        "local_service_binary": BINARY.value,
        "threads": _THREADS.value,
        "timeout_secs": TIMEOUT.value,
    }
    return XlaEnv(**{**chosen, **options})
