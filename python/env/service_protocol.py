"""What a client and the service say to each other.

The service has one method, a stream each way, and a client's sessions last as long as its stream.
Each message is a JSON object, and each request gets one reply.

    call           request                                   reply
    version                                                  version
    spaces                                                   actions, observations, ...
    features       uri, extension, module, arguments         the feature record
                   and perhaps embeddings
    add_benchmark  the first four, and threads
    start          observations                              session, and as for step
    step           session, actions, observations, force     had_effect, taken, observations,
                                                             without_site
    fork           session                                   session
    end            session

`module` is base64, and `arguments` maps each array's number to the base64 of its .npy file. A
failure's reply has `error`, `ends_episode` if it was the compiler's, and `timed_out` if the
compiler took too long.
"""

import base64
import io
from typing import Any

import numpy as np

from xla_ml.compiler.arguments import stored_form
from xla_ml.env.benchmarks import FORMATS, Benchmark

PROTOCOL_VERSION = 1
SERVICE = "xla_ml.CompilerService"
METHOD = "Connect"
# The metadata key for "Bearer TOKEN".
AUTHORIZATION = "authorization"

# Pings find a peer that has gone without closing its connection.
KEEPALIVE = [
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 10_000),
]


def encode_benchmark(benchmark: Benchmark) -> dict[str, Any]:
    arguments = {}
    for number, array in benchmark.arguments.items():
        file = io.BytesIO()
        np.save(file, stored_form(array), allow_pickle=False)
        arguments[number] = base64.b64encode(file.getvalue()).decode()
    return {
        "uri": benchmark.uri,
        "extension": benchmark.extension,
        "module": base64.b64encode(benchmark.contents).decode(),
        "arguments": arguments,
    }


def decode_benchmark(request: dict[str, Any]) -> Benchmark:
    """Its URI is only a name for messages. Raises ValueError if the request is ill-formed."""
    if request["extension"] not in FORMATS:
        raise ValueError(f"the extension must be one of {', '.join(FORMATS)}")
    arguments = {
        int(number): np.lib.format.read_array(io.BytesIO(base64.b64decode(text)))
        for number, text in request["arguments"].items()
    }
    contents = base64.b64decode(request["module"])
    return Benchmark(str(request["uri"]), contents, request["extension"], arguments)
