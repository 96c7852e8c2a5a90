"""A compiler that is a service."""

import json
import queue
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import grpc

from xla_ml.compiler.codec import decode, encode
from xla_ml.compiler.messages import Spaces, Stepped
from xla_ml.env import service_protocol as protocol
from xla_ml.env.benchmarks import Benchmark
from xla_ml.errors import CompilerError, CompilerTimeout, XlaMlError

_CONNECT_SECS = 20
_ADVICE = {
    grpc.StatusCode.UNAVAILABLE: "check the address, and that `xla-ml service` runs there",
    grpc.StatusCode.UNAUTHENTICATED: "set XLA_ML_TOKEN to the service's token",
    grpc.StatusCode.RESOURCE_EXHAUSTED: "see the service's --max_message_mb and --max_clients",
}


class RemoteCompiler:
    """If the connection breaks, so do its sessions, and the next request makes a new one."""

    def __init__(self, address: str, token: str | None, timeout_secs: float) -> None:
        if token and not (token.isascii() and token.isprintable()):
            raise XlaMlError("a token must be printable ASCII")
        options = [*protocol.KEEPALIVE, ("grpc.max_receive_message_length", -1)]
        options += [("grpc.enable_http_proxy", 0), ("grpc.max_reconnect_backoff_ms", 1000)]
        self._address, self._timeout_secs = address, timeout_secs
        self._channel = grpc.insecure_channel(address, options)
        self._metadata = [(protocol.AUTHORIZATION, f"Bearer {token}")] if token else []
        self._lock = threading.RLock()
        self._stream: _Stream | None = None
        self._benchmark: dict[str, Any] | None = None
        # Ours for the service's numbers, which start again with each connection.
        self._sessions: dict[int, int] = {}
        self._sessions_made = 0

    def spaces(self) -> Spaces:
        return decode(Spaces, self._ask("spaces"))

    def features(self, benchmark: Benchmark, embeddings: bool = False) -> dict[str, Any]:
        return self._ask("features", **protocol.encode_benchmark(benchmark), embeddings=embeddings)

    def add_benchmark(self, benchmark: Benchmark, threads: int) -> None:
        with self._lock:
            self._benchmark, request = None, protocol.encode_benchmark(benchmark)
            self._ask("add_benchmark", **request, threads=threads)
            self._benchmark = {**request, "threads": threads}

    def start(self, observations: Sequence[str]) -> tuple[int, Stepped]:
        with self._lock:
            reply = self._ask("start", observations=observations)
            return self._keep(reply), decode(Stepped, reply)

    def step(
        self, session: int, actions: Sequence[str], observations: Sequence[str], force: bool
    ) -> Stepped:
        request = {"actions": actions, "observations": observations, "force": force}
        with self._lock:
            return decode(Stepped, self._ask("step", session=self._theirs(session), **request))

    def fork(self, session: int) -> int:
        with self._lock:
            return self._keep(self._ask("fork", session=self._theirs(session)))

    def end(self, session: int) -> None:
        with self._lock:
            if session in self._sessions:
                try:
                    self._ask("end", session=self._sessions.pop(session))
                except CompilerError:
                    return

    def close(self) -> None:
        with self._lock:
            self._hang_up()
            self._channel.close()

    def _keep(self, reply: dict[str, Any]) -> int:
        self._sessions_made += 1
        self._sessions[self._sessions_made] = reply["session"]
        return self._sessions_made

    def _theirs(self, session: int) -> int:
        if session not in self._sessions:
            raise CompilerError(f"the connection to {self._address} broke during this episode")
        return self._sessions[session]

    def _ask(self, call: str, **fields: Any) -> dict[str, Any]:
        with self._lock:
            try:
                stream = self._stream or self._connect()
                # A step can replay its session first.
                reply = stream.ask({"call": call, **fields}, 3 * self._timeout_secs)
            except BaseException as error:
                self._hang_up()
                if isinstance(error, grpc.RpcError):
                    advice = _ADVICE.get(error.code(), "try again")
                    raise CompilerError(f"{self._address}: {error.details()}; {advice}") from None
                raise
        if reply.get("timed_out"):
            raise CompilerTimeout(reply["error"])
        if "error" in reply:
            raise (CompilerError if reply.get("ends_episode") else XlaMlError)(reply["error"])
        return reply

    def _connect(self) -> "_Stream":
        stream = self._stream = _Stream(self._channel, self._metadata)
        version = stream.ask({"call": "version"}, _CONNECT_SECS).get("version")
        if version != protocol.PROTOCOL_VERSION:
            raise XlaMlError(
                f"{self._address} speaks version {version}, and this release "
                f"{protocol.PROTOCOL_VERSION}; upgrade the older one"
            )
        if self._benchmark:
            stream.ask({"call": "add_benchmark", **self._benchmark}, self._timeout_secs)
        return stream

    def _hang_up(self) -> None:
        if self._stream:
            self._stream.close()
        self._stream = None
        self._sessions.clear()


class _Stream:
    def __init__(self, channel: grpc.Channel, metadata: list[tuple[str, str]]) -> None:
        self._requests: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._replies: queue.SimpleQueue[bytes | Exception] = queue.SimpleQueue()
        method = channel.stream_stream(f"/{protocol.SERVICE}/{protocol.METHOD}")
        self._call = method(iter(self._requests.get, None), metadata=metadata)
        # gRPC has a deadline only for the whole stream, so a thread waits in our place.
        threading.Thread(target=self._receive, args=[self._call], daemon=True).start()

    def ask(self, request: dict[str, Any], timeout_secs: float) -> dict[str, Any]:
        self._requests.put(encode(request))
        try:
            reply = self._replies.get(timeout=timeout_secs)
        except queue.Empty:
            raise CompilerTimeout(f"the service gave no answer in {timeout_secs:g} s") from None
        if isinstance(reply, Exception):
            raise reply
        return json.loads(reply)

    def close(self) -> None:
        self._requests.put(None)
        self._call.cancel()

    def _receive(self, replies: Iterator[bytes]) -> None:
        try:
            for reply in replies:
                self._replies.put(reply)
            self._replies.put(CompilerError("the service hung up"))
        except grpc.RpcError as error:
            self._replies.put(error)
