"""Serves compilers. Each client gets a process of its own, so that its crash or hang is its own."""

import hmac
import ipaddress
import json
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import grpc

from xla_ml.compiler.codec import encode
from xla_ml.env import service_protocol as protocol
from xla_ml.env.local import LocalCompiler
from xla_ml.errors import CompilerError, CompilerTimeout, XlaMlError

_MOST_THREADS = 256


@dataclass(frozen=True)
class Limits:
    max_message_mb: int = 64
    # Over all clients.
    max_sessions: int = 256
    max_clients: int = 32
    timeout_secs: float = 60


class Service:
    """Listens from when it is made. Port 0 takes any that is free."""

    def __init__(
        self,
        port: int = 0,
        host: str = "127.0.0.1",
        token: str | None = None,
        limits: Limits | None = None,
        binary: str | Path | None = None,
    ) -> None:
        if not token and not _is_loopback(host):
            raise XlaMlError(
                f"anyone who reaches {host} could run programs here; set XLA_ML_TOKEN to a secret, "
                "and give clients the same"
            )
        self._token, self._limits, self._binary = token, limits or Limits(), binary
        # A bad binary should fail here, and not for each client.
        LocalCompiler(binary=binary).close()
        self._places = threading.BoundedSemaphore(self._limits.max_sessions)
        handler = grpc.stream_stream_rpc_method_handler(self._connect)
        self._server = grpc.server(
            ThreadPoolExecutor(self._limits.max_clients),
            [grpc.method_handlers_generic_handler(protocol.SERVICE, {protocol.METHOD: handler})],
            options=[
                *protocol.KEEPALIVE,
                ("grpc.max_receive_message_length", self._limits.max_message_mb << 20),
                ("grpc.so_reuseport", 0),
            ],
            maximum_concurrent_rpcs=self._limits.max_clients,
        )
        host = f"[{host}]" if ":" in host else host
        try:
            self.address = f"{host}:{self._server.add_insecure_port(f'{host}:{port}')}"
        except RuntimeError:
            raise XlaMlError(f"cannot listen on {host}:{port}; choose another port") from None
        self._server.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop(None).wait()

    def wait(self) -> None:
        self._server.wait_for_termination()

    def _connect(self, requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
        given = str(dict(context.invocation_metadata()).get(protocol.AUTHORIZATION, ""))
        if self._token and not hmac.compare_digest(
            given.encode(), f"Bearer {self._token}".encode()
        ):
            context.abort(grpc.StatusCode.UNAUTHENTICATED, "the token is missing or wrong")
        client = _Client(LocalCompiler(self._limits.timeout_secs, self._binary), self._places)
        try:
            for request in requests:
                yield encode(client.answer(request))
        finally:
            client.close()


class _Client:
    """Only the fields named here reach the compiler, so no request can name a file."""

    def __init__(self, compiler: LocalCompiler, places: threading.BoundedSemaphore) -> None:
        self._compiler, self._places = compiler, places
        self._sessions: set[int] = set()

    def answer(self, message: bytes) -> dict[str, Any]:
        try:
            return self._handle(json.loads(message))
        except (XlaMlError, OSError) as error:
            return {
                "error": str(error),
                "ends_episode": isinstance(error, CompilerError),
                "timed_out": isinstance(error, CompilerTimeout),
            }
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            MemoryError,
        ) as error:
            return {"error": f"the request is ill-formed ({type(error).__name__}: {error})"}

    def close(self) -> None:
        self._compiler.close()
        if self._sessions:
            self._places.release(len(self._sessions))

    def _handle(self, request: dict[str, Any]) -> dict[str, Any]:
        compiler, call = self._compiler, request["call"]
        if call == "version":
            return {"version": protocol.PROTOCOL_VERSION}
        if call == "spaces":
            return vars(compiler.spaces())
        if call == "features":
            return compiler.features(
                protocol.decode_benchmark(request), bool(request.get("embeddings"))
            )
        if call == "add_benchmark":
            if not 1 <= (threads := int(request["threads"])) <= _MOST_THREADS:
                raise XlaMlError(f"threads must be from 1 to {_MOST_THREADS}")
            compiler.add_benchmark(protocol.decode_benchmark(request), threads)
            return {}
        if call in ("start", "fork"):
            return self._open(request)
        if call == "step":
            names = _names(request["actions"]), _names(request["observations"])
            return vars(compiler.step(int(request["session"]), *names, bool(request.get("force"))))
        if call != "end":
            raise XlaMlError(f"unknown call {call!r}")
        if (session := int(request["session"])) in self._sessions:
            self._sessions.remove(session)
            self._places.release()
            compiler.end(session)
        return {}

    def _open(self, request: dict[str, Any]) -> dict[str, Any]:
        if not self._places.acquire(blocking=False):
            raise XlaMlError(
                "the service has as many sessions as it allows; close some environments, or raise "
                "its --max_sessions"
            )
        try:
            if request["call"] == "start":
                session, stepped = self._compiler.start(_names(request["observations"]))
                reply = vars(stepped)
            else:
                session, reply = self._compiler.fork(int(request["session"])), {}
        except BaseException:
            self._places.release()
            raise
        self._sessions.add(session)
        return {**reply, "session": session}


def _names(value: Any) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(name, str) for name in value):
        raise TypeError("expected a list of names")
    return value


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
