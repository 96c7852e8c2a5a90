"""xla-ml service [--ls_env | --run_on_port=PORT]

Prints the environment's datasets, and its observation, reward and action spaces. With
--run_on_port it serves compilers instead, until Ctrl-C. Off loopback it needs $XLA_ML_TOKEN.
"""

import os
import signal

from absl import flags

from xla_ml.cli import env_flags
from xla_ml.cli.main import reject_arguments
from xla_ml.env import tables
from xla_ml.env.connection import TOKEN_VARIABLE
from xla_ml.env.service_server import Limits, Service

_LS_ENV = flags.DEFINE_bool("ls_env", False, "List the environments.")
_PORT = flags.DEFINE_integer("run_on_port", None, "Serve here. 0 takes any free port.", 0, 65535)
_HOST = flags.DEFINE_string("host", "127.0.0.1", "The address to listen on.")
_MESSAGE_MB = flags.DEFINE_integer(
    "max_message_mb", Limits.max_message_mb, "Of a request.", 1, 2000
)
_SESSIONS = flags.DEFINE_integer("max_sessions", Limits.max_sessions, "Of all clients.", 1)
_CLIENTS = flags.DEFINE_integer("max_clients", Limits.max_clients, "Each has a process.", 1)


def _serve(port: int) -> None:
    if env_flags.SERVICE.value:
        raise flags.Error("give --service or --run_on_port, not both")
    limits = Limits(_MESSAGE_MB.value, _SESSIONS.value, _CLIENTS.value, env_flags.TIMEOUT.value)
    token, binary = os.environ.get(TOKEN_VARIABLE), env_flags.BINARY.value
    # So that clients' files are removed when a supervisor stops it.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Service(port, _HOST.value, token, limits, binary) as service:
        print(f"Listening on {service.address}", flush=True)
        try:
            service.wait()
        except KeyboardInterrupt:
            return


def main(arguments: list[str]) -> None:
    reject_arguments(arguments)
    if _LS_ENV.value:
        tables.print_environments()
    elif _PORT.value is not None:
        _serve(_PORT.value)
    else:
        with env_flags.make_env() as env:
            print(f"{env.xla_version}\n")
            tables.print_datasets()
            tables.print_observations(env)
            tables.print_rewards(env)
            tables.print_actions(env)
