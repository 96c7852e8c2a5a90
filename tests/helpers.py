"""Small modules, and ways to run the real programs on them."""

import contextlib
import json
import os
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

from xla_ml.corpus.builder import Extracted, add_modules
from xla_ml.measure.case import Case, Module

ROOT = Path(__file__).resolve().parents[1]
HLO_OPT_ML = ROOT / "bazel-bin/xla_ml_pass/hlo-opt-ml"
FAULTY = ROOT / "bazel-bin/tests/xla_ml_pass/hlo-opt-ml-faulty"
XLA_ML = Path(sys.executable).with_name("xla-ml")
CONFIGS = ROOT / "compiler_opt_configs"

ADD = """
add {
  a = f32[] parameter(0)
  b = f32[] parameter(1)
  ROOT sum = f32[] add(a, b)
}
"""

SQUARES = """HloModule squares
ENTRY main {
  x = f32[64] parameter(0)
  a = f32[64] multiply(x, x)
  b = f32[64] multiply(x, x)
  ROOT sum = f32[64] add(a, b)
}
"""


def loop(trips=500, width=256):
    state = f"(s32[], f32[{width}])"
    return f"""HloModule loop
body {{
  state = {state} parameter(0)
  i = s32[] get-tuple-element(state), index=0
  x = f32[{width}] get-tuple-element(state), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  flipped = f32[{width}] reverse(x), dimensions={{0}}
  y = f32[{width}] tanh(flipped)
  ROOT result = {state} tuple(next, y)
}}
test {{
  state = {state} parameter(0)
  i = s32[] get-tuple-element(state), index=0
  n = s32[] constant({trips})
  ROOT less = pred[] compare(i, n), direction=LT
}}
ENTRY main {{
  x = f32[{width}] parameter(0)
  zero = s32[] constant(0)
  start = {state} tuple(zero, x)
  end = {state} while(start), condition=test, body=body
  ROOT y = f32[{width}] get-tuple-element(end), index=1
}}
"""


def counting(trips=2000):
    """A loop that runs several times faster as one kernel, for tests that need a plan to gain."""
    return f"""HloModule counting
body {{
  state = (s32[], f32[400], f32[]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  x = f32[400] get-tuple-element(state), index=1
  one = s32[] constant(1)
  next = s32[] add(i, one)
  y = f32[400] negate(x)
  total = f32[] get-tuple-element(state), index=2
  ROOT result = (s32[], f32[400], f32[]) tuple(next, y, total)
}}
test {{
  state = (s32[], f32[400], f32[]) parameter(0)
  i = s32[] get-tuple-element(state), index=0
  n = s32[] constant({trips})
  ROOT less = pred[] compare(i, n), direction=LT
}}
ENTRY main {{
  x = f32[400] parameter(0)
  total = f32[] parameter(1)
  zero = s32[] constant(0)
  start = (s32[], f32[400], f32[]) tuple(zero, x, total)
  ROOT end = (s32[], f32[400], f32[]) while(start), condition=test, body=body
}}
"""


def halving():
    """A loop that halves its argument until it is under 1: its trips depend on data."""
    return """HloModule halving
body {
  x = f32[] parameter(0)
  half = f32[] constant(0.5)
  ROOT y = f32[] multiply(x, half)
}
test {
  x = f32[] parameter(0)
  one = f32[] constant(1)
  ROOT more = pred[] compare(x, one), direction=GE
}
ENTRY main {
  x = f32[] parameter(0)
  ROOT y = f32[] while(x), condition=test, body=body
}
"""


def pairwise(n=128):
    return f"""HloModule pairwise {ADD}
norm {{
  d = f32[{n},{n},3] parameter(0)
  squares = f32[{n},{n},3] multiply(d, d)
  zero = f32[] constant(0)
  ROOT sum = f32[{n},{n}] reduce(squares, zero), dimensions={{2}}, to_apply=add
}}
ENTRY main {{
  x = f32[{n},3] parameter(0)
  rows = f32[{n},{n},3] broadcast(x), dimensions={{0,2}}
  columns = f32[{n},{n},3] broadcast(x), dimensions={{1,2}}
  d = f32[{n},{n},3] subtract(rows, columns)
  ROOT distances = f32[{n},{n}] call(d), to_apply=norm
}}
"""


def layer_norm(rows=128, width=384):
    full = f"f32[{rows},{width}]"
    return f"""HloModule layer_norm {ADD}
ENTRY main {{
  x = {full} parameter(0)
  zero = f32[] constant(0)
  mean = f32[{rows}] reduce(x, zero), dimensions={{1}}, to_apply=add
  means = {full} broadcast(mean), dimensions={{0}}
  centred = {full} subtract(x, means)
  squares = {full} multiply(centred, centred)
  variance = f32[{rows}] reduce(squares, zero), dimensions={{1}}, to_apply=add
  scale = f32[{rows}] rsqrt(variance)
  scales = {full} broadcast(scale), dimensions={{0}}
  ROOT y = {full} multiply(centred, scales)
}}
"""


def fanned(n=200, last="ac"):
    """Two large products, of which XLA computes both before it uses either."""
    product = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    return f"""HloModule fanned
ENTRY main {{
  a = f32[{n},8] parameter(0)
  b = f32[8,{n}] parameter(1)
  c = f32[8,{n}] parameter(2)
  ab = f32[{n},{n}] dot(a, b), {product}
  ac = f32[{n},{n}] dot(a, c), {product}
  first = f32[{n},8] dot(ab, a), {product}
  second = f32[{n},8] dot(ac, first), {product}
  ROOT third = f32[{n},8] dot({last}, second), {product}
}}
"""


def make_corpus(folder, modules, split="train"):
    """A family for each HLO text in the dictionary `modules`."""
    add_modules(
        folder, (Extracted(n, "m", hlo.encode(), ".hlo", split) for n, hlo in modules.items())
    )
    return folder


def processes_with(mark):
    """The live processes that have inherited `mark` as a value in their environment."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"={mark}\0".encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def wait_until(condition, secs=120):
    deadline = time.monotonic() + secs
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return found


def case_of(path, **details):
    return Case(Module(path.stem, path, path.stem, "train", **details))


def _run(command, status, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode in (status if isinstance(status, tuple) else [status]), done.stderr
    return done


def opt(*flags, hlo=None, status=0, binary=HLO_OPT_ML, env=None):
    """Runs hlo-opt-ml with an empty environment; `hlo` goes to its stdin."""
    command = [binary, *flags, *(["-"] if hlo is not None else [])]
    return _run(command, status, input=hlo or "", env=env or {}, timeout=120)


def plan_of(tmp_path, *flags, hlo):
    opt(*flags, "--stage=rewritten", f"--plan_output={tmp_path}/plan.json", hlo=hlo)
    return json.loads((tmp_path / "plan.json").read_text())["actions"]


def xla_ml(*arguments, status=0, stdin="", cwd=None):
    return _run([XLA_ML, *arguments], status, timeout=900, input=stdin, cwd=cwd)


class Host(threading.Thread):
    """The other end of the interactive channel. It advises names or numbers, then hangs up."""

    def __init__(self, folder, advice):
        super().__init__(daemon=True)
        self.base = folder / "channel"
        self.flag = f"--interactive_channel_base={self.base}"
        self.advice = advice
        self.observations = []
        for end in ("in", "out"):
            os.mkfifo(f"{self.base}.{end}")
        self.start()

    def run(self):
        with open(f"{self.base}.in", "wb", 0) as answers, open(f"{self.base}.out", "rb") as pipe:
            self.header = json.loads(pipe.readline())
            self.context = json.loads(pipe.readline())
            widths = {"float": 4, "int64_t": 8}
            size = sum(widths[f["type"]] * f["shape"][0] for f in self.header["features"])
            for advice in self.advice:
                if not (line := pipe.readline()):
                    return
                self.observations.append((json.loads(line), pipe.read(size + 1)))
                index = self.header["actions"].index(advice) if isinstance(advice, str) else advice
                answers.write(struct.pack("q", index))


def python(script, *arguments, status=0, **environment):
    """Runs a script in a process of its own, with more in its environment."""
    command = [sys.executable, script, *arguments]
    return _run(command, status, timeout=300, env={**os.environ, **environment})
