"""Reads from JAX's profiler how long each kernel of a stamped module takes."""

import functools
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import jax

from xla_ml.compiler.trials import Kernel

_COMPUTATION = re.compile(r"(?ms)^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}")
_INSTRUCTION = re.compile(r"(?m)^  (?:ROOT )?%(\S+) = (.*)")
_CALLEES = re.compile(r"(?:calls|to_apply|body|condition|\w+_computations?)=(\{[^}]*\}|%[\w.-]+)")
_STAMP = re.compile(r'op_name="[^"]*?xla_ml_(\d+)')
# A kernel that is spread over threads outlasts its own event, and ends with one of these.
_END = "end: "


def trace_kernels(run: Callable[[], object], lowered: str) -> tuple[Kernel, ...]:
    """`run` runs the program once, and `lowered` is its text after XLA's passes."""
    secs = _secs_by_name(run)
    bodies = {name: _INSTRUCTION.findall(text) for name, text in _COMPUTATION.findall(lowered)}
    texts = {name: text for body in bodies.values() for name, text in body}

    @functools.cache
    def inside(name: str) -> frozenset[str]:
        callees = re.findall(r"%([\w.-]+)", " ".join(_CALLEES.findall(texts[name])))
        parts = [part for callee in callees for part, _ in bodies.get(callee, ())]
        return frozenset(parts).union(*map(inside, parts))

    def stamps(name: str) -> tuple[int, ...]:
        return tuple(
            {int(n) for part in {name, *inside(name)} for n in _STAMP.findall(texts[part])}
        )

    # A loop's event spans those of its kernels.
    kernels = [name for name in secs if name in texts and inside(name).isdisjoint(secs)]
    return tuple(Kernel(secs[name], stamps(name)) for name in kernels)


def _secs_by_name(run: Callable[[], object]) -> dict[str, float]:
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory(prefix="xla-ml-") as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            run()
        [path] = Path(folder).rglob("*.xplane.pb")
        profile = jax.profiler.ProfileData.from_file(str(path))
    counts: Counter[str] = Counter()
    starts: dict[str, float] = defaultdict(float)
    lengths: dict[str, float] = defaultdict(float)
    for event in (e for plane in profile.planes for line in plane.lines for e in line.events):
        name = event.name
        counts[name] += 1
        starts[name] += event.start_ns
        lengths[name] += event.duration_ns
    spans = {n: starts[_END + n] - starts[n] for n in [*counts] if counts[_END + n] == counts[n]}
    return {name: 1e-9 * max(length, spans.get(name, 0)) for name, length in lengths.items()}
