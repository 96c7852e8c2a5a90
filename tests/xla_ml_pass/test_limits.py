import os

import pytest
from helpers import SQUARES, opt


def nested_calls(depth):
    text = "HloModule deep\ng0 {\n  x = f32[] parameter(0)\n  ROOT y = f32[] sine(x)\n}\n"
    for level in range(1, depth):
        body = f"x = f32[] parameter(0)\n  ROOT y = f32[] call(x), to_apply=g{level - 1}"
        text += f"g{level} {{\n  {body}\n}}\n"
    return text


def test_calls_may_nest_up_to_the_limit():
    opt("--validate", hlo=nested_calls(256))
    assert "deeper than the limit of 256" in opt(hlo=nested_calls(5000), status=1).stderr


@pytest.mark.parametrize("name", ["m.hlo", "m.pbtxt", "m.mlir", "plan.json"])
def test_brackets_past_the_limit_are_refused(save, name):
    deep = save("\n" + "{" * 100_000, name)
    arguments = [save(SQUARES), f"--plan={deep}"] if name == "plan.json" else [deep]
    message = opt(*arguments, status=1).stderr
    assert name in message and "deeper than the limit of 256" in message


def test_a_file_past_the_limit_is_not_read(save):
    os.truncate(path := save(SQUARES), 100 << 30)
    assert "over the limit of 2048 MiB" in opt(path, status=1).stderr
    path.unlink()


@pytest.mark.parametrize("shape", ["f32[30000000]", "f32[100000,100000,1000]"])
def test_a_run_past_the_limit_is_refused_but_the_module_is_rewritten(shape):
    hlo, little = SQUARES.replace("f32[64]", shape), {"XLA_ML_MEMORY_MIB": "300"}
    assert shape in opt("--stage=rewritten", hlo=hlo, env=little).stdout
    refused = opt("--validate", hlo=hlo, env=little, status=1)
    assert "needs" in refused.stderr and "XLA_ML_MEMORY_MIB" in refused.stderr
