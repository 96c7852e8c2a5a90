"""The gRPC service, on loopback: its limits, its token, and clients that come and go."""

import json
import os
import subprocess
import sys
import time

import grpc
import numpy as np
import pytest
from helpers import FAULTY, SQUARES, XLA_ML, xla_ml

from xla_ml.compiler.codec import encode
from xla_ml.env import service_protocol as protocol
from xla_ml.env.benchmarks import Benchmark
from xla_ml.env.environment import XlaEnv
from xla_ml.env.service_server import Limits, Service
from xla_ml.errors import CompilerError, XlaMlError


def test_the_command_serves_and_the_tools_use_it(monkeypatch):
    monkeypatch.setenv("XLA_ML_TOKEN", "secret")
    with subprocess.Popen([XLA_ML, "service", "--run_on_port=0"], stdout=subprocess.PIPE) as server:
        try:
            address = server.stdout.readline().decode().split()[-1]
            assert address.startswith("127.0.0.1:")
            tables = xla_ml("service", f"--service={address}").stdout
            for name in "benchmark://builtin-test-v0", "peak_memory", "runtime_stock", "one-kernel":
                assert name in tables
            with pytest.raises(XlaMlError, match="token is missing or wrong"):
                XlaEnv(service=address, token="guess")
        finally:
            server.terminate()
    assert server.returncode == 0
    assert "check the address" in xla_ml("shell", f"--service={address}", status=1).stderr
    assert "xla-runtime-v0" in xla_ml("service", "--ls_env").stdout


def test_off_loopback_it_needs_a_token():
    with pytest.raises(XlaMlError, match="XLA_ML_TOKEN"):
        Service(host="0.0.0.0")


def test_sessions_are_capped_and_those_of_a_dead_client_are_freed():
    script = "import sys; from xla_ml.env.environment import XlaEnv\n"
    script += "env = XlaEnv(service=sys.argv[1]); env.reset(); fork = env.fork(); print(); input()"
    with Service(limits=Limits(max_sessions=2)) as service, XlaEnv(service=service.address) as env:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen([sys.executable, "-uc", script, service.address], **pipes) as client:
            client.stdout.readline()
            with pytest.raises(XlaMlError, match="as many sessions as it allows"):
                env.reset()
            client.kill()
        deadline = time.monotonic() + 30
        while True:
            try:
                env.reset()
                env.fork().close()
                break
            except XlaMlError:
                assert time.monotonic() < deadline


def test_a_large_module_is_refused_and_the_next_one_works():
    large = Benchmark("large", SQUARES.encode() + b" " * 2**20, ".hlo")
    with (
        Service(limits=Limits(max_message_mb=1)) as service,
        XlaEnv(service=service.address) as env,
    ):
        env.reset()
        with env.fork() as other, pytest.raises(CompilerError, match="max_message_mb"):
            other.reset(options={"benchmark": large})
        env.reset()
        assert "error" not in env.step("cse")[-1]


def test_arguments_travel_and_a_crash_ends_one_episode():
    wrong = Benchmark("mine", SQUARES.encode(), ".hlo", {0: np.zeros(3, np.float32)})
    with Service(binary=FAULTY) as service, XlaEnv(wrong, service=service.address) as env:
        env.reset()
        with pytest.raises(CompilerError, match=r"0\.npy"):
            env.observe("runtime")
        assert "on purpose" in env.step("abort")[-1]["error"]
        env.reset()
        assert env.observe("instruction_count") == 4


@pytest.mark.parametrize("who", ["the compiler took over", "the service gave no answer"])
def test_a_time_out_truncates(who):
    with (
        Service(limits=Limits(timeout_secs=3), binary=FAULTY) as service,
        XlaEnv(service=service.address) as env,
    ):
        mask = env.reset()[1]["action_mask"]
        env._connection.compiler._timeout_secs = 0.3 if "service" in who else 60
        _, _, terminated, truncated, info = env.step("hang")
        assert truncated and not terminated and who in info["error"]
        np.testing.assert_array_equal(info["action_mask"], mask)


def test_no_request_reaches_a_file_on_the_server(save):
    path = str(save(SQUARES))
    benchmark = {"uri": path, "module": "", "extension": ".hlo", "arguments": {}, "threads": 1}
    requests = [
        {"op": "inspect", "module": path},
        {"call": "features", **benchmark},
        {"call": "features", **benchmark, "module": path},
        {"call": "add_benchmark", **benchmark, "extension": f"/../{os.path.basename(path)}"},
        {"call": "add_benchmark", **benchmark, "arguments": {"../0": ""}},
        {"call": "step", "session": 5, "actions": [], "observations": []},
        [],
    ]
    with Service() as service, grpc.insecure_channel(service.address) as channel:
        connect = channel.stream_stream(f"/{protocol.SERVICE}/{protocol.METHOD}")
        replies = connect(iter([*map(encode, requests), b"\xff", b'{"call": "version"}']))
        *refused, last = map(json.loads, replies)
    assert len(refused) == len(requests) + 1 and all("error" in reply for reply in refused)
    assert last == {"version": 1}
