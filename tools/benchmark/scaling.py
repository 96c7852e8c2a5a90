"""[INSTRUCTIONS...]

Time and memory against a module's size. The module is a chain of layers, each a product, a
normalisation and a short loop.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from xla_ml.compiler.binaries import child_environment, find_binary

SIZES = 2_000, 20_000
RUNS = {
    "reading and writing": ["--policy=default", "--stage=rewritten"],
    "runtime policy": ["--stage=rewritten"],
    "size policy": ["--objective=size", "--stage=rewritten"],
    "stock XLA's passes": ["--policy=default"],
    "runtime policy, then XLA's passes": [],
    "memory policy, then XLA's passes": ["--objective=memory"],
}

_LOOP = """
add{i} {{
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}}
body{i} {{
  state = (s32[], f32[64,32]) parameter(0)
  n = s32[] get-tuple-element(state), index=0
  one = s32[] constant(1)
  next = s32[] add(n, one)
  x = f32[64,32] get-tuple-element(state), index=1
  y = f32[64,32] sine(x)
  ROOT result = (s32[], f32[64,32]) tuple(next, y)
}}
test{i} {{
  state = (s32[], f32[64,32]) parameter(0)
  n = s32[] get-tuple-element(state), index=0
  end = s32[] constant(20)
  ROOT more = pred[] compare(n, end), direction=LT
}}
"""
_PART = """
  p{i} = f32[64,32] dot(x{i}, w), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  q{i} = f32[64,32] multiply(p{i}, p{i})
  r{i} = f32[64] reduce(q{i}, zero), dimensions={{1}}, to_apply=add{layer}
  scale{i} = f32[64] rsqrt(r{i})
  b{i} = f32[64,32] broadcast(scale{i}), dimensions={{0}}
  m{i} = f32[64,32] multiply(p{i}, b{i})
  t{i} = f32[64,32] tanh(m{i})
  {result} = f32[64,32] add(t{i}, x{i})
"""
_CALL = """
  state{layer} = (s32[], f32[64,32]) tuple(start, y{layer})
  v{layer} = (s32[], f32[64,32]) while(state{layer}), condition=test{layer}, body=body{layer}
  x{i} = f32[64,32] get-tuple-element(v{layer}), index=1
"""
_PARTS_PER_LAYER = 10
_INSTRUCTIONS_PER_LAYER = 14 + 8 * _PARTS_PER_LAYER + 3


def module_of(instructions: int) -> str:
    layers = range(max(round(instructions / _INSTRUCTIONS_PER_LAYER), 1))
    text = ["HloModule layers\n", *(_LOOP.format(i=layer) for layer in layers), "ENTRY main {\n"]
    text += ["  x0 = f32[64,32] parameter(0)\n  w = f32[32,32] parameter(1)\n"]
    text += ["  zero = f32[] constant(0)\n  start = s32[] constant(0)\n"]
    for layer in layers:
        end = (layer + 1) * _PARTS_PER_LAYER
        for i in range(end - _PARTS_PER_LAYER, end):
            result = f"x{i + 1}" if i + 1 < end else f"y{layer}"
            text.append(_PART.format(i=i, layer=layer, result=result))
        text.append(_CALL.format(i=end, layer=layer))
    return "".join([*text, "}\n"])


def measure(path: Path, flags: list[str]) -> str:
    start = time.monotonic()
    binary = find_binary("hlo-opt-ml")
    command = [str(binary), str(path), "-o", os.devnull, *flags]
    child = subprocess.Popen(command, env=child_environment(binary))
    _, status, usage = os.wait4(child.pid, 0)
    figures = f"{time.monotonic() - start:.1f} s, {usage.ru_maxrss >> 10} MiB"
    return f"{figures}, failed" if status else figures


def main(*sizes: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for size in map(int, sizes or SIZES):
            path = Path(folder) / f"{size}.hlo"
            path.write_text(module_of(size))
            for name, flags in RUNS.items():
                print(f"{size} instructions, {name}: {measure(path, flags)}", flush=True)
