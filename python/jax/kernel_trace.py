"""Reads from JAX's profiler how long each kernel of a module takes."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import jax

from xla_ml.compiler.trials import Kernel

_COMPUTATION = re.compile(r"(?ms)^(?:ENTRY )?%(\S+) [^\n]*\{\n(.*?)^\}")
_INSTRUCTION = re.compile(r"(?m)^  (?:ROOT )?%(\S+) = (.*)")
_CALLEES = re.compile(r"(?:calls|to_apply|body|condition|\w+_computations?)=(\{[^}]*\}|%[\w.-]+)")
_OP_NAME = re.compile(r'op_name="([^"]*)"')
_STAMP = re.compile(r"xla_ml_(\d+)")
# A kernel that is spread over threads outlasts its own event, and ends with one of these.
_END = "end: "


@dataclass(frozen=True)
class Trace:
    # In all, by the name of an event.
    secs: dict[str, float]
    counts: Counter[str]


def trace_kernels(run: Callable[[], object], lowered: str) -> tuple[Kernel, ...]:
    """`run` runs a stamped program once, and `lowered` is its text after XLA's passes."""
    return tuple(
        Kernel(secs, tuple({int(found[1]) for found in map(_STAMP.search, names) if found}))
        for secs, names in kernels(record(run), lowered)
    )


def kernels(trace: Trace, lowered: str) -> list[tuple[float, list[str]]]:
    """Each one's seconds, and the `op_name` of each instruction in it."""
    return [(trace.secs[name], op_names) for name, op_names in _kernels(trace, lowered).items()]


def launches(trace: Trace, lowered: str) -> int:
    return sum(trace.counts[name] for name in _kernels(trace, lowered))


def _kernels(trace: Trace, lowered: str) -> dict[str, list[str]]:
    bodies = {name: _INSTRUCTION.findall(text) for name, text in _COMPUTATION.findall(lowered)}
    texts = {name: text for body in bodies.values() for name, text in body}

    @functools.cache
    def inside(name: str) -> frozenset[str]:
        callees = re.findall(r"%([\w.-]+)", " ".join(_CALLEES.findall(texts[name])))
        parts = [part for callee in callees for part, _ in bodies.get(callee, ())]
        return frozenset(parts).union(*map(inside, parts))

    def op_names(name: str) -> list[str]:
        return [found for part in (name, *inside(name)) for found in _OP_NAME.findall(texts[part])]

    # A loop's event spans those of its kernels.
    names = [name for name in trace.secs if name in texts and inside(name).isdisjoint(trace.secs)]
    return {name: op_names(name) for name in names}


def record(run: Callable[[], object]) -> Trace:
    from jax._src.lib import _profiler

    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    # `jax.profiler.trace` would also write every event out as JSON.
    session = _profiler.ProfilerSession(options)
    try:
        run()
    finally:
        profile = jax.profiler.ProfileData.from_serialized_xspace(session.stop())
    counts: Counter[str] = Counter()
    starts: dict[str, float] = defaultdict(float)
    lengths: dict[str, float] = defaultdict(float)
    for event in (e for plane in profile.planes for line in plane.lines for e in line.events):
        name = event.name
        counts[name] += 1
        starts[name] += event.start_ns
        lengths[name] += event.duration_ns
    spans = {n: starts[_END + n] - starts[n] for n in [*counts] if counts[_END + n] == counts[n]}
    secs = {name: 1e-9 * max(length, spans.get(name, 0)) for name, length in lengths.items()}
    return Trace(secs, counts)
