"""Workers as actors on a Ray cluster. They end with the process that started them."""

import logging
import socket
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any
from urllib.parse import urlsplit

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from xla_ml.errors import XlaMlError
from xla_ml.farm.job_runner import JobRunner

_CONNECT_SECS = 10


class RayCluster:
    is_remote = True

    def __init__(self, address: str, cores: int | None) -> None:
        # A program that uses Ray itself keeps its connection.
        self._connected = not ray.is_initialized()
        if self._connected:
            _connect(address)
        sizes = self._nodes().values()
        self.cores = cores or min(sizes, default=1)
        if self.cores > max(sizes, default=0):
            self.close()
            raise XlaMlError(
                f"no node at {address} has {self.cores} CPUs; add one, or give workers fewer cores"
            )

    def places(self) -> Sequence[tuple[str, int]]:
        return [
            (node, i) for node, size in self._nodes().items() for i in range(size // self.cores)
        ]

    def start(self, place: tuple[str, int]) -> "_Actor":
        return _Actor(place[0], self.cores)

    def close(self) -> None:
        if self._connected:
            ray.shutdown()

    def _nodes(self) -> dict[str, int]:
        sizes = {n["NodeID"]: int(n["Resources"].get("CPU", 0)) for n in ray.nodes() if n["Alive"]}
        return {node: size for node, size in sizes.items() if size}


class _Actor:
    def __init__(self, node: str, cores: int) -> None:
        there = NodeAffinitySchedulingStrategy(node, soft=False)
        self._cores = cores
        self._actor: Any = (
            ray.remote(JobRunner).options(num_cpus=cores, scheduling_strategy=there).remote()
        )

    def open(self) -> Future[Any]:
        return self._actor.open.remote(self._cores).future()

    def work(self, packed: bytes) -> Future[bytes]:
        return self._actor.work.remote(packed).future()

    def kill(self) -> None:
        ray.kill(self._actor)


def _connect(address: str) -> None:
    try:
        if address != "auto":
            # Ray itself would keep trying for many minutes.
            parts = urlsplit(address if "://" in address else f"//{address}")
            if not parts.hostname or not parts.port:
                raise ValueError("it is not HOST:PORT")
            socket.create_connection((parts.hostname, parts.port), _CONNECT_SECS).close()
        ray.init(address, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise XlaMlError(
            f"cannot join a Ray cluster at {address}: {error}; start one with `ray start --head`, "
            "and run this on one of its nodes"
        ) from None
